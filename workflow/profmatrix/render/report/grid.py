"""The cells of the first screen: one per program, parameters and pair of builds, worst first."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from profmatrix.analysis.compare.table import compare_builds
from profmatrix.analysis.queries import query
from profmatrix.errors import InputError
from profmatrix.render import units
from profmatrix.store.database import Database, Row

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
_FAILURES = ("failed", "timeout", "damaged")


@dataclass
class Cell:
    section: str  # latest (campaign), earlier (campaigns) or apart (no campaign paired them)
    rows: list[Row]  # of `comparisons`

    def __post_init__(self) -> None:
        headline = next((row for row in self.rows if row["is_headline"]), self.rows[0])
        gates = [row for row in self.rows if row["scope"] == "program" and row is not headline]
        # The row that speaks for the cell: a regression of memory outranks unchanged time.
        self.main = next((r for r in [headline, *gates] if r["verdict"] == "regressed"), headline)
        self.others = [
            row
            for row in [headline, *gates]
            if row is not self.main and row["verdict"] in ("regressed", "improved")
        ]
        self.failed = list(dict.fromkeys(r["profiler"] for r in self.rows if _has_failed(r)))
        self.state = self._state()

    def _state(self) -> str:
        if self.failed and self.main["verdict"] != "regressed":
            return "failed"
        if self.main["status"] == "output_differs":
            return "output differs"
        return self.main["verdict"] or "inconclusive"

    @property
    def certainty(self) -> str:
        row = self.main
        if row["baseline_run"] == row["candidate_run"]:
            return "identical builds"
        if row["ci_low"] == row["ci_high"] == row["ratio"]:
            return "exact"
        bounds = units.interval(row["ci_low"], row["ci_high"])
        text = f"interval {bounds}" if bounds else "no interval"
        return text if row["paired"] else f"{text}, measured apart"

    @property
    def remark(self) -> str | None:
        """The one note that a card has room for: a warning, or why there is no verdict."""
        notes = (self.main["note"] or "").split("; ")
        warnings = [note for note in notes if note.startswith("warning: ")]
        needs_reason = self.main["verdict"] in (None, "inconclusive")
        return warnings[0] if warnings else notes[0] if needs_reason else None

    @property
    def log_ratio(self) -> float:
        return math.log(self.main["ratio"]) if (self.main["ratio"] or 0) > 0 else 0.0


def _has_failed(row: Row) -> bool:
    return row["status"] in _FAILURES


def load_cells(database: Database) -> list[Cell]:
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in database.rows(query(__file__, "current_comparisons")) + _loose_rows(database):
        groups[row["section"], *(row[column] for column in KEY)].append(row)
    cells = [Cell(key[0], rows) for key, rows in groups.items()]
    order = list(STATES)
    return sorted(cells, key=lambda cell: (order.index(cell.state), -abs(cell.log_ratio)))


def _loose_rows(database: Database) -> list[Row]:
    rows = []
    for pair in database.rows(query(__file__, "loose_pairs"), {"count": MOST_LOOSE_BUILDS}):
        with suppress(InputError):
            found = compare_builds(database, pair["baseline"], pair["candidate"])
            # Nobody asked for this pair, so it is left out if it has no figure in common.
            if any(row["verdict"] not in ("added", "removed") for row in found):
                rows += [{**row, "section": "apart"} for row in found]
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
