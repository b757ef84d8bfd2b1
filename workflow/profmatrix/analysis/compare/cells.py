"""Compares many pairs at once, and puts each cell's rows together."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from profmatrix.analysis.compare.benchmark_culprits import explain_benchmarks
from profmatrix.analysis.compare.benchmarks import judge_suites, suite_rows
from profmatrix.analysis.compare.blame import assign_blame
from profmatrix.analysis.compare.blind_spots import blind_spots
from profmatrix.analysis.compare.comparison import OUTPUT_DIFFERS, Comparison, Note
from profmatrix.analysis.compare.culprits import correct_drift, name_culprit
from profmatrix.analysis.compare.errors import error_comparisons
from profmatrix.analysis.compare.evidence import Pair, load_pairs
from profmatrix.analysis.compare.figures import failure, figure_comparisons
from profmatrix.analysis.compare.profiles import Profile, load_profiles, part_comparisons
from profmatrix.analysis.compare.stragglers import with_stragglers
from profmatrix.analysis.compare.suites import by_benchmark, leading_row
from profmatrix.analysis.compare.traces.pairing import TracePair, prepare_traces
from profmatrix.stats.verdict import REGRESSED
from profmatrix.store.database import Database, Row

CELL_KEY = ("record_id", "baseline_build", "candidate_build", "program", "params")


@dataclass
class _Cell:
    pairs: list[Pair] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    rising: list[Profile] = field(default_factory=list)
    figures: dict[Pair, list[Comparison]] = field(default_factory=dict)
    traces: dict[Pair, TracePair] = field(default_factory=dict)
    benchmarks: list[Comparison] = field(default_factory=list)

    def timer(self) -> Pair | None:
        roles = {p.metrics.find(p.candidate.primary_metric or "").role: p for p in self.pairs[::-1]}
        return roles.get("wall")


def compare_pairs(database: Database, entries: Sequence[Row]) -> list[Comparison]:
    """Cell by cell, in the order in which people read them."""
    pairs = load_pairs(database, entries)
    benchmarks = judge_suites(database, pairs)
    cells: dict[tuple[str, ...], _Cell] = defaultdict(_Cell)
    for pair in pairs:
        cells[_key(pair)].pairs.append(pair)
    for pair, trace in prepare_traces(database, pairs).items():
        cells[_key(pair)].traces[pair] = trace
    profiles = load_profiles(database, [pair for pair in pairs if pair.is_ok])
    profiles = with_stragglers(database, profiles)
    for profile in profiles:
        cells[_key(profile.pair)].profiles.append(profile)
    for cell in cells.values():
        _judge_figures(cell)
        if timer := cell.timer():
            correct_drift(timer, cell.profiles)
        if any(r.role == "wall" and r.verdict == REGRESSED for r in chain(*cell.figures.values())):
            cell.rising = list(filter(None, map(Profile.rising_part, cell.profiles)))
    assign_blame(database, [*profiles, *chain(*(cell.rising for cell in cells.values()))])
    explain_benchmarks(database, benchmarks)
    for pair, rows in suite_rows(benchmarks).items():
        cells[_key(pair)].benchmarks += rows
    return [row for cell in cells.values() for row in _rows(cell)]


def _key(pair: Pair) -> tuple[str, ...]:
    return tuple(pair.label[column] for column in CELL_KEY)


def _judge_figures(cell: _Cell) -> None:
    timer = cell.timer()
    for pair in cell.pairs:
        if pair.is_ok:
            cell.figures[pair] = figure_comparisons(pair, timer)
        elif {pair.baseline.status, pair.candidate.status} - {"ok", "skipped"}:
            cell.figures[pair] = [failure(pair)]
    if not any(row.gates for rows in cell.figures.values() for row in rows):
        for pair, rows in cell.figures.items():
            if rows and pair.is_ok and set(pair.gate) <= set(pair.optional):
                pair.gate_by({rows[0].name: pair.threshold})
                pair.optional = list(pair.gate)
                cell.figures[pair] = figure_comparisons(pair, timer)


def _rows(cell: _Cell) -> list[Comparison]:
    figures = [row for rows in cell.figures.values() for row in rows]
    details = [row for trace in cell.traces.values() for row in trace.own_rows()]
    details += [row for p in cell.profiles if not p.is_work_alone for row in part_comparisons(p)]
    if differing := next(filter(_output_differs, cell.pairs), None):
        _withhold_verdicts(differing, figures, details)
    else:
        for pair, rows in cell.figures.items():
            if pair.is_ok:
                details += error_comparisons(pair, rows)
                for row in rows:
                    name_culprit(row, pair, figures, cell.profiles, cell.rising)
        for pair, trace in cell.traces.items():
            trace.conclude(cell.figures[pair], details)
    places = {
        row: pair.metrics.find(row.name).place if row.gates else math.inf
        for pair, rows in cell.figures.items()
        for row in rows
    }
    rows = sorted(figures, key=places.__getitem__) + cell.benchmarks + details
    if rows:
        is_suite = cell.benchmarks and not figures
        headline = leading_row(by_benchmark(rows)[0]) if is_suite else rows[0]
        headline.is_headline = True
        for text in blind_spots(cell.pairs, figures + cell.benchmarks):
            rows[0].add_note("unjudged", text)
    return rows


def _output_differs(pair: Pair) -> bool:
    hashes = {pair.baseline.stdout_hash, pair.candidate.stdout_hash}
    return pair.same_output and pair.is_ok and None not in hashes and len(hashes) > 1


def _withhold_verdicts(
    pair: Pair, figures: Sequence[Comparison], details: Sequence[Comparison]
) -> None:
    label = pair.label
    note = (
        f"no verdict: the output of {label['candidate_build']} differs "
        f"from that of {label['baseline_build']}"
    )
    for row in figures:
        if row.status == "ok":
            row.notes = [Note("no_verdict", note)]
    for row in (*figures, *details):
        if row.status == "ok":
            row.verdict, row.direction, row.status = None, None, OUTPUT_DIFFERS
