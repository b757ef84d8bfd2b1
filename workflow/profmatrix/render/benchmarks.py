"""A suite for people: the benchmarks that moved, and a count of the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import SKIPPED, Comparison
from profmatrix.analysis.compare.suites import (
    STATES,
    by_benchmark,
    leading_row,
    severity,
    state_of,
)
from profmatrix.render import units
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED

_LISTED_WHOLE = 20  # a suite of up to so many
_MOST_OF_A_STATE = {REGRESSED: 30, INCONCLUSIVE: 5, SKIPPED: 5, UNCHANGED: 0}
_MOST_OF_ANOTHER = 10
_ECHO = 0.1  # a figure that moved this nearly as far as the leading one repeats it


def listed_benchmarks(rows: Sequence[Comparison]) -> list[Comparison]:
    groups = sorted(by_benchmark(rows), key=lambda own: severity(leading_row(own)))
    seen: Counter[str] = Counter()
    listed = []
    for own in groups:
        leading = leading_row(own)
        seen[state := state_of(leading)] += 1
        has_room = seen[state] <= _MOST_OF_A_STATE.get(state, _MOST_OF_ANOTHER)
        if has_room or len(groups) <= _LISTED_WHOLE:
            listed += [row for row in own if row in (own[0], leading) or _says_more(row, leading)]
    return listed


def worth_notes(listed: Sequence[Comparison]) -> list[Comparison]:
    """Advice on one that is open will do for the rest."""
    still_open = [row for row in listed if row.verdict == INCONCLUSIVE]
    return [row for row in listed if row.verdict not in (INCONCLUSIVE, UNCHANGED)] + still_open[:1]


def benchmark_counts(rows: Sequence[Comparison]) -> str:
    groups = by_benchmark(rows)
    tally = Counter(state_of(leading_row(own)) for own in groups)
    counts = ", ".join(f"{tally[state]:,} {state}" for state in STATES if tally[state])
    return f"{units.counted(len(groups), 'benchmark')}: {counts}"


def benchmark_tally(rows: Sequence[Comparison], listed: Sequence[Comparison]) -> str:
    hidden = len(by_benchmark(rows)) - len(by_benchmark(listed))
    rest = f" ({hidden:,} not listed; --format csv has all)" if hidden else ""
    return f"{benchmark_counts(rows)}{rest}.\n"


def _says_more(row: Comparison, leading: Comparison) -> bool:
    if row.verdict not in (REGRESSED, IMPROVED):
        return False
    if row.role == "work" or row.verdict != leading.verdict:
        return True
    return abs(severity(row)[1] - severity(leading)[1]) > _ECHO or not row.ratio
