"""pytest-benchmark's JSON."""

from __future__ import annotations

import re
from typing import Any

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import documents
from profmatrix.profilers.suites.results import (
    OTHER_FIGURES,
    TIME,
    Result,
    Suite,
    SuiteReader,
    Totals,
    number,
    rate,
    text_of,
)
from profmatrix.store.batches import RunFacts
from profmatrix.store.metrics import ITERATION_TIME

_MARK = re.compile(r'"machine_info"\s*:\s*\{|"fullname"\s*:\s*"[^"]*::')


class PytestBenchmark(SuiteReader):
    title = "pytest-benchmark's JSON"
    metrics = (ITERATION_TIME, rate("*_per_second"), OTHER_FIGURES)
    frames = r"(.*[(/])?((_?pytest|pluggy|pytest_benchmark)/|profmatrix_suite\.py)"
    loop = r"repeat \(.*profmatrix_suite"

    def recognises(self, source: Source) -> bool:
        head = source.head_text
        return documents.is_object(source) and '"benchmarks"' in head and bool(_MARK.search(head))

    def parse(self, source: Source) -> Suite:
        head, rows, is_cut = documents.listed(source, "benchmarks")
        machine = head.get("machine_info") or {}
        cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
        facts = RunFacts(
            text_of(head.get("version")),
            text_of(machine.get("node")),
            text_of(cpu.get("brand_raw") or cpu.get("brand")),
        )
        return Suite(list(map(_result, rows)), is_cut, facts=facts)


def _result(row: dict[str, Any]) -> Result:
    stats = row["stats"]
    result = Result(row.get("fullname") or row["name"], text_of(row.get("name")))
    result.iterations = int(stats["rounds"]) * int(stats.get("iterations", 1))
    result.add_each(TIME, "ns", (number(value, 1e9) for value in stats.get("data") or ()))
    known = (number(stats.get(key), 1e9) for key in ("mean", "median", "stddev", "min", "max"))
    result.summarise(TIME, "ns", Totals(int(stats["rounds"]), *known))
    for key, value in (row.get("extra_info") or {}).items():
        if key != TIME:
            result.add(key, None, number(value))
    return result
