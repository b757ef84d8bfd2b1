"""Wall time, CPU time and peak memory: from the project's own launcher, or from GNU time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Command, Launch, Profiler, Tool
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.time import gnu
from profmatrix.store.batches import Batch, RunFacts


class Time(Profiler):
    title = "wall time, CPU time and peak memory; imports GNU time"
    primary_metric = "wall_ns"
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
