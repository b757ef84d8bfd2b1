"""The cells of the first screen: one per program, parameters and pair of builds, worst first."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from contextlib import suppress
from operator import attrgetter

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.gate import CellOutcome
from profmatrix.analysis.compare.table import compare_builds, stored_comparisons
from profmatrix.analysis.queries import query
from profmatrix.errors import InputError
from profmatrix.render import units
from profmatrix.render.benchmarks import benchmark_counts
from profmatrix.store.database import Database

MOST_LOOSE_BUILDS = 20
KEY = ("baseline_build", "candidate_build", "program", "params")
# In the grid's order, each with a sign that needs no colour.
STATES = {
    "regressed": "▲",
    "failed": "✕",
    "output differs": "≠",
    "inconclusive": "?",
    "improved": "▼",
    "added": "+",
    "removed": "−",
    "unchanged": "=",
}
_CURRENT = (
    "(record_id, candidate_build) IN (SELECT (record_id, build) FROM builds WHERE is_current)"
)
_LATEST = """SELECT max(record_id) AS id FROM builds JOIN campaigns USING (record_id)
    WHERE is_current AND kind = 'campaign'"""


class Cell(CellOutcome):
    def __init__(self, section: str, comparisons: list[Comparison]) -> None:
        super().__init__(comparisons)
        self.section = section  # latest (campaign), earlier (ones) or apart (none paired them)

    @property
    def certainty(self) -> str:
        row = self.main
        if row.baseline_run == row.candidate_run:
            return "identical builds"
        if row.ci_low == row.ci_high == row.ratio:
            return "exact"
        bounds = units.interval(row.ci_low, row.ci_high)
        text = f"interval {bounds}" if bounds else "no interval"
        return text if row.paired else f"{text}, measured apart"

    @property
    def remark(self) -> str | None:
        """The one note that a card has room for: why there is no verdict, or what weakens it."""
        notes = self.main.notes
        kinds = ("unjudged", "no_verdict") * (self.main.verdict is None) + ("warning", "floor")
        chosen = [note for kind in kinds for note in notes if note.kind == kind]
        is_open = self.main.verdict in (None, "inconclusive")
        return next(map(str, chosen or (notes if is_open else [])), None)

    @property
    def suite(self) -> str | None:
        return benchmark_counts(self.comparisons) if self.main.scope == "benchmark" else None

    @property
    def log_ratio(self) -> float:
        return math.log(ratio) if (ratio := self.main.ratio or 0) > 0 else 0.0


def load_cells(database: Database) -> list[Cell]:
    latest = database.rows(_LATEST)[0]["id"]
    sections = {latest: "latest", None: "apart"}
    groups: dict[tuple[str, ...], list[Comparison]] = defaultdict(list)
    for each in stored_comparisons(database, _CURRENT) + _loose(database):
        groups[sections.get(each.record_id, "earlier"), *attrgetter(*KEY)(each)].append(each)
    cells = [Cell(key[0], rows) for key, rows in groups.items()]
    order = list(STATES)
    return sorted(cells, key=lambda cell: (order.index(cell.state), -abs(cell.log_ratio)))


def _loose(database: Database) -> list[Comparison]:
    rows = []
    for pair in database.rows(query(__file__, "loose_pairs"), {"count": MOST_LOOSE_BUILDS}):
        with suppress(InputError):
            found = compare_builds(database, pair["baseline"], pair["candidate"])
            # Nobody asked for this pair, so it is left out if it has no figure in common or,
            # among others, if the judge finds the two unrelated.
            shared = [row for row in found if row.verdict not in ("added", "removed")]
            if any(pair["is_only_pair"] or row.verdict or row.status != "ok" for row in shared):
                rows += found
    return rows


def tally(cells: list[Cell]) -> Counter[str]:
    """Cells by state. One that regressed and has a failed run too counts as both."""
    counts = Counter(cell.state for cell in cells)
    counts["failed"] = sum(bool(cell.failed) for cell in cells)
    return counts


def interval_scale(cells: list[Cell]) -> float:
    """The log ratio at the right end of every interval bar, so that bars can be compared."""
    largest = max((abs(cell.log_ratio) for cell in cells), default=0.0)
    return min(max(largest * 1.15, math.log(1.1)), math.log(3))


def position(ratio: float, scale: float) -> float:
    """Where a ratio lies on an interval bar, from 0 to 100."""
    offset = math.log(ratio) / scale if ratio > 0 else -1
    return round(50 + 50 * max(min(offset, 1), -1), 1)
