"""Imported profiles whose paths say which rank each is of."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from profmatrix import profilers
from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import RANK_IN_PATH, Source
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import Declarations


def read_with_ranks(reader: Reader, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    ranks = _by_rank(sources) if reader.adds_files_up else {}
    if len(ranks) < 2:
        return reader.read(sources)
    from profmatrix.measure.merge import merged_ranks

    each = ((rank, reader.read(ranks[rank])) for rank in sorted(ranks))
    return merged_ranks(each, Declarations(reader.metrics))


def reader_of_ranks(sources: Sequence[Source]) -> Reader | None:
    """Where the paths differ only in numbers, the first file's reader is the only one to ask."""
    if len({re.sub(r"\d+", "", str(s.path)) for s in sources}) != 1 or len(_by_rank(sources)) < 2:
        return None
    first = next((reader for reader in profilers.readers() if reader.claim(sources[:1])), None)
    has_all = first and first.adds_files_up and len(first.claim(sources)) == len(sources)
    return first if has_all else None


def _by_rank(sources: Sequence[Source]) -> dict[int, list[Source]]:
    """Empty unless every path names one, below the folder that they share."""
    paths = [source.path.absolute() for source in sources]
    shared, ranks = os.path.commonpath(paths), defaultdict(list)
    for source, path in zip(sources, paths, strict=True):
        if not (named := RANK_IN_PATH.findall(str(path.relative_to(shared)))):
            return {}
        ranks[int(named[-1])].append(source)
    return ranks
