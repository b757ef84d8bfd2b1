"""What weakens a whole-run verdict, and what would settle one that is open."""

from __future__ import annotations

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.analysis.compare.judging import Figure, conclude
from profmatrix.analysis.compare.machines import machine_differences
from profmatrix.stats.paired import count_outliers, rounds_to_settle
from profmatrix.stats.verdict import INCONCLUSIVE, Estimate
from profmatrix.store.metrics import Metric, stored_declarations
from profmatrix.store.runs import BUSY_SHARE

_TOO_SHORT_NS = 5e6
_NOTABLE_SHIFT = 0.05
_OUTLIER_SHARE = 0.05
_CPU_BOUND_SHARE = 0.8  # of wall time


def qualify(found: Comparison, figure: Figure, pair: Pair) -> None:
    _, _, metric, before, after, among = figure
    if not (before and after) or found.baseline is None or found.candidate is None:
        return
    if pair.terms.is_identity or metric.noise.exact or (before.exact and after.exact):
        return
    estimate = Estimate(found.baseline, found.candidate, found.ratio, found.ci_low, found.ci_high)
    if metric.role == "wall" and max(found.baseline, found.candidate) < _TOO_SHORT_NS:
        text = "too short to time well: under 5 ms, much of it is starting the process"
        found.add_note("remark", text)
    if found.paired and (rounds := found.rounds):
        if metric.unit == "ns":
            outliers = count_outliers(before.values) + count_outliers(after.values)
            if outliers > 2 * rounds * _OUTLIER_SHARE:
                text = f"{outliers} of {2 * rounds} executions were outliers, far slower"
                found.add_note("remark", text)
        if found.verdict == INCONCLUSIVE and all(note.kind != "advice" for note in found.notes):
            alpha = pair.terms.interval_alpha / among
            needed = rounds_to_settle(estimate, rounds, found.threshold or 0, alpha)
            found.add_note("advice", _advice(needed, rounds, pair.candidate.stopping))
    elif found.ci_low == found.ci_high == 1:
        found.add_note("measured_apart", "measured apart, but the figures are identical")
    elif not (metric.extends and pair.is_interleaved):
        if metric.role == "wall":
            _allow_for_load(found, estimate, metric, pair)
        text = "measured apart, not interleaved, so the intervals allow for drift"
        found.add_note("measured_apart", text)
        if found.verdict == INCONCLUSIVE and found.gates:
            found.add_note("advice", "a campaign with both builds would settle it")


def qualify_runs(found: Comparison, pair: Pair) -> None:
    if pair.terms.is_identity:
        found.add_note("remark", "unchanged by identity: both builds have one and the same run")
        return
    old, new = pair.baseline, pair.candidate
    if not pair.label.get("record_id") and (differences := machine_differences(old, new)):
        found.add_note("warning", f"measured apart on different machines: {differences}")
    for part, first, second in (("GPU", old.gpu, new.gpu), ("CPU", old.cpu, new.cpu)):
        if first and second and first != second:
            text = f"the sides ran on different {part} models ({first}, {second})"
            found.add_note("warning", text)
    if found.role == "wall" and (old.is_out_of_sight or new.is_out_of_sight):
        text = "CPU time and memory leave out the ranks that the launcher starts out of sight"
        found.add_note("remark", text)
    if (shift := pair.terms.core_shift) >= _NOTABLE_SHIFT:
        text = (
            f"{shift:.0%} of the time moved to another kind of core, which differs in speed: "
            "pin the program to one kind with taskset"
        )
        found.add_note("warning", text)
    first, second = (stored_declarations(s.declared).find(found.name).method for s in (old, new))
    if first != second:
        build = found.baseline_build if first else found.candidate_build
        text = f"the sides are not measured alike: {build}'s {found.title} is {first or second}"
        found.add_note("warning", text)
    for text in dict.fromkeys(old.warnings + new.warnings):
        found.add_note("remark", text)


def _allow_for_load(found: Comparison, estimate: Estimate, metric: Metric, pair: Pair) -> None:
    """Waiting for a CPU can multiply wall time, so on a busy machine CPU time has to agree."""
    cpu, walls = pair.typical_sum("user", "system"), (estimate.baseline, estimate.candidate)
    faster = walls.index(min(walls))
    is_busy = (pair.candidate, pair.baseline)[faster].other_load > BUSY_SHARE
    is_cpu_bound = cpu and all(cpu) and cpu[faster] >= _CPU_BOUND_SHARE * walls[faster]
    if is_busy and cpu and is_cpu_bound and estimate.high:
        factor, _ = metric.noise.repeated
        estimate.low = min(estimate.low or 0, cpu[1] / cpu[0] / factor)
        estimate.high = max(estimate.high, cpu[1] / cpu[0] * factor)
        conclude(found, estimate, metric)


def _advice(needed: int | None, rounds: int, stopping: str | None) -> str:
    if needed is None:
        return "the change is too near the threshold to settle: choose another `threshold`"
    remedy = "raise `budget`" if stopping == "budget" else f"set `repeats: {needed}`"
    return f"about {needed:,} rounds would settle it, not {rounds:,}: {remedy}"
