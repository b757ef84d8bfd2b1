"""What comparisons amount to: for a merge, and for one cell."""

from __future__ import annotations

from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import OUTPUT_DIFFERS, Comparison
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED


def has_regression(comparisons: Sequence[Comparison]) -> bool:
    return any(each.gates and each.verdict == REGRESSED for each in comparisons)


def gate_status(comparisons: Sequence[Comparison]) -> int:
    """The exit status under --fail-on-regression."""
    if any(each.has_failed for each in comparisons):
        return 1
    return 3 if has_regression(comparisons) else 0


class CellOutcome:
    """`main` speaks for the cell: a regression of memory outranks unchanged time."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = comparisons
        headline = next((each for each in comparisons if each.is_headline), comparisons[0])
        leading = [headline, *(c for c in comparisons if c.gates and c is not headline)]
        self.main = main = next((each for each in leading if each.verdict == REGRESSED), headline)
        self.others = [c for c in leading if c is not main and c.verdict in (REGRESSED, IMPROVED)]
        self.failed = list(dict.fromkeys(each.profiler for each in comparisons if each.has_failed))
        self.state = main.verdict or INCONCLUSIVE
        if self.failed and main.verdict != REGRESSED:
            self.state = "failed"
        elif main.status == OUTPUT_DIFFERS:
            self.state = "output differs"
