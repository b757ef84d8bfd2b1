"""perf stat: whole-run counters."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.profilers.common import itt, perf
from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import (
    Command,
    Launch,
    Options,
    Outcome,
    Profiler,
    Tool,
    leave_note,
)
from profmatrix.profilers.common.hybrid import HYBRID_METRICS
from profmatrix.profilers.common.metrics import CPU_EVENTS, PROCESS_TIMES
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat import figures, parse
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import HOST_TIME, Metric

_OUTPUT = "stat.csv"
_EVENTS = (
    "task-clock,context-switches,cpu-migrations,page-faults,"
    "cycles,instructions,branches,branch-misses"
)


@dataclass(frozen=True)
class PerfStatOptions(Options):
    def __post_init__(self) -> None:
        refuse_options(
            self.args, "-o --output -x --field-separator -j --json-output -p --pid -r --repeat"
        )


class PerfStat(Profiler):
    title = "CPU counters for the whole run"
    executable = "perf"
    install_hint = perf.INSTALL_HINT
    reader_version = 2
    primary_metric = "task-clock"
    metrics = (
        *PROCESS_TIMES,
        *CPU_EVENTS,
        *HYBRID_METRICS,
        Metric(f"*{figures.IPC}*", better="more", over_ranks="mean"),
        Metric("duration_time", noise=HOST_TIME, over_ranks="max"),
    )
    options = PerfStatOptions
    accepts = frozenset({"args", "start_paused", "follow_children"})
    can_attach = True
    in_rounds = True
    lone_rounds = 5

    def locate(self) -> Tool:
        return perf.locate_perf()

    def compile_parts(self, tool: Tool | None, options: Options) -> None:
        itt.collector_library()

    def command(self, launch: Launch) -> Command:
        pause_flags, env = perf.region_control(launch)
        argv = [launch.tool.path, "stat", "-x", ";", "-o", str(launch.raw / _OUTPUT)]
        argv += ["-e", _EVENTS, *pause_flags, *launch.options.args]
        if not launch.options.follow_children:
            argv.append("--no-inherit")
        if launch.pid is not None:
            argv += ["-p", str(launch.pid)]
        elif launch.options.follow_children:
            argv += ["--", *launch.shim, *launch.argv]
        else:
            argv += ["--", *_in_own_locale(launch)]
        return Command(argv, env, tool_env={"LC_ALL": "C"})

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        perf.remove_fifos(launch)
        if not launch.options.follow_children:
            leave_note(
                launch.raw,
                "warning",
                "without children, perf stat also leaves out every thread that the program starts",
            )
            outcome = _with_reported_signal(outcome)
        if outcome.timed_out:
            return outcome
        output = launch.raw / _OUTPUT
        if not (output.exists() and b"task-clock" in output.read_bytes()):
            return replace(outcome, failure=outcome.failure or perf.why_perf_failed(outcome))
        return itt.checked(launch, outcome)

    def recognises(self, source: Source) -> bool:
        return parse.recognises(source.head_text)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        return figures.read(sources)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        yield from super().read_raw(raw)
        yield from itt.markers(raw)


def _in_own_locale(launch: Launch) -> list[str]:
    """The program behind `env`, which becomes it: the shim's child would not be counted."""
    locale = launch.env.get("LC_ALL")
    restore = ["-u", "LC_ALL"] if locale is None else [f"LC_ALL={locale}"]
    # env would take a path with "=" for one more variable.
    guard = ["nice", "-n", "0"] if "=" in launch.argv[0] else []
    return ["env", *restore, *guard, *launch.argv]


def _with_reported_signal(outcome: Outcome) -> Outcome:
    """perf stat exits 0 after a signal, and names it only on stderr."""
    for number in signal.Signals:
        if outcome.exit_code == 0 and f"env: {signal.strsignal(number)}\n" in outcome.stderr:
            return replace(outcome, exit_code=-number.value)
    return outcome
