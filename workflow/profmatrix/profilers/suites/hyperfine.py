"""hyperfine's JSON: a benchmark for each command."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import documents
from profmatrix.profilers.suites.results import (
    TIME,
    Result,
    Suite,
    SuiteReader,
    Totals,
    cost,
    number,
)
from profmatrix.store.metrics import HOST_TIME, ITERATION_TIME, Noise

_KEYS = ('"results"', '"command"', '"mean"')


class Hyperfine(SuiteReader):
    title = "hyperfine's JSON"
    metrics = (
        replace(ITERATION_TIME, noise=HOST_TIME),
        cost("memory_usage_byte", Noise((1.1, 0), (1.05, 0), floor=2**20)),
    )

    def recognises(self, source: Source) -> bool:
        return documents.is_object(source) and all(key in source.head_text for key in _KEYS)

    def parse(self, source: Source) -> Suite:
        _, rows, is_cut = documents.listed(source, "results")
        suite, uses = Suite(is_cut=is_cut), Counter(row["command"] for row in rows)
        for row in rows:
            values = (row.get("parameters") or {}) if uses[row["command"]] > 1 else {}
            result = Result(" ".join([row["command"], *(f"{k}={v}" for k, v in values.items())]))
            times = row.get("times") or ()
            result.add_each(TIME, "ns", (number(value, 1e9) for value in times))
            for metric, key in ((TIME, "mean"), ("user", "user"), ("system", "system")):
                result.summarise(
                    metric, "ns", Totals(len(times) or None, number(row.get(key), 1e9))
                )
            memory = map(number, row.get("memory_usage_byte") or ())
            result.add_each("memory_usage_byte", "bytes", memory)
            if failures := sum(code != 0 for code in row.get("exit_codes") or ()):
                suite.warnings.append(f"{result.name} failed in {failures:,} of its runs")
            suite.results.append(result)
        return suite
