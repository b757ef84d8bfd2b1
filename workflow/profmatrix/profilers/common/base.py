"""What a profiler is: a reader of raw files and, for most, a collector that makes them.

A profiler knows its tool and nothing else. Shared code starts processes, enforces timeouts,
runs rounds and writes Parquet.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from profmatrix.profilers.common.source import Source, sources_under
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import Declarations, Metric


class Unavailable(Exception):
    """The tool cannot run here. The message is one line: the cause and the fix."""


@dataclass(frozen=True)
class Tool:
    path: str
    version: str


@dataclass(frozen=True)
class Options:
    """Settings under a profiler's name in the config; subclass to add more.

    The config accepts a field only where the profiler lists it in `accepts`, or adds it itself.
    """

    args: tuple[str, ...] = ()  # the tool's own options
    start_paused: bool = False
    follow_children: bool = True


@dataclass(frozen=True)
class Launch:
    """One execution to be wrapped."""

    argv: Sequence[str]  # empty when attaching
    env: Mapping[str, str]  # the program's whole environment
    cwd: Path
    raw: Path  # an empty folder for the tool's files, by its absolute path
    tool: Tool
    options: Any  # the profiler's own Options
    # Put this before `argv` where the tool hides the exit status or needs the C locale. It
    # starts the program with the variables named in Command.tool_env as they are in `env`,
    # and reports the true status. The tool then sees one small extra process.
    shim: Sequence[str] = ()
    pid: int | None = None  # attach to this process instead; SIGINT ends the tool
    duration: float | None = None


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added for the tool and the program
    tool_env: Mapping[str, str] = field(default_factory=dict)  # undone again by Launch.shim


@dataclass(frozen=True)
class Outcome:
    """How an execution ended. `exit_code` is the program's; -N means signal N.

    `finish` gets 0 for each of the program's `exit_codes`.
    """

    exit_code: int
    timed_out: bool = False
    stderr: str = ""  # its end
    failure: str | None = None  # why the run failed, where the exit code does not say it all


class Reader:
    """A format that `import` knows."""

    name: str  # set by the registry
    title: ClassVar[str]  # a few words for `status` and messages
    reader_version: ClassVar[int] = 1  # raise it, and stored raw files are converted again
    primary_metric: ClassVar[str | None] = None  # the one that verdicts and culprits rest on
    metrics: ClassVar[tuple[Metric, ...]] = ()  # what its figures and costs mean
    # `read` sums its files' functions. Files whose paths name ranks are then read one rank a time.
    adds_files_up: ClassVar[bool] = False

    def recognises(self, source: Source) -> bool:
        """Whether the file is this format, from its content; it must not raise on others."""
        return False

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        """The files to read, out of all that were given. For formats that are folders."""
        return [source for source in sources if self.recognises(source)]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        """The rows of one run, from all of its files (ranks, processes, parts)."""
        raise NotImplementedError

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        """The rows of one execution, from the folder that the collector filled."""
        return self.read(self.claim(sources_under(raw)))


class Profiler(Reader):
    """A reader with a collector."""

    executable: ClassVar[str]
    install_hint: ClassVar[str]
    options: ClassVar[type[Options]] = Options
    accepts: ClassVar[frozenset[str]] = frozenset({"args"})  # of the fields of `Options` itself
    experimental: ClassVar[bool] = False  # the collector has met only a stand-in
    can_attach: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = False
    writes_to_stdout: ClassVar[bool] = False  # then `same_output` cannot be judged from its runs
    keeps_launcher_figures: ClassVar[bool] = False  # no tool: the figures are the launcher's own
    needs_quiet: ClassVar[bool] = True  # False where results do not depend on the machine's load
    costs_add_up: ClassVar[bool] = (
        False  # by function, so that a benchmark's set-up can be taken off
    )
    # A noisy `primary_metric` is measured in interleaved pairs of rounds, after a warm-up.
    # Each round gives `measurements` (and `kernel_rounds` and `kernel_ns`, from its kernel
    # spans); the other tables are the last round's.
    in_rounds: ClassVar[bool] = False
    lone_rounds: ClassVar[int] = 1  # rounds without `repeats` and without a partner

    @cached_property
    def gates_in_rounds(self) -> bool:
        return self.in_rounds and Declarations(self.metrics).find(self.primary_metric or "").gates

    def locate(self) -> Tool:
        """Find the tool, and check that it may run here; raise Unavailable otherwise."""
        path = shutil.which(self.executable)
        if path is None:
            raise Unavailable(f"{self.executable} is not installed: {self.install_hint}")
        return Tool(path, tool_version([path, "--version"]))

    def compile_parts(self, tool: Tool | None, options: Any) -> None:
        """Compile the C parts that `locate` and `command` will ask for on a cluster's nodes."""

    def command(self, launch: Launch) -> Command:
        """The command line that wraps the program. May prepare files under `launch.raw`."""
        raise NotImplementedError

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        """Runs right after each execution, failed ones too, while the binaries are in place.

        Turns the tool's private files into readable ones, and corrects the outcome. Warnings
        go into `launch.raw` through `leave_note`.
        """
        return outcome


NOTES_FILE = ".notes"


def leave_note(raw: Path, kind: str, message: str) -> None:
    """A finding that only the collector can know; it is stored with the run."""
    with (raw / NOTES_FILE).open("a", encoding="utf-8", errors="replace") as file:
        file.write(f"{kind}\t{' '.join(message.split())}\n")


def run_tool(
    argv: Sequence[str], *, stdout: Path | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a tool's helper command in the C locale, capturing its text or saving it."""
    settings: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "env": {**os.environ, "LC_ALL": "C"},
        "text": True,
        "errors": "replace",
        "timeout": timeout,
    }
    if stdout is None:
        return subprocess.run(argv, stdout=subprocess.PIPE, **settings)
    with stdout.open("wb") as file:
        return subprocess.run(argv, stdout=file, **settings)


def tool_version(argv: Sequence[str]) -> str:
    """The first dotted number that `argv` prints."""
    try:
        result = run_tool(argv, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{argv[0]} does not start: {error}") from None
    found = re.search(r"\d+(\.\d+)+", result.stdout + result.stderr)
    return found.group() if found else "unknown"
