"""Joins `<unfinished ...>` with `<... resumed>`, for all of a piece's lines at once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from profmatrix.profilers.common.calls.lines import ABSENT, Flags, Integers

# One line of a call. `name` and `error` are numbers in the trace's vocabulary.
# On such records, `take` and `compress` are several times as fast as indexing.
HALF = np.dtype(
    [(field, np.int64) for field in ("tid", "name", "time_ns", "duration_ns", "error")]
    + [(field, np.bool_) for field in ("opens", "never_returns")]
)
Halves = NDArray[np.void]


def join(halves: Halves) -> tuple[Halves, Halves]:
    """The whole calls, and the halves that are left over, in their order."""
    calls = [halves[:0]]
    # On stderr a lone thread has no id, so a call can gain or lose one while it waits.
    for either_half in ("both", "opening", "closing"):
        tid, opens = halves["tid"], halves["opens"]
        if either_half == "both":
            rows, group = np.arange(len(halves)), halves["name"] << 32 | (tid + 1)
        else:
            rows = np.flatnonzero((tid == ABSENT) == (opens == (either_half == "opening")))
            group = halves["name"][rows]
        first, second = (rows[side] for side in _match_brackets(group, opens[rows]))
        joined = halves.take(second)
        joined["time_ns"] = halves["time_ns"][first]
        joined["tid"] = np.maximum(tid[first], tid[second])
        calls.append(joined)
        halves = np.delete(halves, np.concatenate([first, second]))
    return np.concatenate(calls), halves


def _match_brackets(group: Integers, opens: Flags) -> tuple[Integers, Integers]:
    """The rows that open and close each pair. Within a group, the last opened closes first."""
    order = np.argsort(group, kind="stable")
    depth = np.cumsum(np.where(opens[order], 1, -1))
    level = np.where(opens[order], depth, depth + 1)
    by_level = np.lexsort((level, group[order]))
    order, level = order[by_level], level[by_level]
    first, second = order[:-1], order[1:]
    paired = opens[first] & ~opens[second] & (group[first] == group[second])
    paired &= level[:-1] == level[1:]
    return first[paired], second[paired]
