"""speedscope's JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

_MARK = re.compile(
    r'"\$schema"\s*:\s*"[^"]{0,40}speedscope\.app|"shared"\s*:\s*\{\s*"frames"\s*:'
    r'|"profiles"\s*:\s*\[\s*\{[^][{}]{0,1000}"(?:type"\s*:\s*"(?:sampled|evented)"|events"|samples")'
)
_TRACE = re.compile(r'"(traceEvents|ph)"\s*:')


class Speedscope(Reader):
    title = "speedscope JSON (py-spy, rbspy, dotnet-trace)"
    adds_files_up = True
    metrics = (PROFILE_TIME,)

    def recognises(self, source: Source) -> bool:
        head = source.head_text.lstrip()
        return head.startswith("{") and bool(_MARK.search(head)) and not _TRACE.search(head)

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.speedscope import add_speedscope
        from profmatrix.profilers.common.stacks import StackProfile

        profile = StackProfile(sources[0].path)
        for source in sources:
            add_speedscope(profile, source)
        return profile.tables()
