"""Which heats are linked by the points that they share."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence


def linked_heats(members: Mapping[Hashable, Sequence[Hashable]]) -> Iterator[tuple[int, Hashable]]:
    """Each heat with the number of its group, after one with which it shares a point, if any."""
    heats_of = defaultdict(list)
    for heat, points in members.items():
        for point in points:
            heats_of[point].append(heat)
    seen: set[Hashable] = set()
    for group, start in enumerate(members):
        waiting = deque([start])
        while waiting:
            if (heat := waiting.popleft()) not in seen:
                seen.add(heat)
                yield group, heat
                waiting += (other for point in members[heat] for other in heats_of.pop(point, ()))
