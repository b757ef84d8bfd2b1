"""Matches begin and end events, which a file may hold in any order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator


def matched_ranges(events: Iterable[tuple[int, bool, int, int]]) -> Iterator[tuple[int, int]]:
    """Pairs of a begin's and its end's numbers, from (number, is_begin, lane, name) in time order.

    An end closes its lane's latest open range of that name or, without one, the latest of all.
    """
    by_lane: dict[int, dict[int, int]] = defaultdict(dict)
    by_name: dict[tuple[int, int], list[int]] = defaultdict(list)
    for number, is_begin, lane, name in events:
        begun = by_lane[lane]
        if is_begin:
            begun[number] = name
            by_name[lane, name].append(number)
        elif namesakes := by_name.get((lane, name)):
            del begun[namesakes[-1]]
            yield namesakes.pop(), number
        elif begun:
            first, its_name = begun.popitem()
            by_name[lane, its_name].pop()
            yield first, number
