"""JMH's JSON. The iterations of one fork share a JVM, so they are one round."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import documents
from profmatrix.profilers.suites.results import (
    ALLOCATED_BYTES,
    NANOSECONDS,
    OTHER_FIGURES,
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


class Jmh(SuiteReader):
    title = "JMH's JSON"
    metrics = (
        ITERATION_TIME,
        rate("thrpt"),
        cost("gc.alloc.rate.norm", ALLOCATED_BYTES),
        OTHER_FIGURES,
    )

    def recognises(self, source: Source) -> bool:
        head = source.head_text.lstrip()
        return head.startswith("[") and '"primaryMetric"' in head and '"benchmark"' in head

    def parse(self, source: Source) -> Suite:
        _, rows, is_cut = documents.listed(source, None)
        namesakes = defaultdict(list)
        for row in rows:
            namesakes[_name(row)].append(row)
        results = []
        for name, same in namesakes.items():
            telling = [key for key in ("mode", "threads") if len({r.get(key) for r in same}) > 1]
            for row in same:
                whole = " ".join([name, *(f"{key}={row.get(key)}" for key in telling)])
                results.append(_result(Result(whole, f"{name} {row['mode']}"), row))
        version = text_of(rows[0].get("jmhVersion")) if rows else None
        return Suite(results, is_cut, facts=RunFacts(version))


def _name(row: Row) -> str:
    params = ",".join(f"{key}={value}" for key, value in sorted((row.get("params") or {}).items()))
    return str(row["benchmark"]) + (params and f":{params}")


def _result(result: Result, row: Row) -> Result:
    primary = row["primaryMetric"]
    above, _, below = primary["scoreUnit"].partition("/")
    if row["mode"] == "thrpt":
        each = NANOSECONDS[below] * row.get("threads", 1)  # all threads' operations are added up
        for fork in primary.get("rawData") or [[primary["score"]]]:
            rates = filter(None, map(number, fork))
            result.add(TIME, "ns", *(number(each / value) for value in rates))
        _add(result, "thrpt", primary["scoreUnit"], primary)
    else:
        _add(result, TIME, "ns", primary, NANOSECONDS[above])
    for name, metric in (row.get("secondaryMetrics") or {}).items():
        _add(result, name.lstrip("·"), text_of(metric["scoreUnit"]), metric)
    return result


def _add(result: Result, name: str, unit: str | None, metric: Row, scale: float = 1) -> None:
    for fork in metric.get("rawData") or ():
        result.add(name, unit, *(number(value, scale) for value in fork))
    forks = metric.get("rawDataHistogram") or ()
    count = sum(int(times) for fork in forks for iteration in fork for _, times in iteration)
    median = (metric.get("scorePercentiles") or {}).get("50.0")
    totals = Totals(count or None, number(metric["score"], scale), number(median, scale))
    result.summarise(name, unit, totals)
