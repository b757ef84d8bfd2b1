"""The ratio of two sides that were not interleaved.

Nothing in such data shows how far the machine drifted between them, so the interval is widened
by an allowance. It is a margin of caution, and has no exact confidence.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from profmatrix.stats.ranks import normal_quantile, shift_interval
from profmatrix.stats.student import t_quantile
from profmatrix.stats.verdict import Estimate, exact_estimate, ratio_of

_MEAN_ALPHA = 0.01


class Mean(NamedTuple):
    """Over the calls within one run."""

    value: float
    calls: int
    deviation: float | None


def apart_estimate(
    baseline: Sequence[float],
    candidate: Sequence[float],
    alpha: float,
    allowance: float,
    slack: float = 0,
) -> Estimate:
    """The ratio of medians. Drift may be a factor `allowance`, and `slack` in the values' unit."""
    before, after = median(baseline), median(candidate)
    if min(baseline) > 0 and min(candidate) > 0 and len(baseline) + len(candidate) > 2:
        first, second = (list(map(math.log, side)) for side in (baseline, candidate))
        bounds = list(map(math.exp, shift_interval(first, second, alpha)))
        # Other work only ever adds time, so the best rounds have to agree with the typical ones.
        bounds += [min(candidate) / min(baseline), after / before]
        least, most = before * min(bounds), before * max(bounds)
    else:
        least = before + min(candidate) - max(baseline)
        most = before + max(candidate) - min(baseline)
    low = ratio_of(before, min(least / allowance, least * allowance) - slack - before)
    high = ratio_of(before, max(most / allowance, most * allowance) + slack - before)
    if before >= 0 and after >= 0:
        low = max(low, 0)
    return Estimate(before, after, exact_estimate(before, after).ratio, low, high)


def means_estimate(before: Mean, after: Mean, allowance: float | None) -> Estimate:
    """The ratio of means, each given room for its error and for drift; None for exact ones."""
    old, new = before.value, after.value
    if math.isclose(old, new, rel_tol=1e-9):
        return Estimate(old, new, 1.0, 1.0, 1.0)
    ratio = new / old if old > 0 else None
    old_room, new_room = _room(before, allowance), _room(after, allowance)
    if old_room is None or new_room is None:
        return Estimate(old, new, ratio)
    low, high = (
        0.0 if top <= 0 else top / bottom if bottom > 0 else math.inf
        for top, bottom in ((new - new_room, old + old_room), (new + new_room, old - old_room))
    )
    return Estimate(old, new, ratio, low, high)


def _room(mean: Mean, allowance: float | None) -> float | None:
    """How far another run's mean may land; None where the calls cannot tell."""
    if mean.value < 0 or allowance is None:
        return None if mean.value < 0 else 0
    if mean.deviation is None:
        return None
    error = t_quantile(_MEAN_ALPHA, mean.calls - 1) * mean.deviation / math.sqrt(mean.calls)
    return error + (allowance - 1) * mean.value


def sampling_slack(total: float, samples: int, alpha: float) -> float:
    """The largest difference of two sampled costs that chance explains (Poisson counts).

    `total` and `samples` are summed over both.
    """
    if samples == 0:
        return 0
    return total / samples * (1 + normal_quantile(alpha) * math.sqrt(samples))
