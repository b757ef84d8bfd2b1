"""Folded stacks: `root;caller;leaf WEIGHT`, from async-profiler, Austin, rbspy and many others."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import HEAD_BYTES, Source
from profmatrix.store.batches import Batch, RunFacts

_ENDS_IN_WEIGHT = re.compile(r"(^|\s)-?\d[\d.,e+-]*$")
_JOINED_FRAMES = re.compile(r"\S;\S")
_SUFFIXES = (".folded", ".collapsed")


class Folded(Reader):
    title = "folded stacks"
    adds_files_up = True
    metrics = (PROFILE_TIME,)

    def recognises(self, source: Source) -> bool:
        """There is no header. A file found in a folder must be stacks throughout."""
        lines = source.head_text.split("\n")
        if len(source.head) == HEAD_BYTES and len(lines) > 1:
            lines.pop()
        lines = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        stacks = [line for line in lines if _ENDS_IN_WEIGHT.search(line[-64:])]
        if source.name.lower().endswith(_SUFFIXES):
            return bool(lines)
        enough = len(lines) / 2 if source.named else len(lines)
        return len(stacks) >= enough and any(map(_JOINED_FRAMES.search, stacks))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.common.stacks import StackProfile
        from profmatrix.profilers.folded.reading import add_folded

        profile = StackProfile(sources[0].path)
        for source in sources:
            add_folded(profile, source)
        return profile.tables()
