"""Wall time, CPU time and peak memory: from the project's own launcher, or from GNU time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Command, Launch, Profiler, Tool
from profmatrix.profilers.common.metrics import PROCESS_TIMES
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.time import gnu
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import EVENTS, HOST_TIME, Metric, Noise

# Resident pages move by hundreds of KiB with the address layout and the page cache.
_RESIDENT = Noise((1.1, 0), (1, 0), floor=2**20)
# Several processes' peak is sampled, so it also moves with how they happen to overlap.
_SAMPLED = Noise((1.01, 0), (1.1, 0), floor=4 * 2**20)

PEAK_TOTAL = Metric(
    "peak_total_bytes",
    "bytes",
    "total memory",
    gates=True,
    noise=_SAMPLED,
    place=4,
    awaited=False,
    extends="max_rss_bytes",
)
# On a shared core it stands for wall time.
CPU_TIME = Metric("cpu_ns", "ns", "CPU time", "less", True, HOST_TIME, role="wall", place=0)


class Time(Profiler):
    title = "wall time, CPU time and peak memory; imports GNU time"
    primary_metric = "wall_ns"
    metrics = (
        *PROCESS_TIMES,
        Metric(
            "max_rss_bytes", "bytes", "peak memory", "less", True, _RESIDENT, place=3, awaited=False
        ),
        Metric("page_faults", "count", "page faults", noise=EVENTS),
        PEAK_TOTAL,
        CPU_TIME,
    )
    accepts = frozenset()
    in_rounds = True
    lone_rounds = 10
    keeps_launcher_figures = True

    def locate(self) -> Tool:
        return Tool("", "1")

    def command(self, launch: Launch) -> Command:
        return Command(launch.argv)

    def recognises(self, source: Source) -> bool:
        return gnu.recognises(source.head_text)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        return gnu.read(sources)
