"""What a rank's mean step consists of: the time of each kernel, operator and host range."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from profmatrix.analysis.steps.intervals import NONE, Numbers, grouped
from profmatrix.store.database import Row


class Parts:
    """Sums for each step, kept until all ranks have shown which steps are set aside."""

    def __init__(self, rank: int | None, step_numbers: list[int]) -> None:
        self._rank, self._step_numbers = rank, step_numbers
        self._scopes: dict[str, list[Numbers]] = {}
        self.paths: dict[int, list[str]] = {}  # of host code, by name

    def add(self, scope: str, steps: Numbers, names: Numbers, times: Numbers) -> list[Numbers]:
        """Returns the steps, names, calls and times that it has summed."""
        kept = np.flatnonzero((steps != NONE) & (times > 0))
        keys, sums = grouped([steps[kept], names[kept]], np.ones_like(kept), times[kept])
        self._scopes[scope] = keys + sums
        return keys + sums

    def rows(self, names: list[str], set_aside: Collection[int]) -> Iterator[Row]:
        """The rows of step_parts."""
        is_used = np.array([number not in set_aside for number in self._step_numbers], bool)
        count = int(is_used.sum())
        for scope, (steps, places, calls, times) in self._scopes.items():
            kept = is_used[steps]
            keys, sums = grouped([places[kept]], calls[kept], times[kept], times[kept] ** 2.0)
            for place, called, total, squares in zip(
                *(a.tolist() for a in keys + sums), strict=True
            ):
                variance = max(squares - total**2 / count, 0) / max(count - 1, 1)
                yield {
                    "rank": self._rank,
                    "scope": scope,
                    "name": names[place],
                    "calls": None if scope == "host" else called / count,
                    "total_ns": total / count,
                    "stddev_ns": variance**0.5,
                    "path": self.paths.get(place) if scope == "host" else None,
                }
