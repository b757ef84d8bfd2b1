"""Wall time, CPU time and peak memory: from the project's own launcher, or from GNU time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Command, Launch, Profiler, Tool
from profmatrix.profilers.common.metrics import PROCESS_TIMES
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.time import gnu
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import Metric, Noise

# Resident pages move by hundreds of KiB with the address layout and the page cache.
_RESIDENT = Noise((1.1, 0), (1, 0), floor=2**20)


class Time(Profiler):
    title = "wall time, CPU time and peak memory; imports GNU time"
    primary_metric = "wall_ns"
    metrics = (
        *PROCESS_TIMES,
        Metric(
            "max_rss_bytes", "bytes", "peak memory", "less", True, _RESIDENT, place=3, awaited=False
        ),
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
