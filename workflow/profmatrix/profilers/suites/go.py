"""What `go test -bench` prints."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites.results import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    FAILED,
    OK,
    OTHER_FIGURES,
    SKIPPED,
    TIME,
    Result,
    Suite,
    SuiteReader,
    cost,
    number,
    rate,
)
from profmatrix.store.metrics import ITERATION_TIME

NAME = r"Benchmark(?![a-z])\S*"
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|NaN|Inf)"
_FIGURES = re.compile(rf"\s*(\d{{1,18}})((?:\s+{_NUMBER}\s+[^\s\d]\S*)+)(\s+{_NUMBER})?\s*")
_MARK = re.compile(rf"^{NAME}[ \t]+\d+[ \t]+{_NUMBER}[ \t]+\S|^goarch: \w+\r?$", re.MULTILINE)
_START = re.compile(rf"({NAME})(.*)", re.DOTALL)
_ENDING = re.compile(rf"--- (FAIL|SKIP): ({NAME})")
_LOGGED = re.compile(r" +\S+\.go:\d+: (.*)")
_DIRECTION = re.compile(r"Unit\s+(\S+)\s.*\bbetter=(higher|lower)")
_PROCESSORS = re.compile(r"-\d+$")
_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")


class Go(SuiteReader):
    title = "the text of go test -bench"
    metrics = (
        ITERATION_TIME,
        cost("allocs/op", ALLOCATIONS),
        cost("B/op", ALLOCATED_BYTES),
        *map(rate, ("*/s", "*/sec")),
        *map(cost, ("ns/*", "*-ns/*", "sec/op")),
        OTHER_FIGURES,
    )
    frames = r"testing\."
    loop = r".*\.(runN|RunParallel)"

    def recognises(self, source: Source) -> bool:
        return _MARK.search(source.head_text) is not None

    def parse(self, source: Source) -> Suite:
        parser = _Parser()
        with source.open_text() as lines:
            for line in lines:
                parser.read(line)
        return parser.finished()


def without_processors(name: str) -> str:
    return _PROCESSORS.sub("", name)


def parents_of(name: str) -> list[str]:
    return [name[: slash.start()] for slash in re.finditer("/", name)]


class _Parser:
    def __init__(self) -> None:
        self._suite = Suite()
        self._results: dict[tuple[str, str], Result] = {}  # by package and name
        self._package = ""
        self._running: str | None = None  # its name is printed, and its figures are not yet
        self._ended: Result | None = None  # by the line before, which its log may follow
        self._logged: str | None = None
        self._units = set(_USUAL_UNITS)

    def read(self, line: str) -> None:
        ended, self._ended = self._ended, None
        if start := _START.match(line):
            self._running, self._logged = start[1], None
            line = start[2]
        if self._running and (figures := _FIGURES.fullmatch(line)):
            self._add(self._running, figures, is_whole=line.endswith("\n"))
            self._running = None
        elif ending := _ENDING.search(line):
            status = FAILED if ending[1] == "FAIL" else SKIPPED
            self._ended, self._running = self._result(ending[2]).end(status, self._logged), None
        elif logged := _LOGGED.match(line):
            self._logged = logged[1]
            if ended:
                ended.message = logged[1]
        elif self._running and line.lstrip().startswith(("panic: ", "fatal error: ")):
            self._result(self._running).end(FAILED, line)
            self._running = None
        elif not start:
            self._read_setting(line.strip())

    def _read_setting(self, line: str) -> None:
        key, _, value = line.partition(": ")
        facts = self._suite.facts
        if key == "pkg":
            self._package = value
        elif key == "cpu":
            self._suite.facts = replace(facts, cpu=value.strip())
        elif found := _DIRECTION.match(line):
            metric = (rate if found[2] == "higher" else cost)(found[1])
            self._suite.facts = replace(facts, metrics=(*(facts.metrics or ()), metric))
        elif line in ("PASS", "FAIL"):
            self._running = None

    def _result(self, name: str) -> Result:
        return self._results.setdefault((self._package, name), Result(name))

    def _add(self, name: str, figures: re.Match[str], is_whole: bool) -> None:
        words = figures[2].split()
        pairs = list(zip(words[::2], words[1::2], strict=True))
        last = pairs[-1][1]
        is_cut = last not in self._units and any(unit.startswith(last) for unit in self._units)
        if not is_whole and (is_cut or figures[3]):
            self._suite.is_cut = True
            return
        result = self._result(name)
        result.iterations = int(figures[1])
        for value, unit in pairs:
            self._units.add(unit)
            result.add(*((TIME, "ns") if unit == "ns/op" else (unit, unit)), number(float(value)))

    def finished(self) -> Suite:
        suite = self._suite
        suite.is_cut |= self._running is not None
        # A benchmark fails with any of its parts, and has no figures of its own.
        parents = {(package, each) for package, name in self._results for each in parents_of(name)}
        suffixes = defaultdict(set)
        for (package, name), result in self._results.items():
            if result.figures:
                suffixes[package].add(name.removeprefix(without_processors(name)))
        has_packages = len({package for package, _ in self._results}) > 1
        for (package, name), result in self._results.items():
            if result.status == OK or (package, name) not in parents:
                # The lines of those that fail or skip come without the number of processors.
                is_numbered = len(suffixes[package]) == 1 and "" not in suffixes[package]
                result.alias = without_processors(name) if result.figures and is_numbered else name
                if not result.figures and is_numbered:
                    result.alias = name.removesuffix(next(iter(suffixes[package])))
                result.name = f"{package}.{name}" if has_packages and package else name
                suite.results.append(result)
        return suite
