"""Questions about many intervals at once. Times are whole nanoseconds, and none is negative."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
NONE = -1  # as an index


class Coverage:
    """The union of intervals. `openers` says which of them begins each of its stretches."""

    def __init__(self, starts: Numbers, ends: Numbers) -> None:
        order = np.argsort(starts, kind="stable")
        starts, reach = starts[order], np.maximum.accumulate(ends[order])
        opens = np.ones(len(order), bool)
        opens[1:] = starts[1:] > reach[:-1]
        self.starts, self.ends, self.openers = (
            starts[opens],
            reach[np.roll(opens, -1)],
            order[opens],
        )
        self._sums = np.append(0, np.cumsum(self.ends - self.starts))
        self._last_ends = np.append(0, self.ends)

    def before(self, times: Numbers) -> Numbers:
        """How much is covered up to each time."""
        begun = np.searchsorted(self.starts, times, "right")
        return self._sums[begun] - np.maximum(self._last_ends[begun] - times, 0)

    def within(self, starts: Numbers, ends: Numbers) -> Numbers:
        return self.before(ends) - self.before(starts)

    def holds(self, times: Numbers) -> Mask:
        return self._last_ends[np.searchsorted(self.starts, times, "right")] > times


class Nesting:
    """Ranges that mostly nest. Of those open at a time, the one begun last is the innermost.

    `rows` are the chosen rows of `starts` and `ends`; all other indexes are places in `rows`.
    """

    def __init__(self, rows: Numbers, starts: Numbers, ends: Numbers) -> None:
        self.rows = rows[order_by(starts[rows], -ends[rows])]
        self.starts = starts[self.rows]
        self._ends = np.append(ends[self.rows], np.iinfo(np.int64).max)  # NONE never ends
        self.ends = self._ends[:-1]
        self.parents = np.arange(len(rows)) - 1
        unsettled = np.arange(len(rows))
        while len(unsettled):
            unsettled = unsettled[self._ends[self.parents[unsettled]] < self._ends[unsettled]]
            self.parents[unsettled] = self.parents[self.parents[unsettled]]

    def innermost(self, times: Numbers) -> Numbers:
        found = np.searchsorted(self.starts, times, "right") - 1
        unsettled = np.flatnonzero(self._ends[found] <= times)
        while len(unsettled):
            found[unsettled] = self.parents[found[unsettled]]
            unsettled = unsettled[self._ends[found[unsettled]] <= times[unsettled]]
        return found

    def own_times(self) -> Numbers:
        """Each range's length, less that of the ranges directly within it."""
        lengths = self.ends - self.starts
        inner = np.zeros(len(lengths) + 1, np.int64)
        np.add.at(inner, self.parents, lengths)
        return np.maximum(lengths - inner[:-1], 0)

    def path(self, place: int) -> list[int]:
        """The rows around a range and its own, outermost first."""
        found = []
        while place != NONE:
            found.append(int(self.rows[place]))
            place = self.parents[place]
        return found[::-1]


def looked_up(values: Numbers, indexes: Numbers) -> Numbers:
    """`values[indexes]`, with NONE for NONE."""
    return np.append(values, NONE)[indexes]


def grouped(keys: list[Numbers], *values: NDArray[Any]) -> tuple[list[Numbers], list[NDArray[Any]]]:
    """The distinct combinations of `keys`, in order, and the sums of `values` for each."""
    widths = [int(key.max(initial=0)) + 2 for key in keys]  # with room for NONE
    codes = np.ravel_multi_index([key + 1 for key in keys], widths)
    if math.prod(widths) <= 4 * len(codes):
        is_used = np.bincount(codes) > 0
        used, places = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
    else:
        used, places = np.unique(codes, return_inverse=True)
    sums = [np.bincount(places, value).astype(value.dtype) for value in values]
    return [key - 1 for key in np.unravel_index(used, widths)], sums


def order_by(first: Numbers, then: Numbers) -> Numbers:
    """The order of a sort by two keys. Quick where the first is nearly sorted, with few ties."""
    order = np.argsort(first, kind="stable")
    is_tie = np.diff(first[order]) == 0
    tied = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
    order[tied] = order[tied][np.lexsort((then[order[tied]], first[order[tied]]))]
    return order
