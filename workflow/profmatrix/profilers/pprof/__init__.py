"""pprof's protocol buffers, from Go and from many other profilers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts

_NUMBER = rb"[\x80-\xff]{0,9}[\0-\x7f]"
# A kind of value: two indexes into the strings. Go writes its time and its period before them.
_VALUE_TYPE = rb"[\x02-\x0c]\x08%s(?:\x10%s)?" % (_NUMBER, _NUMBER)
_START = re.compile(
    rb"(?:[\x38\x40\x48\x50\x60\x70]%s|\x5a%s)*\x0a%s[\x0a\x12\x1a\x22\x2a\x32\x48\x50\x5a\x60\x70]"
    % (_NUMBER, _VALUE_TYPE, _VALUE_TYPE)
)


class Pprof(Reader):
    title = "pprof (Go and others)"
    adds_files_up = True

    def recognises(self, source: Source) -> bool:
        is_called_so = source.named and source.name.lower().endswith(".pprof")
        return bool(_START.match(source.head) or (is_called_so and source.head))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.stacks import StackProfile
        from profmatrix.profilers.pprof.reading import add_pprof

        profile = StackProfile(sources[0].path)
        for source in sources:
            add_pprof(profile, source)
        return profile.tables()
