"""What comparisons amount to: for a merge, and for one cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from profmatrix.analysis.compare.comparison import OUTPUT_DIFFERS, SKIPPED, Comparison
from profmatrix.stats.verdict import ADDED, IMPROVED, INCONCLUSIVE, REGRESSED, REMOVED


class Gap(NamedTuple):
    """Something that the gate could not judge. Without a program, it concerns them all."""

    reason: str
    build: str = ""
    program: str = ""
    params: str = "{}"


@dataclass(frozen=True)
class Ruling:
    """Counts of the figures that gate, of cells whose output differs, and of failed runs."""

    strict: bool
    regressed: int
    steady: int  # unchanged or improved
    inconclusive: int
    differing: int
    failed: int
    gaps: list[Gap]

    @property
    def status(self) -> int:
        if self.failed:
            return 1
        if self.regressed:
            return 3
        return 4 if self.gaps or (self.strict and (self.inconclusive or self.differing)) else 0


def rule(
    comparisons: Sequence[Comparison], strict: bool, gaps: Iterable[Gap] = (), failed: int = 0
) -> Ruling:
    """`gaps` and `failed` are what the caller knows to be missing from the comparisons."""
    cells: dict[tuple[str, str, str], list[Comparison]] = defaultdict(list)
    for row in comparisons:
        cells[row.candidate_build, row.program, row.params].append(row)
    found = [*gaps, *(Gap(why, *cell) for cell, rows in cells.items() for why in _gaps(rows))]
    gating = [row.verdict for row in comparisons if row.gates and row.verdict != ADDED]
    failed = max(failed, sum(row.has_failed for row in comparisons))
    if not (gating or found or failed):
        found.append(Gap("the two sides have no figure in common that gates"))
    return Ruling(
        strict,
        gating.count(REGRESSED),
        sum(verdict not in (None, REGRESSED, INCONCLUSIVE, REMOVED) for verdict in gating),
        gating.count(INCONCLUSIVE),
        sum(any(row.status == OUTPUT_DIFFERS for row in rows) for rows in cells.values()),
        failed,
        list(dict.fromkeys(found)),
    )


def _gaps(cell: Sequence[Comparison]) -> Iterator[str]:
    noted = [note.text for row in cell for note in row.notes if note.kind == "unjudged"]
    yield from noted
    gating = [row for row in cell if row.gates]
    for row in gating:
        if row.verdict == REMOVED or row.status == SKIPPED:
            of_benchmark = f"{row.metric} of " * (row.scope == "benchmark")
            yield f"only {row.baseline_build} has {of_benchmark}{row.name}"
    is_new = all(row.profiler is None and row.verdict == ADDED for row in cell)
    is_explained = noted or is_new or any(row.has_failed for row in cell)
    if not is_explained and all(row.verdict == ADDED for row in gating):
        yield "the two sides have no figure in common that gates"


def has_regression(comparisons: Sequence[Comparison]) -> bool:
    return any(each.gates and each.verdict == REGRESSED for each in comparisons)


class CellOutcome:
    """`main` speaks for the cell: a regression of memory outranks unchanged time."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = comparisons
        headline = next((each for each in comparisons if each.is_headline), comparisons[0])
        leading = [headline, *(c for c in comparisons if c.gates and c is not headline)]
        self.main = main = next((each for each in leading if each.verdict == REGRESSED), headline)
        moved = [c for c in leading if c.is_whole_run and c.verdict in (REGRESSED, IMPROVED)]
        self.others = [each for each in moved if each is not main]
        self.failed = list(dict.fromkeys(each.profiler for each in comparisons if each.has_failed))
        self.state = main.verdict or INCONCLUSIVE
        if self.failed and main.verdict != REGRESSED:
            self.state = "failed"
        elif main.status == OUTPUT_DIFFERS:
            self.state = "output differs"
