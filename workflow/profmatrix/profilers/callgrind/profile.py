"""The sums of a run's callgrind files, with names as integer codes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import pyarrow as pa

from profmatrix.profilers.callgrind.sums import Sums
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.symbols import UNKNOWN

# Callgrind appends 'DEPTH and 'CALLER to a name. A Rust lifetime ('a) follows punctuation.
CONTEXT = re.compile(r"(?<=[^\s<&,(:])'(?=.)")
DEPTH = re.compile(r"\d+('|$)")


class Names:
    """Codes for names. Code 0 is the unknown one."""

    def __init__(self) -> None:
        self._codes = {"???": 0}

    def code(self, name: str) -> int:
        return self._codes.setdefault(name, len(self._codes))

    def texts(self, unknown: str | None = None) -> pa.Array:
        return pa.array([unknown, *list(self._codes)[1:]], pa.string())


class Functions(Names):
    """A function's code is doubled, plus one where it is a recursive call (`f'2`)."""

    def code(self, name: str) -> int:
        if "'" in name and (found := CONTEXT.search(name)):
            is_nested = DEPTH.match(name, found.end()) is not None
            return 2 * super().code(demangle(name[: found.start()])) + is_nested
        return 2 * super().code(demangle(name))

    def texts(self, unknown: str | None = UNKNOWN) -> pa.Array:
        return super().texts(unknown)


@dataclass
class Metric:
    name: str
    unit: str
    column: str  # its name in the sums
    total: int = 0


@dataclass
class Profile:
    modules: Names = field(default_factory=Names)
    files: Names = field(default_factory=Names)
    functions: Functions = field(default_factory=Functions)
    metrics: dict[str, Metric] = field(default_factory=dict)  # the first is the primary one
    own: Sums = field(default_factory=lambda: Sums("function", "module", "file"))
    lines: Sums = field(default_factory=lambda: Sums("function", "module", "file", "line"))
    calls: Sums = field(
        default_factory=lambda: Sums("function", "module", "callee", "callee_module")
    )
    call_sites: Sums = field(default_factory=lambda: Sums("function", "callee", "file", "line"))
    version: str | None = None
    commands: dict[str, str] = field(default_factory=dict)  # by process
    warnings: list[str] = field(default_factory=list)

    def metric(self, name: str, unit: str) -> Metric:
        return self.metrics.setdefault(name, Metric(name, unit, f"cost{len(self.metrics)}"))
