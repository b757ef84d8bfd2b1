"""A map from millions of integer keys to span ids, at 16 bytes an entry."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from profmatrix.profilers.common.columns import numbers

ABSENT = -1
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def keys_of(*columns: pa.Array | None) -> np.ndarray:
    """A 64-bit hash of each row. An absent column counts as NULL; the first must be there."""
    keys = np.zeros(len(columns[0] or ()), np.uint64)
    for column in columns:
        if column is not None:
            keys ^= numbers(column).view(np.uint64)
        keys *= _ODD_MULTIPLIER
        keys ^= keys >> np.uint64(32)
    return keys


class KeyIndex:
    """Sorted runs that are merged as they grow, so that adding and finding may alternate."""

    def __init__(self) -> None:
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        if not len(keys):
            return
        while self._runs and len(self._runs[-1][0]) <= len(keys):
            older_keys, older_values = self._runs.pop()
            keys, values = np.append(older_keys, keys), np.append(older_values, values)
        order = np.argsort(keys, kind="stable")
        self._runs.append((keys[order], values[order]))

    def find(self, keys: np.ndarray) -> np.ndarray:
        found = np.full(len(keys), ABSENT, np.int64)
        for run_keys, run_values in self._runs:
            positions = np.searchsorted(run_keys, keys).clip(max=len(run_keys) - 1)
            hits = run_keys[positions] == keys
            found[hits] = run_values[positions[hits]]
        return found
