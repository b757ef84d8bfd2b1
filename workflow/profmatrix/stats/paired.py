"""The ratio of two sides whose rounds were interleaved."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, median

from profmatrix.stats.ranks import (
    centre_interval,
    normal_quantile,
    separation_chance,
    signed_rank_depth,
)
from profmatrix.stats.student import t_quantile
from profmatrix.stats.verdict import Estimate, ratio_of

_LARGEST_LOG = 700  # of a float
_MOST_ROUNDS_ADVISED = 100_000
_OUTLIER_DEVIATIONS = 10  # median absolute deviations
_OUTLIER_FACTOR = 1.25


def paired_estimate(
    baseline: Sequence[float], candidate: Sequence[float], alpha: float
) -> Estimate:
    """The ratio within rounds, with an interval that misses it `alpha` of the time at most."""
    positive = min(baseline) > 0 and min(candidate) > 0
    # Zeros have no logarithm, so there the change is estimated as a difference.
    before, after = (
        list(map(math.log, side)) if positive else side for side in (baseline, candidate)
    )
    changes = list(map(operator.sub, after, before))
    centre, bounds = centre_interval(changes, alpha)
    if bounds is None and len(before) >= fewest_rounds(alpha):
        # Too few rounds for signed ranks, but enough that chance seldom separates the sides.
        # That counts on equal spreads, and Student's interval, which does not, on normal tails.
        # Flat noise makes Student's miss more often with each round, so it gets less of alpha.
        mean, count = fmean(changes), len(changes)
        error = math.dist(changes, [mean] * count) / math.sqrt(count * (count - 1))
        reach = t_quantile(alpha / 2 ** min(count - 3, 12), count - 1) * error
        bounds = (
            min(min(after) - max(before), mean - reach),
            max(max(after) - min(before), mean + reach),
        )
    typical = median(baseline)
    ends = centre, *(bounds or ())
    ratios = [math.exp(min(x, _LARGEST_LOG)) if positive else ratio_of(typical, x) for x in ends]
    if min(baseline) >= 0 and min(candidate) >= 0:
        ratios = [max(ratio, 0.0) for ratio in ratios]
    return Estimate(typical, median(candidate), *ratios)


@cache
def fewest_rounds(alpha: float) -> int:
    """Below this there is no interval, whatever the rounds show."""
    rounds = 2
    while separation_chance(rounds, rounds) > alpha:
        rounds += 1
    return rounds


@cache
def rounds_to_outvote_one(alpha: float) -> int:
    """From here on, one round cannot keep the interval from a verdict, whatever it shows."""
    rounds = fewest_rounds(alpha)
    while signed_rank_depth(rounds, alpha) <= rounds:
        rounds += 1
    return rounds


def rounds_to_settle(estimate: Estimate, rounds: int, threshold: float, alpha: float) -> int | None:
    """Roughly how many rounds would give a verdict if the ratio held; None for too many."""
    if estimate.ratio is None or estimate.low is None or estimate.high is None:
        return max(10, 2 * fewest_rounds(alpha))
    reach = (estimate.high - estimate.low) / 2
    room = abs(abs(estimate.ratio - 1) - threshold)
    if estimate.low <= 1 <= estimate.high:  # no change at all is still likely
        room = max(room, threshold)
    if not math.isfinite(reach + room) or room == 0:
        return None
    needed = rounds * max(1.5, (reach / room) ** 2)
    if needed > _MOST_ROUNDS_ADVISED:
        return None
    step = 10 ** math.floor(math.log10(needed))
    return int(math.ceil(needed / step) * step)


def count_outliers(values: Sequence[float]) -> int:
    """How many values are far above the rest, both for their spread and for their size."""
    typical = median(values)
    if max(values) <= typical * _OUTLIER_FACTOR:
        return 0
    deviation = median([abs(value - typical) for value in values])
    limit = max(typical + _OUTLIER_DEVIATIONS * deviation, typical * _OUTLIER_FACTOR)
    return sum(value > limit for value in values)


def smallest_change(estimate: Estimate, threshold: float, alpha: float) -> float | None:
    """The least slowdown that an interval as wide as this one finds nine times in ten."""
    if not estimate.low or not estimate.high:
        return None
    reach = math.log(estimate.high / estimate.low) / 2
    standard_error = reach / normal_quantile(alpha)
    return (1 + threshold) * math.exp(reach + NormalDist().inv_cdf(0.9) * standard_error) - 1


def round_spread(baseline: Sequence[float], candidate: Sequence[float]) -> float:
    """By how much the two sides of a typical round differ, as a fraction."""
    return median([max(a / b, b / a) for a, b in zip(baseline, candidate, strict=True)]) - 1
