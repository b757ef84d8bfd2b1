"""Costs per function from the weights of a call tree's paths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from profmatrix.profilers.common.symbols import unnamed_warning
from profmatrix.store.batches import Batch, batches_of

Function = tuple[str, str | None]  # name and module
CallPath = tuple[Function, ...]  # root first


def tree_tables(weights: Mapping[CallPath, int], metric: str, unit: str) -> Iterator[Batch]:
    """`costs` and `stacks`. A recursive function counts once a path."""
    own: Counter[Function] = Counter()
    inclusive: Counter[Function] = Counter()
    for path, weight in weights.items():
        own[path[-1]] += weight
        inclusive.update(dict.fromkeys(path, weight))
    costs = (
        {"function": function[0], "module": function[1], "metric": metric, "unit": unit}
        | {"self": own[function], "inclusive": total}
        for function, total in inclusive.items()
    )
    yield from batches_of("costs", costs)
    stacks = (
        {"frames": [name for name, _ in path], "metric": metric, "value": weight}
        for path, weight in weights.items()
        if weight
    )
    yield from batches_of("stacks", stacks)
    yield from unnamed_warning((*function, weight) for function, weight in own.items())
