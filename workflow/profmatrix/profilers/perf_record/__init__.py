"""perf record: sampled costs and stacks. The raw file is `perf script`'s text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from profmatrix.errors import InputError
from profmatrix.profilers.common import itt, perf
from profmatrix.profilers.common.arguments import find_option, refuse_options
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    leave_note,
    run_tool,
)
from profmatrix.profilers.common.hybrid import HYBRID_METRICS
from profmatrix.profilers.common.metrics import CPU_EVENTS
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_record import profile, script
from profmatrix.store.batches import Batch, RunFacts

_DATA = "perf.data"
_SCRIPT = "script.txt"
_FIELDS = "comm,pid,tid,time,period,event,ip,sym,dso"
# dwarf copies the top of the stack with each sample; perf's own 8 KiB seldom reaches main.
_CALL_GRAPH_FLAGS = {
    "fp": ["--call-graph", "fp"],
    "dwarf": ["--call-graph", "dwarf,65528"],
    "lbr": ["--call-graph", "lbr"],
    "none": [],
}
_SAMPLES_PER_SECOND = 4999
_DWARF_SAMPLES_PER_SECOND = 499
_LOST = re.compile(r"Processed \d+ \w+ and lost [^!\n]*")
_FIRST_PROCESS = re.compile(r"PERF_RECORD_COMM(?: exec)?: .*:([1-9]\d*)/\d+$", re.MULTILINE)


@dataclass(frozen=True)
class PerfRecordOptions(Options):
    call_graph: Literal["fp", "dwarf", "lbr", "none"] = "fp"

    def __post_init__(self) -> None:
        refuse_options(self.args, "-o --output -p --pid")


class PerfRecord(Profiler):
    title = "sampled costs and stacks; imports perf script"
    adds_files_up = True
    executable = "perf"
    install_hint = perf.INSTALL_HINT
    reader_version = 2
    primary_metric = "cpu-clock"  # the reader names the event that was really sampled
    metrics = (*CPU_EVENTS, *HYBRID_METRICS)
    options = PerfRecordOptions
    accepts = frozenset({"args", "start_paused", "follow_children"})
    can_attach = True
    costs_add_up = True

    def locate(self) -> Tool:
        return perf.locate_perf()

    def compile_parts(self, tool: Tool | None, options: Options) -> None:
        itt.collector_library()

    def command(self, launch: Launch) -> Command:
        options = launch.options
        pause_flags, env = perf.region_control(launch)
        # Without -e, perf takes cycles, or cpu-clock where the machine has no counters.
        argv = [launch.tool.path, "record", "--no-bpf-event", "--no-buildid-cache"]
        argv += ["-o", str(launch.raw / _DATA), *pause_flags]
        if not find_option(options.args, "-g --call-graph"):
            argv += _CALL_GRAPH_FLAGS[options.call_graph]
        if not find_option(options.args, "-F --freq -c --count"):
            is_dwarf = "dwarf" in " ".join([options.call_graph, *options.args])
            argv += ["-F", str(_DWARF_SAMPLES_PER_SECOND if is_dwarf else _SAMPLES_PER_SECOND)]
        target = ["--", *launch.argv] if launch.pid is None else ["-p", str(launch.pid)]
        # perf record passes the exit status on, and writes nothing that a locale could change.
        return Command([*argv, *options.args, *target], env or itt.environment(launch))

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        perf.remove_fifos(launch)
        data, text = launch.raw / _DATA, launch.raw / _SCRIPT
        try:
            problem = _write_script(launch, data, text) if data.exists() else ""
        finally:
            data.unlink(missing_ok=True)  # large, and of no use once the binaries change
        if problem is not None:
            text.unlink(missing_ok=True)
            if outcome.timed_out:
                return outcome
            return replace(outcome, failure=problem or perf.why_perf_failed(outcome))
        if lost := _LOST.search(outcome.stderr):
            leave_note(launch.raw, "warning", f"perf: {lost[0]}; lower -F, or raise -m, in args")
        outcome = itt.checked(launch, outcome)
        if not (outcome.failure or self.recognises(Source(text))):
            or_late = ", or --duration ended before perf was ready" if launch.pid else ""
            leave_note(launch.raw, "warning", f"no samples: the program hardly ran{or_late}")
        return outcome

    def recognises(self, source: Source) -> bool:
        if source.head.startswith(b"PERFILE2"):
            return source.named  # to say what to do with it
        return script.recognises(source.head_text)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        for source in sources:
            if source.head.startswith(b"PERFILE2"):
                raise InputError(
                    "perf's binary file holds no function names",
                    source.path,
                    hint="Where it was recorded, run `perf script > script.txt`, and import that.",
                )
        return profile.read(sources)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        yield from super().read_raw(raw)
        yield from itt.markers(raw)


def _write_script(launch: Launch, data: Path, text: Path) -> str | None:
    """What went wrong: None if nothing did, and empty if perf record itself failed."""
    read_data = [launch.tool.path, "script", "-i", str(data)]
    only_program = []
    if not launch.options.follow_children:
        # perf's --no-inherit would lose the program's threads along with its children.
        pid = launch.pid
        if pid is None:
            tasks = run_tool([*read_data, "--show-task-events", "-F", "pid,tid"]).stdout
            first = _FIRST_PROCESS.search(tasks)
            pid = int(first[1]) if first else None
        only_program = [f"--pid={pid}"] if pid else []
    result = run_tool([*read_data, "--no-inline", "-F", _FIELDS, *only_program], stdout=text)
    if result.returncode == 0:
        return None
    if data.stat().st_size == 0 or "data size field is 0" in result.stderr:
        return ""
    return f"perf script failed: {' '.join(result.stderr.split())[-300:]}"
