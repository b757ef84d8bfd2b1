"""Intel VTune. The collector follows its manual and has met only a stand-in."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    Unavailable,
    leave_note,
    run_tool,
    tool_version,
)
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.vtune import reports
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import HOST_TIME, Metric

RESULT_FOLDER = "vtune-result"
REPORT_FILE = "hotspots.csv"
INSTALL_ROOT = Path("/opt/intel")
INSTALL_PATTERNS = (
    "oneapi/vtune/latest/bin64/vtune",
    "oneapi/vtune/*/bin64/vtune",
    "vtune_profiler*/bin64/vtune",
    "vtune_amplifier*/bin64/amplxe-cl",
)
OWN_ERROR = re.compile(r"^(?:vtune|amplxe): Error: *(.+)", re.MULTILINE)
SETTINGS = {
    "ptrace": "set kernel.yama.ptrace_scope to 0; a container needs --cap-add SYS_PTRACE",
    "perf_event_paranoid": "lower kernel.perf_event_paranoid, or use -knob sampling-mode=sw",
}


@dataclass(frozen=True)
class VTuneOptions(Options):
    analysis: str = "hotspots"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", self.analysis):
            raise ValueError("analysis must be a name such as hotspots or uarch-exploration")
        refuse_options(
            [arg for arg in self.args if arg == "-r" or not arg.startswith("-r")],
            "-r --result-dir -collect --collect -target-pid --target-pid",
        )


class VTune(Profiler):
    title = "Intel VTune's hotspots (CSV reports)"
    adds_files_up = True
    executable = "vtune"
    install_hint = "get Intel VTune Profiler with oneAPI (the PyPI package `vtune` is unrelated)"
    primary_metric = "cpu_ns"
    metrics = (Metric("cpu_ns", "ns", "CPU time", noise=HOST_TIME),)
    options = VTuneOptions
    accepts = frozenset({"args", "start_paused", "follow_children"})
    experimental = True
    can_attach = True
    writes_to_stdout = True

    def recognises(self, source: Source) -> bool:
        return reports.header_of(source) is not None or reports.is_other_report(source)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        return reports.tables(sources)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        return self.read(self.claim([Source(path) for path in raw.glob(REPORT_FILE)]))

    def locate(self) -> Tool:
        path = next(filter(None, _candidates()), None)
        if path is None:
            raise Unavailable(f"vtune is not on PATH or under {INSTALL_ROOT}: {self.install_hint}")
        return Tool(path, tool_version([path, "--version"]))

    def command(self, launch: Launch) -> Command:
        options = launch.options
        argv = [launch.tool.path, "-collect", options.analysis]
        argv += ["-r", str(launch.raw / RESULT_FOLDER), *options.args]
        if options.start_paused:
            argv.append("-start-paused")
        if not options.follow_children:
            argv.append("-no-follow-child")
        if launch.pid is None:
            return Command([*argv, "-return-app-exitcode", "--", *launch.argv])
        if launch.duration is not None:
            argv += ["-duration", str(math.ceil(launch.duration))]
        return Command([*argv, "-target-pid", str(launch.pid)])

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        # Under MPI, VTune adds the host's name to the folder's.
        result = next(iter(sorted(launch.raw.glob(f"{RESULT_FOLDER}*"))), None)
        if outcome.timed_out or outcome.failure:
            return outcome
        if result is None or (outcome.exit_code and OWN_ERROR.search(outcome.stderr)):
            return replace(outcome, failure=_failure("collected nothing", outcome.stderr))
        report = launch.raw / REPORT_FILE
        argv = [launch.tool.path, "-report", "hotspots", "-r", str(result), "-format", "csv"]
        written = run_tool([*argv, "-csv-delimiter", "comma", "-report-output", str(report)])
        leave_note(launch.raw, "note", f"vtune-gui opens {result.name} in this run's raw folder")
        if outcome.exit_code:
            return outcome
        if written.returncode or not report.exists():
            return replace(outcome, failure=_failure("wrote no report", written.stderr))
        if not reports.has_rows(Source(report)):
            cause = (
                "it never resumed" if launch.options.start_paused else "it was too short or idle"
            )
            return replace(outcome, failure=f"VTune took no samples of the program: {cause}")
        return outcome


def _candidates() -> Iterator[str | None]:
    yield shutil.which("vtune")
    if folder := os.environ.get("VTUNE_PROFILER_DIR"):
        yield shutil.which(f"{folder}/bin64/vtune")
    for pattern in INSTALL_PATTERNS:
        yield from map(shutil.which, sorted(map(str, INSTALL_ROOT.glob(pattern)), reverse=True))
    yield shutil.which("amplxe-cl")


def _failure(what: str, stderr: str) -> str:
    found = OWN_ERROR.search(stderr)
    said = found.group(1) if found else stderr.strip().rpartition("\n")[2]
    advice = [f"To allow it, {fix}." for word, fix in SETTINGS.items() if word in stderr]
    return " ".join([f"VTune {what}: {said or 'it gave no reason'}", *advice])
