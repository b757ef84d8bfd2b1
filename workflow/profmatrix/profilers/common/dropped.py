"""The note on spans that a reader leaves out of the figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from profmatrix.store.batches import Batch, finding

_NOUNS = {
    "kernel": ("dispatch", "dispatches"),
    "copy": ("copy", "copies"),
    "alloc": ("allocation", "allocations"),
    "api": ("API call", "API calls"),
    "marker": ("marker", "markers"),
}


def untimed_findings(counts: Counter[str]) -> Iterator[Batch]:
    """`counts` is by kind of span. Only a device's work must take time to be real."""
    for kind, count in (+counts).items():
        end = "not after" if kind in ("kernel", "copy") else "before"
        message = (
            f"{count} {_NOUNS[kind][count > 1]} left out of the figures: "
            f"no timing, or an end that is {end} the start"
        )
        yield finding("dropped", message, count=count)


def dropped_findings(counts: Counter[str]) -> Iterator[Batch]:
    """`counts` is by cause."""
    return (finding("dropped", f"{what}: {n}", count=n) for what, n in counts.items() if n)
