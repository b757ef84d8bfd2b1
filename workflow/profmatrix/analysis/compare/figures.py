"""Rows for a pair's whole-run figures: times, peak memory, counts and the program's own."""

from __future__ import annotations

from profmatrix.analysis.compare import metrics
from profmatrix.analysis.compare.evidence import Pair, Series, Side
from profmatrix.analysis.compare.judging import (
    add_note,
    estimate_of,
    judge,
    new_row,
)
from profmatrix.analysis.compare.metrics import Caution
from profmatrix.stats.paired import count_outliers, rounds_to_settle
from profmatrix.stats.verdict import INCONCLUSIVE
from profmatrix.store.database import Row
from profmatrix.store.runs import BUSY_SHARE

_TOO_SHORT_NS = 5e6
_OUTLIER_SHARE = 0.05
_CPU_BOUND_SHARE = 0.8  # of wall time


def figure_rows(pair: Pair, is_timed_elsewhere: bool) -> list[Row]:
    """The first row is the pair's main figure, and carries the notes about its runs.

    With `is_timed_elsewhere`, this pair's wall time and memory include a tool's, and do not gate.
    """
    before, after = _figures(pair, pair.baseline), _figures(pair, pair.candidate)
    main = pair.main_metric(before, after)
    rows = []
    for metric in sorted({**after, **before}, key=lambda metric: metric != main):
        own = pair.own_metrics.get(metric)
        gates = own is not None or metric in metrics.GATING
        if is_timed_elsewhere and metric in (metrics.WALL, metrics.PEAK_RSS):
            gates = False
        units = [side[metric].unit for side in (before, after) if metric in side]
        unit = units[0]
        if units != [unit, unit] and not (gates and len(units) == 1):
            continue
        caution = metrics.caution_for(metric, unit) if own is None else Caution()
        row = new_row(pair, "program" if gates else "counter", metric, metric, unit)
        higher = own.get("higher_is_better") if own else metrics.is_higher_better(metric)
        sides = before.get(metric), after.get(metric)
        judge(row, pair, *sides, caution, higher_is_better=bool(higher))
        if (gates or metric == main) and "threshold" in row:
            _explain(row, pair, before[metric], after[metric])
        rows.append(row)
    if rows:
        for note in _run_notes(pair):
            add_note(rows[0], note)
    return rows


def failure_row(pair: Pair) -> Row:
    metric = pair.candidate.primary_metric or pair.baseline.primary_metric or ""
    unit = "ns" if metric.endswith("_ns") else None
    row = new_row(pair, "program" if metric in metrics.GATING else "counter", metric, metric, unit)
    for role, side in (("baseline", pair.baseline), ("candidate", pair.candidate)):
        if side.status not in ("ok", "skipped"):
            row["status"] = side.status
            cause = (side.message or "").strip().partition("\n")[0] or "no cause was recorded"
            what = {"timeout": "timed out", "damaged": "is damaged"}.get(side.status, side.status)
            build = pair.label[f"{role}_build"]
            add_note(
                row, f"no verdict: the {pair.label['profiler']} run of {build} {what}: {cause}"
            )
    return row


def _figures(pair: Pair, side: Side) -> dict[str, Series]:
    """The measurements, with the sum of the profile where it is not one of them."""
    metric = pair.main_metric(pair.baseline.cost_totals, pair.candidate.cost_totals)
    if metric is None or f"peak_{metric}" in side.figures:
        return side.figures
    total = side.cost_totals[metric]
    if metric in side.figures and total.samples is None:
        return side.figures
    return {**side.figures, metric: total}


def _explain(row: Row, pair: Pair, before: Series, after: Series) -> None:
    if pair.is_identity or (before.exact and after.exact):
        return
    if row["metric"] == metrics.WALL and max(row["baseline"], row["candidate"]) < _TOO_SHORT_NS:
        add_note(row, "too short to time well: under 5 ms, much of it is starting the process")
    if row["paired"]:
        _explain_rounds(row, pair, before, after)
    elif row["ci_low"] == row["ci_high"] == 1:
        add_note(row, "measured apart, but the figures are identical")
    else:
        if row["metric"] == metrics.WALL:
            _allow_for_load(row, pair)
        add_note(row, "measured apart, not interleaved, so the intervals allow for drift")
        if row["verdict"] == INCONCLUSIVE and row["scope"] == "program":
            add_note(row, "a campaign with both builds would settle it")


def _allow_for_load(row: Row, pair: Pair) -> None:
    """Waiting for a CPU can multiply wall time, so on a busy machine CPU time has to agree."""
    cpu, walls = pair.typical_sum(metrics.CPU_TIME), (row["baseline"], row["candidate"])
    faster = walls.index(min(walls))
    is_busy = (pair.candidate, pair.baseline)[faster].other_load > BUSY_SHARE
    if not (is_busy and cpu and all(cpu) and cpu[faster] >= _CPU_BOUND_SHARE * walls[faster]):
        return
    factor, _ = metrics.caution_for(metrics.WALL, "ns").repeated
    row["ci_low"] = min(row["ci_low"], cpu[1] / cpu[0] / factor)
    row["ci_high"] = max(row["ci_high"], cpu[1] / cpu[0] * factor)
    row["verdict"] = estimate_of(row).verdict(row["threshold"])


def _explain_rounds(row: Row, pair: Pair, before: Series, after: Series) -> None:
    rounds = row["rounds"]
    if row["unit"] == "ns":
        outliers = count_outliers(before.values) + count_outliers(after.values)
        if outliers > 2 * rounds * _OUTLIER_SHARE:
            add_note(row, f"{outliers} of {2 * rounds} executions were outliers, far slower")
    if row["verdict"] != INCONCLUSIVE:
        return
    needed = rounds_to_settle(estimate_of(row), rounds, row["threshold"], pair.interval_alpha)
    if needed is None:
        add_note(row, "the change is too near the threshold to settle: choose another `threshold`")
        return
    remedy = "raise `budget`" if pair.candidate.stopping == "budget" else f"set `repeats: {needed}`"
    add_note(row, f"about {needed:,} rounds would settle it, not {rounds:,}: {remedy}")


def _run_notes(pair: Pair) -> list[str]:
    if pair.is_identity:
        return ["unchanged by identity: both builds have one and the same run"]
    notes = list(dict.fromkeys(pair.baseline.warnings + pair.candidate.warnings))
    for part, first, second in (
        ("CPU", pair.baseline.cpu, pair.candidate.cpu),
        ("GPU", pair.baseline.gpu, pair.candidate.gpu),
    ):
        if first and second and first != second:
            notes.insert(
                0, f"warning: the sides ran on different {part} models ({first}, {second})"
            )
    return notes
