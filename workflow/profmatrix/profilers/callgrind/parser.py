"""One callgrind or cachegrind file: its headers, its parts, and whether it is whole."""

from __future__ import annotations

import re

import numpy as np

from profmatrix.errors import InputError
from profmatrix.profilers.callgrind.body import Body
from profmatrix.profilers.callgrind.lines import Kind, Lines, blocks
from profmatrix.profilers.callgrind.profile import Profile
from profmatrix.profilers.common.source import Source

HEADER = re.compile(r"([A-Za-z]\w*):\s*(.*)")
TIME_IN_DESCRIPTION = re.compile(r"(\w+)\s*:.*\((?:elapsed|system cpu) (ns|us|ms)\)")
NS_IN = {"ns": 1, "us": 1000, "ms": 1_000_000, "nanoseconds": 1, "time_(10ns)": 10}
NS_IN |= {"microseconds": 1000, "milliseconds": 1_000_000}
CUT_OFF_HINT = "Its functions are in no order, so the start alone would mislead. Record it again."


def parse(source: Source, profile: Profile) -> None:
    file = File(source, profile)
    for block in blocks(source):
        start = 0
        for index in np.flatnonzero(block.kinds == Kind.HEADER).tolist():
            file.add_body(block.between(start, index))
            file.add_header(block, index)
            start = index + 1
        file.add_body(block.between(start, len(block.kinds)))
    file.end_part()
    file.end()


class File:
    def __init__(self, source: Source, profile: Profile) -> None:
        self._path = source.path
        self._profile = profile
        self._body = Body(profile)
        self._headers: dict[str, str] = {}
        self._time_units: dict[str, str] = {}
        self._last_line = 1
        self._is_cachegrind = False
        self._is_callgrind = False
        # Of the current part:
        self._sums: list[int] = []
        self._stated: dict[str, list[int]] = {}
        self._has_body = False

    def add_body(self, lines: Lines) -> None:
        self._last_line = lines.first_number + len(lines.kinds) - 1
        if (lines.kinds == Kind.IGNORED).all():
            return
        try:
            sums = self._body.add(lines)
        except InputError as error:
            if error.place == self._last_line:
                error.cause += "; is the file cut off?"
            raise
        self._has_body = True
        self._sums = [before + more for before, more in zip(self._sums, sums, strict=True)]
        for (metric, factor), more in zip(self._body.events, sums, strict=True):
            metric.total += more * factor

    def add_header(self, lines: Lines, index: int) -> None:
        line = lines.line(index)
        if not line:
            return
        found = HEADER.fullmatch(line)
        if found is None:
            if "cmd" in self._headers and not self._body.events:
                return  # an argument with a line break
            raise lines.error(index, "not a line of the callgrind format; is the file cut off?")
        key, value = found.groups()
        self._headers[key] = value
        try:
            self._apply(key, value)
        except ValueError as cause:
            raise lines.error(index, str(cause)) from None

    def _apply(self, key: str, value: str) -> None:
        if key == "version" and not re.match(r"[01](?!\d)", value):
            raise ValueError("only version 1 of the callgrind format is known")
        if key == "creator" and value.startswith("callgrind-"):
            self._profile.version = value.removeprefix("callgrind-")
            self._is_callgrind = True
            self._body.calls_move_position = False
        elif key == "desc" and value.startswith("I1 cache"):
            self._is_cachegrind = "creator" not in self._headers
        elif key == "cmd":
            self._profile.commands[self._headers.get("pid", str(self._path))] = value
        elif key == "event" and (found := TIME_IN_DESCRIPTION.match(value)):
            self._time_units[found.group(1)] = found.group(2)
        elif key == "positions":
            if not value or not set(value.split()) <= {"instr", "addr", "bb", "line"}:
                raise ValueError("positions are `instr`, `bb` and `line`")
            self._body.positions = value.split()
        elif key == "events":
            self.end_part()
            self._start_part(value.split())
        elif key in ("summary", "totals"):
            if not re.fullmatch(r"(\d{1,20}\s+)*", f"{value} ".lstrip()):
                raise ValueError(f"`{key}:` must be followed by whole numbers")
            self._stated[key] = [int(word) for word in value.split()]

    def _start_part(self, names: list[str]) -> None:
        if not names or len(set(names)) < len(names):
            raise ValueError("`events:` must name each event once")
        factors = [NS_IN.get(self._time_units.get(name, name).lower()) for name in names]
        self._body.events = [
            (self._profile.metric(name, "ns" if factor else "count"), factor or 1)
            for name, factor in zip(names, factors, strict=True)
        ]
        self._body.start_part()
        self._sums, self._stated, self._has_body = [0] * len(names), {}, False

    def end_part(self) -> None:
        if not self._body.events:
            return
        closing = "summary" if self._is_cachegrind else "totals"
        if closing not in self._stated:
            opened = self._is_callgrind and "summary" in self._stated
            if self._is_cachegrind or (opened and not self._matches("summary")):
                raise self._cut_off(f"its closing `{closing}:` line is missing")
            if self._is_callgrind and not self._has_body:
                raise self._cut_off("it ends after its header")
        elif not self._matches(closing):
            self._profile.warnings.append(
                f"{self._path.name}: the costs add up to {' '.join(map(str, self._sums))}, but "
                f"`{closing}:` says {' '.join(map(str, self._stated[closing]))}"
            )

    def _matches(self, key: str) -> bool:
        stated = self._stated[key]
        return stated + [0] * (len(self._sums) - len(stated)) == self._sums

    def end(self) -> None:
        if not self._body.events:
            raise self._cut_off("it has no `events:` line")

    def _cut_off(self, cause: str) -> InputError:
        return InputError(
            f"the file is cut off: {cause}", self._path, self._last_line, hint=CUT_OFF_HINT
        )
