"""The warp log: programs write it themselves, through warplog.h beside this module."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from profmatrix.profilers.common.base import Command, Launch, Outcome, Profiler, Tool
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.warplog.layout import looks_like_log
from profmatrix.store.batches import Batch
from profmatrix.store.metrics import DEVICE_TIME, Metric

HEADER = Path(__file__).with_name("warplog.h")
OWN_COMPLAINT = re.compile(r"^warplog: cannot .*", re.MULTILINE)


class WarpLog(Profiler):
    title = "warps on multiprocessors, logged by the program"
    primary_metric = "elapsed_ns"
    metrics = (
        Metric("elapsed_ns", "ns", "elapsed time", "less", True, DEVICE_TIME, "max", place=2),
    )
    executable = HEADER.name
    install_hint = "it comes with profmatrix"
    accepts = frozenset()
    uses_gpu = True
    in_rounds = True
    lone_rounds = 5

    def recognises(self, source: Source) -> bool:
        return looks_like_log(source.head, named=source.named)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch]:
        from profmatrix.profilers.warplog.reading import read_logs

        return read_logs(sources)

    def locate(self) -> Tool:
        return Tool(str(HEADER), "1")

    def command(self, launch: Launch) -> Command:
        return Command(launch.argv, env={"WARPLOG_DIR": str(launch.raw)})

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        if outcome.exit_code != 0 or outcome.timed_out:
            return outcome
        if complaint := OWN_COMPLAINT.search(outcome.stderr):
            return replace(outcome, failure=complaint[0])
        if any(launch.raw.glob("*.warplog")):
            return outcome
        failure = (
            f"the program wrote no warp log: it must include {HEADER}, call warplog_open and "
            "warplog_close, and inherit WARPLOG_DIR"
        )
        return replace(outcome, failure=failure)
