"""py-spy: samples of Python's stacks. The raw files are speedscope's JSON, one a process."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.profilers.common import python
from profmatrix.profilers.common.arguments import find_option, refuse_options
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    Unavailable,
    leave_note,
    tool_version,
)
from profmatrix.profilers.common.frames import Frame
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.files import file_tail

_SUFFIX = ".json"
_CPU_SUFFIX = ".cpu"
_SAMPLES_PER_SECOND = 250
_NATIVE_SAMPLES_PER_SECOND = 100
_REFUSED = re.compile("Permission Denied|Operation not permitted", re.IGNORECASE)
_COUNTS = re.compile(r"Samples: (\d+) Errors: (\d+)")
_WORRYING_SHARE = 0.1


@dataclass(frozen=True)
class PySpyOptions(Options):
    native: bool = False  # also the frames of extensions and libraries

    def __post_init__(self) -> None:
        refuse_options(
            self.args,
            "-o --output -f --format -p --pid -d --duration -s --subprocesses -t --threads",
        )


class PySpy(Profiler):
    title = "sampled stacks of Python functions"
    executable = "py-spy"
    install_hint = "pip install py-spy"
    primary_metric = PROFILE_TIME.name
    metrics = (PROFILE_TIME,)
    options = PySpyOptions
    accepts = frozenset({"args", "follow_children"})
    can_attach = True
    costs_add_up = True

    def locate(self) -> Tool:
        beside_us = Path(sys.executable).parent
        path = shutil.which(self.executable) or shutil.which(self.executable, path=beside_us)
        if path is None:
            raise Unavailable(f"{self.executable} is not installed: {self.install_hint}")
        return Tool(path, tool_version([path, "--version"]))

    def command(self, launch: Launch) -> Command:
        options = launch.options
        argv = [launch.tool.path, "record", "--format", "speedscope", *options.args]
        has_native = find_option(options.args, "-n --native")
        if options.native and not has_native:
            argv.append("--native")
        if not find_option(options.args, "-r --rate"):
            is_native = options.native or has_native
            argv += [
                "--rate",
                str(_NATIVE_SAMPLES_PER_SECOND if is_native else _SAMPLES_PER_SECOND),
            ]
        if launch.pid is None:
            return python.hooked(launch, shlex.join(argv))
        argv += ["--pid", str(launch.pid), "--output", str(launch.raw / f"{launch.pid}{_SUFFIX}")]
        return Command([*argv, *(["--subprocesses"] if options.follow_children else [])])

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        logs = [file_tail(path) for path in sorted(launch.raw.glob("*.log"))]
        said = outcome.stderr if launch.pid else "\n".join(logs)
        outcome = python.collected(launch, outcome, _SUFFIX, _frames)
        if not python.profiles_in(launch.raw, _SUFFIX):
            return replace(outcome, failure=_why_it_failed(said) or outcome.failure)
        if find_option(launch.options.args, "-i --idle -g --gil"):  # no samples of CPU time
            for path in launch.raw.glob(f"*{_CPU_SUFFIX}"):
                path.unlink()
        if "behind in sampling" in said:
            message = "py-spy fell behind and slowed the program: lower --rate in args"
            leave_note(launch.raw, "warning", message)
        samples, errors = (sum(int(found[n]) for found in _COUNTS.findall(said)) for n in (0, 1))
        if errors > max(_WORRYING_SHARE * samples, 5):
            message = f"py-spy could not read {errors} of {samples + errors} stacks"
            leave_note(launch.raw, "warning", message)
        return outcome

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.speedscope import add_speedscope
        from profmatrix.profilers.common.stacks import StackProfile

        profile, named = StackProfile(raw), python.naming(raw)
        for source in python.profiles_in(raw, _SUFFIX):
            # Samples follow the wall clock, which also runs while the program waits for a CPU.
            cpu = source.path.with_suffix(_CPU_SUFFIX)
            cpu_ns = int(cpu.read_text() or 0) if cpu.exists() else None
            add_speedscope(profile, source, named, cpu_ns)
        return profile.tables()


def _frames(source: Source) -> list[Frame]:
    from profmatrix.profilers.common.documents import whole_json
    from profmatrix.profilers.common.speedscope import Speedscope

    return whole_json(source, Speedscope).frames()


def _why_it_failed(said: str) -> str | None:
    if _REFUSED.search(said):
        return (
            "py-spy may not read the process: a container needs --cap-add SYS_PTRACE, and "
            "kernel.yama.ptrace_scope must be 1 or less (0 to attach). `cprofile` needs neither."
        )
    error = re.search(r"^error: (.*)", said, re.MULTILINE | re.IGNORECASE)
    return f"py-spy failed: {error[1]}" if error else None
