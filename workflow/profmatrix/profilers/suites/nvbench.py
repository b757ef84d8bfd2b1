"""nvbench's JSON: a benchmark for each state."""

from __future__ import annotations

import re
from typing import Any

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import documents
from profmatrix.profilers.suites.results import (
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

_MARK = re.compile(r'"nvbench"\s*:\s*\{|"tag"\s*:\s*"nv/')
_MAIN = ("nv/cold/time/gpu/mean", "nv/cpu_only/time/cpu/mean", "nv/batch/time/gpu/mean")
_UNITS = {"duration": "ns", "byte_rate": "B/s", "item_rate": "items/s", "bytes": "bytes"}
# How it was measured, not what.
_NO_FIGURE = re.compile(r"nv/.*/(sample_size|walltime|min|max|q[13]|(stdev|iqr?)/\w+)")


class Nvbench(SuiteReader):
    title = "nvbench's JSON"
    metrics = (ITERATION_TIME, cost("nv/*/time/gpu/mean"), rate("nv/*/bw/*"), OTHER_FIGURES)

    def recognises(self, source: Source) -> bool:
        return documents.is_object(source) and _MARK.search(source.head_text) is not None

    def parse(self, source: Source) -> Suite:
        head, rows, is_cut = documents.listed(source, "benchmarks")
        results = [_result(row["name"], state) for row in rows for state in row["states"] or ()]
        version = head.get("meta", {}).get("version", {}).get("nvbench", {}).get("string")
        devices = [
            {"device": f"GPU {each['id']}", "name": str(each["name"]), "type": "GPU"}
            for each in head.get("devices") or ()
        ]
        return Suite(results, is_cut, facts=RunFacts(text_of(version)), devices=devices)


def _result(family: str, state: dict[str, Any]) -> Result:
    result = Result(f"{family} {state['name']}".strip())
    if state.get("is_skipped"):
        return result.end(SKIPPED, state.get("skip_reason"))
    values, units = {}, {}
    for summary in state["summaries"] or ():
        tag, unit = summary["tag"], _UNITS.get(summary.get("hint"))
        for item in summary.get("data") or ():
            if item["name"] == "value" and item["type"] != "string":
                values[tag] = number(float(item["value"]), 1e9 if unit == "ns" else 1)
                units[tag] = unit
    main = next((tag for tag in _MAIN if tag in values), None)
    for tag in sorted(values, key=lambda tag: tag != main):
        if not _NO_FIGURE.fullmatch(tag):
            count = values.get("/".join([*tag.split("/")[:2], "sample_size"]))
            mean, spread = values[tag], values.get(tag.removesuffix("mean") + "stdev/relative")
            totals = Totals(int(count) if count else None, mean)
            totals.stddev = None if mean is None or spread is None else mean * spread
            result.summarise(TIME if tag == main else tag, units[tag], totals)
    return result
