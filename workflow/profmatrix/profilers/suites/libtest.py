"""What `cargo bench` prints with Rust's own harness, and criterion in its `bencher` format."""

from __future__ import annotations

import re

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites.results import (
    FAILED,
    OTHER_FIGURES,
    TIME,
    Result,
    Suite,
    SuiteReader,
    cost,
    number,
    rate,
)
from profmatrix.store.metrics import ITERATION_TIME

_NUMBER = r"\d[\d,]*(?:\.\d+)?"
_FIGURE = re.compile(rf"bench:\s+({_NUMBER}) (\S+)/iter \(\+/- {_NUMBER}\)(?: = ({_NUMBER}) MB/s)?")
_START = re.compile(r"test (\S.{0,999}?) {1,999}\.\.\.(?: |$)(.*)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\x1b\(B")


class Libtest(SuiteReader):
    title = "the text of cargo bench"
    metrics = (ITERATION_TIME, rate("MB/s"), cost("*/iter"), OTHER_FIGURES)

    def recognises(self, source: Source) -> bool:
        head = _COLOUR.sub("", source.head_text)
        return "test " in head and _FIGURE.search(head) is not None

    def parse(self, source: Source) -> Suite:
        """`ignored` says nothing: `cargo bench` prints it for each ordinary test."""
        suite = Suite()
        running: str | None = None
        with source.open_text() as lines:
            for line in lines:
                rest = _COLOUR.sub("", line).strip()
                if start := _START.match(rest):
                    running, rest = start[1], start[2]
                if running is None:
                    continue
                if figure := _FIGURE.search(rest):
                    suite.results.append(_result(running, *figure.groups()))
                    suite.is_cut = figure.end() < len(rest) and not line.endswith("\n")
                elif rest == "FAILED":
                    suite.results.append(Result(running).end(FAILED))
                elif not rest.startswith(("ignored", "ok")):
                    continue
                running = None
        suite.is_cut |= running is not None
        return suite


def _result(name: str, value: str, unit: str, throughput: str | None) -> Result:
    result = Result(name)
    metric = (TIME, "ns") if unit == "ns" else (f"{unit}/iter", unit)
    result.add(*metric, number(float(value.replace(",", ""))))
    if throughput:
        result.add("MB/s", "MB/s", number(float(throughput.replace(",", ""))))
    return result
