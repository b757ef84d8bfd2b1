"""Loads all that is known about the runs of many pairs, in a few queries."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any

from profmatrix.analysis.compare.judging import Series, Terms
from profmatrix.analysis.queries import query
from profmatrix.stats.stopping import alpha_at_stop
from profmatrix.stats.verdict import CAMPAIGN_ALPHA
from profmatrix.store.database import Database, Row
from profmatrix.store.gates import GatedDeclarations, Thresholds
from profmatrix.store.loading import insert_rows
from profmatrix.store.metrics import KERNEL_TIME, Declarations, Role, stored_declarations
from profmatrix.store.records import DEFAULT_THRESHOLD
from profmatrix.store.schema import RECORD_TABLES, Columns, definition


@dataclass(slots=True)
class SpanTotals:
    name: str
    rounds: list[int]
    calls: list[float]
    total_ns: list[float]


@dataclass(slots=True)
class Side:
    """One run. The first fields are the columns of sql/runs.sql."""

    run_id: str
    status: str
    message: str | None
    cpu: str | None
    gpu: str | None
    paired_with: str | None
    alpha: float | None
    primary_metric: str | None
    stdout_hash: str | None
    stopping: str | None
    other_load: float  # the share of all CPUs that other work used
    warnings: list[str]
    declared: str | None  # its metrics, as stored
    is_out_of_sight: bool = False  # its launcher had it run elsewhere: CPU time is not its own
    host: str | None = None
    tool_version: str | None = None
    details: str | None = None  # JSON
    figures: dict[str, Series] = field(default_factory=dict)
    cost_totals: dict[str, Series] = field(default_factory=dict)
    spans: dict[str, dict[str, SpanTotals]] = field(default_factory=dict)  # by kind, then symbol
    errors: dict[str, Row] = field(default_factory=dict)  # by signature

    def whole_of(self, cost: str) -> str | None:
        """The figure that a metric of `costs` adds up to."""
        metrics = stored_declarations(self.declared)
        return next((n for n in self.figures if cost in (n, metrics.find(n).split_as)), None)


@dataclass(eq=False)
class Pair:
    """Two runs of one profiler on one cell."""

    label: Row  # the columns of `pairs`
    baseline: Side
    candidate: Side
    threshold: float
    same_output: bool
    declared: Declarations
    gate: Thresholds = field(default_factory=dict)  # empty: as the metrics are declared
    optional: Sequence[str] = ()  # those of the gate that are meant for other programs

    def __post_init__(self) -> None:
        self.gate_by(self.gate)

    def gate_by(self, gate: Thresholds) -> None:
        self.gate = gate
        self.metrics = GatedDeclarations(self.declared, gate) if gate else self.declared

    @property
    def is_interleaved(self) -> bool:
        return self.candidate.paired_with == self.baseline.run_id

    @property
    def is_ok(self) -> bool:
        return self.baseline.status == self.candidate.status == "ok"

    @cached_property
    def terms(self) -> Terms:
        alpha = self.candidate.alpha or CAMPAIGN_ALPHA
        rounds = max((len(series.values) for series in self.candidate.figures.values()), default=0)
        left = alpha_at_stop(alpha, rounds, self.candidate.stopping)
        is_identity = self.baseline is self.candidate
        return Terms(
            self.threshold,
            self.label,
            alpha,
            left,
            rounds if self.is_interleaved else None,
            is_identity,
            self.gate,
            self._core_shift(),
        )

    def _core_shift(self) -> float:
        before, after = (
            {
                name: median(series.values)
                for name, series in side.figures.items()
                if series.values and self.metrics.find(name, series.unit).role == "placement"
            }
            for side in (self.baseline, self.candidate)
        )
        shifts = (abs(after.get(name, 0) - before.get(name, 0)) for name in before | after)
        return max(shifts) if before and after else 0

    def typical_sum(self, *roles: Role) -> tuple[float, float] | None:
        """On each side, the median over the rounds of the sum of the figures with these roles."""
        names = [name for name, metric in self.metrics.named.items() if metric.role in roles]
        sides = self.baseline.figures, self.candidate.figures
        if self.baseline.is_out_of_sight or self.candidate.is_out_of_sight:
            return None
        if not names or not all(name in figures for figures in sides for name in names):
            return None
        before, after = (
            median(map(sum, zip(*(side[name].values for name in names), strict=False)))
            for side in sides
        )
        return before, after

    def main_metric(self, before: Mapping[str, Series], after: Mapping[str, Series]) -> str | None:
        """Of the metrics that both sides have in one unit, the primary one, or else the first."""
        shared = [
            name for name in after if name in before and before[name].unit == after[name].unit
        ]
        primary = self.candidate.primary_metric
        return primary if primary in shared else next(iter(shared), None)


def scratch_table(database: Database, name: str, columns: Columns, rows: Sequence[Row]) -> None:
    database.connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} ({definition(columns)})")
    insert_rows(database, name, columns, rows)


def load_pairs(database: Database, entries: Sequence[Row]) -> list[Pair]:
    """`entries` have the columns of `pairs`, and those of `programs` where there are any."""
    run_ids = {entry[side] for entry in entries for side in ("baseline_run", "candidate_run")}
    sides = _load_sides(database, run_ids)
    return [
        Pair(
            {column: entry.get(column) for column in RECORD_TABLES["pairs"]},
            sides[entry["baseline_run"]],
            sides[entry["candidate_run"]],
            DEFAULT_THRESHOLD if entry.get("threshold") is None else entry["threshold"],
            bool(entry.get("same_output")),
            stored_declarations(
                sides[entry["candidate_run"]].declared,
                sides[entry["baseline_run"]].declared,
                reported=entry.get("metrics"),
            ),
            json.loads(entry.get("gate") or "{}"),
            entry.get("gate_optional") or (),
        )
        for entry in entries
    ]


def _load_sides(database: Database, run_ids: set[str]) -> dict[str, Side]:
    def fetch(name: str) -> list[tuple[Any, ...]]:
        return database.connection.execute(query(__file__, name)).fetchall()

    database.connection.execute(query(__file__, "symbol"))
    listed = [{"run_id": run_id} for run_id in run_ids]
    scratch_table(database, "compared_runs", {"run_id": "VARCHAR"}, listed)
    sides = {row[0]: Side(*row) for row in fetch("runs")}
    for run_id, metric, unit, values, rounds, exact in fetch("measurements"):
        sides[run_id].figures[metric] = Series(unit, values, rounds or range(len(values)), exact)
    for run_id, metric, unit, total, samples in fetch("cost_totals"):
        side = sides[run_id]
        whole, declared = side.whole_of(metric), stored_declarations(side.declared).find(metric)
        exact = declared.role == "calls" or bool(whole and side.figures[whole].exact)
        side.cost_totals[metric] = Series(unit, [total], exact=exact, samples=samples)
    for run_id, kind, key, *totals in fetch("span_totals"):
        sides[run_id].spans.setdefault(kind, {})[key] = SpanTotals(*totals)
    for error in database.rows(
        """SELECT run_id, coalesce(signature, message) AS signature, min(kind) AS kind,
            min(message) AS message, min(function) AS function,
            sum(coalesce(count, 1)) AS count, sum(bytes) AS bytes
        FROM findings SEMI JOIN compared_runs USING (run_id) WHERE kind IN ('error', 'leak')
        GROUP BY 1, 2 ORDER BY bytes DESC NULLS FIRST, count DESC, 2"""
    ):
        sides[error["run_id"]].errors[error["signature"]] = error
    for side in sides.values():
        if "kernel" in side.spans and KERNEL_TIME.name not in side.figures:
            side.figures[KERNEL_TIME.name] = _total_time(side.spans["kernel"].values())
    return sides


def _total_time(spans: Iterable[SpanTotals]) -> Series:
    by_round: dict[int, float] = defaultdict(float)
    for totals in spans:
        for number, total in zip(totals.rounds, totals.total_ns, strict=True):
            by_round[number] += total
    return Series("ns", list(by_round.values()), list(by_round))
