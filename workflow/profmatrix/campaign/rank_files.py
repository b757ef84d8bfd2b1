"""Imported profiles whose paths say which rank each is of."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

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


def _by_rank(sources: Sequence[Source]) -> dict[int, list[Source]]:
    """Empty unless every path names one, below the folder that they share."""
    paths = [source.path.absolute() for source in sources]
    shared, ranks = os.path.commonpath(paths), defaultdict(list)
    for source, path in zip(sources, paths, strict=True):
        if not (named := RANK_IN_PATH.findall(str(path.relative_to(shared)))):
            return {}
        ranks[int(named[-1])].append(source)
    return ranks
