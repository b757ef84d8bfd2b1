"""strace: a span for each system call."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, leave_note
from profmatrix.profilers.common.calls.family import read_family, remove_calls
from profmatrix.profilers.common.calls.tracer import TRACE, Tracer
from profmatrix.profilers.common.metrics import CALLS
from profmatrix.store.metrics import HOST_TIME, Metric

_NANOSECONDS_SINCE = (5, 6)


@dataclass(frozen=True)
class StraceOptions(Options):
    def __post_init__(self) -> None:
        refuse_options(self.args, "-o --output -p --attach -f --output-separately -D --daemonize")


class Strace(Tracer):
    title = "a span for each system call; imports -c tables too"
    executable = "strace"
    install_hint = "apt install strace"
    primary_metric = "syscall_ns"
    metrics = (Metric("syscall_ns", "ns", "syscall time", noise=HOST_TIME, parts="syscall"), CALLS)
    options = StraceOptions

    def command(self, launch: Launch) -> Command:
        version = tuple(map(int, re.findall(r"\d+", launch.tool.version)[:2]))
        times = ["--absolute-timestamps=format:unix,precision:ns", "--syscall-times=ns"]
        # Always -f: without it strace loses threads too. `finish` takes the children out.
        argv = [launch.tool.path, "-f", "-s", "0", "-o", str(launch.raw / TRACE)]
        argv += [*(times if version >= _NANOSECONDS_SINCE else ["-ttt", "-T"])]
        argv += launch.options.args
        if launch.pid is None:
            # -E gives the program its locale back, without the calls of a process in between.
            locale = launch.env.get("LC_ALL")
            argv += ["-E", "LC_ALL" if locale is None else f"LC_ALL={locale}", "--", *launch.argv]
        else:
            argv += ["-p", str(launch.pid)]
        return Command(argv, tool_env={"LC_ALL": "C"})

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        trace = launch.raw / TRACE
        if not (trace.exists() and trace.stat().st_size):
            if launch.pid is not None and " attached" in outcome.stderr:
                leave_note(launch.raw, "warning", "the process made no system call in that time")
            elif not outcome.timed_out:
                return replace(outcome, failure=self.why_failed(outcome))
        elif not launch.options.follow_children:
            family = read_family(trace, launch.pid)
            remove_calls(trace, lambda tid, _: family.is_in_child(tid))
        return outcome
