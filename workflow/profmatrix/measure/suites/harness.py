"""What it takes to drive a harness."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from profmatrix.measure.task import Side
from profmatrix.profilers.suites.results import Result

REQUESTS, REPLIES = "requests", "replies"  # pipes in a harness's scratch folder


class Unlisted(Exception):
    """The suite did not say what benchmarks it has."""


@dataclass(frozen=True)
class Work:
    """How much one execution does: `iterations`, where the harness can be told, or `seconds`.

    With neither, it calibrates itself by the user's flags, or else briefly.
    """

    iterations: int | None = None
    seconds: float | None = None
    each_ns: float | None = None  # what an iteration is expected to take
    is_profiled: bool = False


@dataclass(frozen=True)
class Call:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None


@dataclass(frozen=True)
class Output:
    failure: str | None  # of the process
    stdout: Path
    stderr: Path
    timed_out: bool = False


class Harness:
    """Drives one build's suite. A *selection* is whatever picks one benchmark, in either build."""

    seconds: ClassVar[float]  # of one observation; short ones pair best
    can_fix_iterations = True
    is_list_whole = True

    def __init__(
        self, side: Side, env: Mapping[str, str], scratch: Path, run: Callable[[Call], Output]
    ) -> None:
        self.side, self.env, self.scratch, self.run = side, env, scratch, run
        self.report = scratch / "report.json"
        self.warmed: dict[str, Result] = {}  # by name, if listing ran them

    def listed(self) -> dict[str, Any]:
        """By name, the selections of the benchmarks that the user's command would run."""
        raise NotImplementedError

    def call(self, selection: Any, work: Work) -> Call | None:
        """None where this build cannot have that benchmark."""
        raise NotImplementedError

    def resident(self) -> Call | None:
        """For a `Resident`, which takes the selection as `name` beside the fields of `Work`."""
        return None

    def result(self, selection: Any, output: Output) -> Result | None:
        """None where the execution said nothing of the benchmark."""
        raise NotImplementedError

    def passes(self, result: Result, output: Output) -> list[int]:
        """The iterations after each set-up, in a profiled execution."""
        return [result.iterations or 1]


def flag_value(words: Sequence[str], *names: str) -> str | None:
    """The last value of a flag, written -flag=value or -flag value, with one dash or two."""
    found = None
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag.startswith("-") and flag.lstrip("-") in names:
            found = value if equals else following
    return found


def text_in(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
