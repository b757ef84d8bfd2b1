"""rocprofv3: its rocpd databases, CSV and JSON files, and a collector."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Outcome,
    Profiler,
    Tool,
    Unavailable,
    leave_note,
    tool_version,
)
from profmatrix.profilers.common.source import Source, sources_under
from profmatrix.profilers.rocprofv3.files import content_of, is_stub
from profmatrix.profilers.rocprofv3.machine import gpu_problem
from profmatrix.store.batches import Batch, RunFacts

_TRACES = ("--kernel-trace", "--memory-copy-trace", "--marker-trace", "--hip-runtime-trace")
_OUTPUT_OPTIONS = ("-d", "--output-directory", "-o", "--output-file", "-f", "--output-format")


class Rocprofv3(Profiler):
    title = "rocprofv3 traces (rocpd, CSV, JSON)"
    primary_metric = "kernel_ns"
    executable = "rocprofv3"
    install_hint = "install ROCm's rocprofiler-sdk, or set ROCM_PATH"
    accepts = frozenset({"args", "start_paused"})
    experimental = True
    uses_gpu = True
    in_rounds = True

    def recognises(self, source: Source) -> bool:
        return content_of(source) is not None

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        contents = {source: content_of(source) for source in sources}
        stubs = {source for source in sources if not contents[source] and is_stub(source)}
        has_trace = bool(stubs or set(contents.values()) - {None, "stats", "agents"})
        # A rank that died early must not go missing in silence, so its stub is claimed too.
        return [
            source
            for source, content in contents.items()
            if (has_trace or source.named) and (content or source in stubs)
        ]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.rocprofv3.reading import read_run

        return read_run(sources, may_be_empty=False)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.rocprofv3.reading import read_run

        return read_run(self.claim(sources_under(raw)), may_be_empty=True)

    def locate(self) -> Tool:
        rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
        path = shutil.which(self.executable) or shutil.which(self.executable, path=rocm / "bin")
        if path is None:
            raise Unavailable(f"rocprofv3 is not installed: {self.install_hint}")
        return Tool(path, tool_version([path, "--version"]))

    def command(self, launch: Launch) -> Command:
        for argument in launch.options.args:
            if (option := argument.partition("=")[0]) in (*_OUTPUT_OPTIONS, "--"):
                raise InputError(f"rocprofv3: `args` cannot hold {option}, which profmatrix sets")
        # No format is named, so each release writes its default: CSV, or rocpd since ROCm 7.
        output = ["--output-directory", str(launch.raw), "--output-file", "%pid%"]
        paused = ["--selected-regions"] if launch.options.start_paused else []
        options = [*_TRACES, *paused, *output, *launch.options.args]
        return Command([launch.tool.path, *options, "--", *launch.argv])

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        if outcome.timed_out or self.claim(sources_under(launch.raw)):
            if outcome.exit_code > 0 and (problem := gpu_problem()):
                leave_note(launch.raw, "warning", problem)
            return outcome
        return replace(outcome, failure=_why_no_trace(launch, outcome) or outcome.failure)


def _why_no_trace(launch: Launch, outcome: Outcome) -> str | None:
    if "unrecognized arguments: --selected-regions" in outcome.stderr:
        return "this rocprofv3 cannot start paused: it has no --selected-regions"
    refusals = [line for line in outcome.stderr.splitlines() if line.startswith("rocprofv3: error")]
    if refusals:
        return refusals[-1]
    if problem := gpu_problem():
        return f"rocprofv3 left no trace: {problem}"
    if outcome.exit_code != 0:
        return None
    if launch.options.start_paused:
        return "rocprofv3 left no trace: the program never called roctxProfilerResume"
    return "rocprofv3 left no trace: the program did not use the GPU, or left through _exit"
