"""cProfile, from the profiled Python's standard library, and the pstats files that it writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from profmatrix.profilers.common import python
from profmatrix.profilers.common.base import Command, Launch, Outcome, Profiler, Tool
from profmatrix.profilers.common.frames import Frame
from profmatrix.profilers.common.metrics import CALLS, PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

_SUFFIX = ".pstats"
# A marshalled dict whose first key is a tuple of three. Any code may have its top bit set.
_START = re.compile(rb"[{\xfb](?:[)\xa9]\x03|[(\xa8]\x03\0\0\0)")


class CProfile(Profiler):
    title = "time and calls of Python functions; imports pstats"
    adds_files_up = True
    primary_metric = PROFILE_TIME.name
    costs_add_up = True
    metrics = (PROFILE_TIME, CALLS)
    accepts = frozenset({"follow_children"})

    def locate(self) -> Tool:
        return Tool("", "1")

    def command(self, launch: Launch) -> Command:
        return python.hooked(launch)

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        return python.collected(launch, outcome, _SUFFIX, _frames)

    def recognises(self, source: Source) -> bool:
        return _START.match(source.head) is not None

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.cprofile.graph import tables

        return tables(sources)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.cprofile.graph import tables

        return tables(python.profiles_in(raw, _SUFFIX), python.naming(raw))


def _frames(source: Source) -> list[Frame]:
    from profmatrix.profilers.cprofile.graph import entries

    return [frame for frame, _, _ in entries(source)]
