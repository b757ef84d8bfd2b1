"""V8's .cpuprofile, from `node --cpu-prof`, Deno and Chrome's developer tools."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

# Traces hold such profiles too, but never at the top.
_START = re.compile(r'\s*\{(?:[^{}]*[,\s])?"nodes"\s*:\s*\[\s*\{[^{}]*"callFrame"\s*:')


class CpuProfile(Reader):
    title = "V8's .cpuprofile (Node.js, Chrome)"
    adds_files_up = True
    primary_metric = PROFILE_TIME.name
    metrics = (PROFILE_TIME,)

    def recognises(self, source: Source) -> bool:
        is_called_so = source.name.lower().endswith(".cpuprofile") and not re.search(
            r'"(traceEvents|ph)"\s*:', source.head_text
        )
        return bool(_START.match(source.head_text) or (is_called_so and '"' in source.head_text))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.stacks import StackProfile
        from profmatrix.profilers.cpuprofile.reading import add_cpuprofile

        profile = StackProfile(sources[0].path)
        for source in sources:
            add_cpuprofile(profile, source, thread=source.name if len(sources) > 1 else None)
        return profile.tables()
