"""Google Benchmark's JSON."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import documents
from profmatrix.profilers.suites.results import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    FAILED,
    NANOSECONDS,
    OTHER_FIGURES,
    SKIPPED,
    TIME,
    Result,
    Suite,
    SuiteReader,
    Totals,
    cost,
    number,
    rate,
    text_of,
)
from profmatrix.store.batches import RunFacts
from profmatrix.store.metrics import ITERATION_TIME

Row = dict[str, Any]

_MARK = re.compile(r'"(mhz_per_cpu|library_build_type|real_time)"\s*:')
_SUFFIX = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.DOTALL)
_UNITS = {"bytes_per_second": "B/s", "items_per_second": "items/s", "max_bytes_used": "bytes"}
_NO_FIGURES = {"family_index", "per_family_instance_index", "repetitions", "repetition_index"}
_NO_FIGURES |= {"threads", "iterations", "real_time", "cpu_time"}


class GoogleBenchmark(SuiteReader):
    title = "Google Benchmark's JSON"
    metrics = (
        ITERATION_TIME,
        cost("cpu_time"),
        rate("*_per_second"),
        cost("allocs_per_iter", ALLOCATIONS),
        cost("max_bytes_used", ALLOCATED_BYTES),
        OTHER_FIGURES,
    )
    # A template of the harness may have the user's lambda inlined into it.
    frames = r"benchmark::[^<(]*(\(|$)|.*/libbenchmark(_main)?\.so"
    loop = r"benchmark::(internal|Fixture)::"

    def recognises(self, source: Source) -> bool:
        head = source.head_text
        return documents.is_object(source) and '"benchmarks"' in head and bool(_MARK.search(head))

    def parse(self, source: Source) -> Suite:
        head, rows, is_cut = documents.listed(source, "benchmarks")
        groups: dict[tuple[Any, ...], list[tuple[str | None, Row]]] = defaultdict(list)
        deviations = {row["name"] for row in rows if row["name"].endswith("_stddev")}
        for row in rows:
            name, aggregate = _name_of(row, deviations)
            if aggregate not in ("BigO", "RMS"):
                place = row.get("family_index"), row.get("per_family_instance_index")
                groups[name, *place].append((aggregate, row))
        context = head.get("context") or {}
        facts = RunFacts(text_of(context.get("library_version")), text_of(context.get("host_name")))
        return Suite([_result(key[0], own) for key, own in groups.items()], is_cut, facts=facts)


def _name_of(row: Row, deviations: set[str]) -> tuple[str, str | None]:
    """Before 2019, only a suffix told an aggregate, and a benchmark may be called `BM_mean`."""
    name, found = row["name"], _SUFFIX.fullmatch(row["name"])
    if row.get("run_type") == "aggregate":
        base, _, suffix = name.rpartition("_")
        return row.get("run_name", base), row.get("aggregate_name", suffix)
    if "run_type" not in row and found:
        is_fit = found[2] in ("BigO", "RMS") and "real_time" not in row
        if is_fit or f"{found[1]}_stddev" in deviations:
            return found[1], found[2]
    return name, None


def _result(name: str, rows: list[tuple[str | None, Row]]) -> Result:
    result = Result(name)
    aggregates: dict[tuple[str, str | None], dict[str, float | None]] = defaultdict(dict)
    repetitions = None
    for aggregate, row in rows:
        if row.get("error_occurred"):
            return result.end(FAILED, row.get("error_message"))
        if row.get("skipped"):
            return result.end(SKIPPED, row.get("skip_message"))
        for metric, unit, value in _figures(row):
            if aggregate:
                aggregates[metric, unit][aggregate] = value
            else:
                result.add(metric, unit, value)
        if aggregate and "run_type" in row:
            repetitions = int(row.get("repetitions") or row["iterations"])
        elif not aggregate:
            result.iterations = int(row.get("iterations", 0)) // int(row.get("threads") or 1)
    for (metric, unit), values in aggregates.items():
        known = (values.get(key) for key in ("mean", "median", "stddev", "min", "max"))
        result.summarise(metric, unit, Totals(repetitions, *known))
    return result


def _figures(row: Row) -> list[tuple[str, str | None, float | None]]:
    scale = NANOSECONDS[row.get("time_unit", "ns")]
    return [
        (TIME, "ns", number(row["real_time"], scale)),
        ("cpu_time", "ns", number(row.get("cpu_time"), scale)),
        *(
            (key, _UNITS.get(key), number(value))
            for key, value in row.items()
            if key not in _NO_FIGURES and key != TIME
        ),
    ]
