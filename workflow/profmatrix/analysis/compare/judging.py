"""The one judge: from a figure, whatever it measures, to a comparison."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.stats.apart import Mean, apart_estimate, means_estimate, sampling_slack
from profmatrix.stats.paired import fewest_rounds, paired_estimate
from profmatrix.stats.tails import worse_tail
from profmatrix.stats.verdict import (
    ADDED,
    CAMPAIGN_ALPHA,
    INCONCLUSIVE,
    REGRESSED,
    REMOVED,
    Estimate,
    exact_estimate,
    floored,
)
from profmatrix.store.database import Row
from profmatrix.store.gates import Thresholds, threshold_of
from profmatrix.store.metrics import Metric

_MOST_CORE_SLOWDOWN = 3  # that is put down to a hybrid CPU's other kind of core
_FLOOR_UNITS = {"ns": (1e6, " ms"), "bytes": (1 << 20, " MiB")}
_FEWEST_REPEATS = 3  # below this, a side measured apart counts as a single value


@dataclass(slots=True)
class Series:
    """One side of a figure, with a value for each round; none if it ran but was not measured."""

    unit: str | None
    values: Sequence[float]
    rounds: Sequence[int] = (0,)
    exact: bool = False
    samples: int | None = None  # behind a sampled cost
    mean: Mean | None = None  # where the one value is a mean over calls


class Figure(NamedTuple):
    """A side is None where the thing named is not there."""

    scope: str
    name: str
    metric: Metric
    before: Series | None
    after: Series | None
    among: float = 1  # what the pair's alpha is divided by


@dataclass(frozen=True)
class Terms:
    """What holds for all figures of two runs."""

    threshold: float
    label: Row = field(default_factory=dict)  # the columns of `pairs`
    alpha: float = CAMPAIGN_ALPHA
    interval_alpha: float = CAMPAIGN_ALPHA  # what the stopping rule's looks have left of it
    interleaved_rounds: int | None = None
    is_identity: bool = False
    gate: Thresholds = field(default_factory=dict)
    core_shift: float = 0  # the share of time that moved to another kind of core

    def threshold_of(self, metric: Metric) -> float:
        return threshold_of(metric, self.gate, self.threshold)


def unjudged(label: Row, scope: str, name: str, metric: Metric) -> Comparison:
    found = Comparison(**label, scope=scope, name=name, metric=metric.name, unit=metric.unit)
    found.gates, found.title, found.role = metric.gates, metric.title or metric.name, metric.role
    return found


def judge(figure: Figure, terms: Terms) -> Comparison:
    scope, name, metric, before, after, among = figure
    found, noise = unjudged(terms.label, scope, name, metric), metric.noise
    if not (before and after and before.values and after.values):
        return _one_sided(found, before, after, terms.alpha / among)
    is_exact = noise.exact or (before.exact and after.exact)
    rounds, threshold = min(len(before.values), len(after.values)), terms.threshold_of(metric)
    # Tables other than measurements and kernel_rounds hold the last round alone.
    has_rounds = terms.interleaved_rounds == 1 or (
        terms.interleaved_rounds is not None and rounds > 1
    )
    if before.mean and after.mean:
        rounds = min(before.mean.calls, after.mean.calls)
        estimate = means_estimate(before.mean, after.mean, None if is_exact else noise.repeated[0])
    elif is_exact or terms.is_identity or _is_same_recording(before, after):
        estimate = exact_estimate(median(before.values), median(after.values))
    elif has_rounds and (shared := _shared_rounds(before, after))[0]:
        rounds, found.paired = len(shared[0]), True
        estimate = paired_estimate(*shared, alpha := terms.interval_alpha / among)
        if metric.gates and estimate.low is None:
            text = f"too few rounds for any verdict: {rounds}, and it takes {fewest_rounds(alpha)}"
            found.add_note("unjudged", text)
        elif metric.gates and metric.better:
            limit = floored(threshold, noise.floor, estimate.baseline)
            estimate = _with_tail(found, estimate, shared, metric, limit, alpha)
    else:
        factor, slack = noise.repeated if rounds >= _FEWEST_REPEATS else noise.single
        if metric.role != "work":
            factor *= 1 + terms.core_shift * (_MOST_CORE_SLOWDOWN - 1)
        slack += _chance([before, after], terms.alpha / among)
        estimate = apart_estimate(before.values, after.values, terms.alpha / among, factor, slack)

    found.rounds, found.threshold = rounds, threshold
    if is_exact:
        return conclude(found, estimate, metric)
    found.threshold = floored(threshold, noise.floor, estimate.baseline)
    least = noise.least
    if estimate.baseline == 0 and 0 < estimate.candidate <= noise.floor:
        least = math.inf
    conclude(found, estimate, metric, least)
    by_threshold = estimate.verdict(threshold, metric.better == "more")
    if metric.better and found.verdict != by_threshold:
        found.add_note("floor", _floor_note(metric, threshold, is_least=bool(least)))
    return found


def _floor_note(metric: Metric, threshold: float, is_least: bool) -> str:
    scale, unit = _FLOOR_UNITS.get(metric.unit or "", (1, ""))
    size = "this small" if is_least else f"of under {metric.noise.floor / scale:g}{unit}"
    return (
        f"a floor decided, not the threshold of {100 * threshold:.3g}%: "
        f"a change {size} in {metric.title or metric.name} is jitter"
    )


def conclude(found: Comparison, estimate: Estimate, metric: Metric, least: float = 0) -> Comparison:
    """A change under `least`, or of a metric with no better way, stays inconclusive."""
    found.baseline, found.candidate = estimate.baseline, estimate.candidate
    found.ratio = _finite(estimate.ratio)
    found.ci_low, found.ci_high = _finite(estimate.low), _finite(estimate.high)
    found.direction = estimate.direction(found.threshold or 0)
    found.verdict = estimate.verdict(found.threshold or 0, metric.better == "more")
    if found.direction and abs(found.change) < least:
        found.direction, found.verdict = None, INCONCLUSIVE
    elif found.direction and metric.better is None:
        found.verdict = INCONCLUSIVE
    return found


def _with_tail(
    found: Comparison,
    centre: Estimate,
    sides: tuple[Sequence[float], Sequence[float]],
    metric: Metric,
    threshold: float,
    alpha: float,
) -> Estimate:
    is_rate = metric.better == "more"
    if centre.verdict(threshold, is_rate) == REGRESSED:
        return centre
    tail = worse_tail(*sides, threshold, alpha, metric.noise.single, is_rate)
    if tail is None:
        return centre
    found.add_note(
        "warning" if tail.is_suspect else "remark",
        f"{found.title}: {tail.outliers:,} of the candidate's {len(sides[0]):,} executions were "
        f"outliers, up to {tail.worst:.3g}× worse, against {tail.baselines_outliers:,} of the "
        f"baseline's, so the mean is {tail.mean.ratio:.2f}× and the typical round "
        f"{centre.ratio:.2f}×" + (": the row shows the means" if tail.is_proven else ""),
    )
    if tail.is_suspect and not tail.is_proven:
        text = "a dozen outliers would show whether they are chance: raise `budget` or `repeats`"
        found.add_note("advice", text)
    return tail.applied_to(centre)


def _shared_rounds(before: Series, after: Series) -> tuple[Sequence[float], Sequence[float]]:
    """The two sides' values in the rounds that both have."""
    if before.rounds == after.rounds:
        return before.values, after.values
    first, second = (dict(zip(s.rounds, s.values, strict=True)) for s in (before, after))
    shared = [number for number in first if number in second]
    return [first[number] for number in shared], [second[number] for number in shared]


def _one_sided(
    found: Comparison, before: Series | None, after: Series | None, alpha: float
) -> Comparison:
    found.verdict = INCONCLUSIVE if before and after else REMOVED if before else ADDED
    for role, side in (("baseline", before), ("candidate", after)):
        if side and side.values:
            setattr(found, role, value := median(side.values))
            found.rounds = None if side.mean else len(side.values)
            # A function with a handful of samples may well have run on the other side too.
            if side.samples is not None and value <= _chance([side], alpha):
                found.verdict = INCONCLUSIVE
    return found


def _chance(sides: Sequence[Series], alpha: float) -> float:
    total = sum(side.values[0] for side in sides)
    return sampling_slack(total, sum(side.samples or 0 for side in sides), alpha)


def _is_same_recording(before: Series, after: Series) -> bool:
    """Times agree to the nanosecond only where one file was imported twice."""
    return (
        before.unit == "ns"
        and before.samples is None
        and before.values == after.values
        and any(value % 1_000_000 for value in before.values)
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
