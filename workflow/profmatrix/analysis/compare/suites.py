"""What the rows of one benchmark amount to."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from profmatrix.analysis.compare.comparison import SKIPPED, Comparison
from profmatrix.stats.verdict import ADDED, IMPROVED, INCONCLUSIVE, REGRESSED, REMOVED, UNCHANGED

BENCHMARK = "benchmark"
FAILED = "failed"
STATES = (REGRESSED, FAILED, IMPROVED, REMOVED, INCONCLUSIVE, ADDED, UNCHANGED, SKIPPED)


def state_of(row: Comparison) -> str:
    return FAILED if row.has_failed else row.verdict or SKIPPED


def severity(row: Comparison) -> tuple[int, float]:
    """A sort key: the worst first."""
    change = abs(math.log(row.ratio)) if row.ratio and row.ratio > 0 else 0
    return STATES.index(state_of(row)), -change


def leading_row(rows: Sequence[Comparison]) -> Comparison:
    """The one that speaks for a benchmark: its main one, unless another that gates is worse."""
    gating = [row for row in rows if row.gates and row.verdict != ADDED]
    return min(gating or rows[:1], key=lambda row: severity(row)[0])


def by_benchmark(rows: Iterable[Comparison]) -> list[list[Comparison]]:
    groups = defaultdict(list)
    for row in rows:
        if row.scope == BENCHMARK:
            groups[row.candidate_build, row.program, row.params, row.profiler, row.name].append(row)
    return list(groups.values())
