"""Compares many pairs at once, and puts each cell's rows together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from profmatrix.analysis.compare import metrics
from profmatrix.analysis.compare.blame import assign_blame
from profmatrix.analysis.compare.culprits import correct_drift, name_culprit
from profmatrix.analysis.compare.errors import error_rows
from profmatrix.analysis.compare.evidence import Pair, load_pairs
from profmatrix.analysis.compare.figures import failure_row, figure_rows
from profmatrix.analysis.compare.profiles import Profile, load_profiles, part_rows
from profmatrix.store.database import Database, Row

OUTPUT_DIFFERS = "output_differs"
CELL_KEY = ("record_id", "baseline_build", "candidate_build", "program", "params")


@dataclass
class _Cell:
    pairs: list[Pair] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    figures: dict[Pair, list[Row]] = field(default_factory=dict)

    def timer(self) -> Pair | None:
        return next((p for p in self.pairs if p.candidate.primary_metric == metrics.WALL), None)


def compare_pairs(database: Database, entries: Sequence[Row]) -> list[Row]:
    """Rows of `comparisons`, cell by cell, in the order in which people read them.

    A column that would be NULL may be absent.
    """
    pairs = load_pairs(database, entries)
    cells: dict[tuple[str, ...], _Cell] = defaultdict(_Cell)
    for pair in pairs:
        cells[_key(pair)].pairs.append(pair)
    profiles = load_profiles(database, [pair for pair in pairs if pair.is_ok])
    for profile in profiles:
        cells[_key(profile.pair)].profiles.append(profile)
    for cell in cells.values():
        _judge_figures(cell)
        if timer := cell.timer():
            correct_drift(timer, cell.profiles)
    assign_blame(database, profiles)
    return [row for cell in cells.values() for row in _rows(cell)]


def _key(pair: Pair) -> tuple[str, ...]:
    return tuple(pair.label[column] for column in CELL_KEY)


def _judge_figures(cell: _Cell) -> None:
    timer = cell.timer()
    for pair in cell.pairs:
        if pair.is_ok:
            cell.figures[pair] = figure_rows(pair, timer not in (None, pair))
        elif {pair.baseline.status, pair.candidate.status} - {"ok", "skipped"}:
            cell.figures[pair] = [failure_row(pair)]


def _rows(cell: _Cell) -> list[Row]:
    figures = [row for rows in cell.figures.values() for row in rows]
    details = [row for profile in cell.profiles for row in part_rows(profile)]
    if differing := next(filter(_output_differs, cell.pairs), None):
        _withhold_verdicts(differing, figures, details)
    else:
        for pair, rows in cell.figures.items():
            if pair.is_ok:
                details += error_rows(pair, rows)
                for row in rows:
                    name_culprit(row, pair, figures, cell.profiles)
    rows = sorted(figures, key=_importance) + details
    if rows:
        rows[0]["is_headline"] = True
    return rows


def _importance(row: Row) -> int:
    if row["scope"] != "program":
        return len(metrics.GATING) + 1
    gating = metrics.GATING
    return gating.index(row["metric"]) if row["metric"] in gating else len(gating)


def _output_differs(pair: Pair) -> bool:
    hashes = {pair.baseline.stdout_hash, pair.candidate.stdout_hash}
    return pair.same_output and pair.is_ok and None not in hashes and len(hashes) > 1


def _withhold_verdicts(pair: Pair, figures: Sequence[Row], details: Sequence[Row]) -> None:
    label = pair.label
    note = (
        f"no verdict: the output of {label['candidate_build']} differs "
        f"from that of {label['baseline_build']}"
    )
    for row in figures:
        if row["status"] == "ok":
            row.update(verdict=None, status=OUTPUT_DIFFERS, note=note)
    for row in details:
        row.update(verdict=None, status=OUTPUT_DIFFERS)
