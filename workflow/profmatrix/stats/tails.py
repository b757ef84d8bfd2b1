"""Rare, very slow executions. The centre of the rounds is blind to them, and their mean is not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from profmatrix.stats.ranks import normal_quantile
from profmatrix.stats.verdict import REGRESSED, Estimate

_SHARE_OF_ALPHA = 1 / 3
# A sum with random signs has at most this many times the tail of a normal one (Bentkus and
# Dzindzalieva, 2015). The order within a round is random, so the bound needs no shape of noise.
_SIGNS_OVER_NORMAL = 3.18
_GROSS = 1.25  # a mean this much worse is not waved through, if outliers are not rarer than:
RAREST_OUTLIER = 40  # one in so many rounds
_ONE_SIDED_CHANCE = 1 / 16


@dataclass(frozen=True)
class Tail:
    """The candidate has more outliers than the baseline, and a mean worse than the threshold."""

    outliers: int
    baselines_outliers: int
    worst: float  # over the candidate's median
    mean: Estimate
    is_suspect: bool  # hardly a hiccup of the machine
    is_proven: bool

    def applied_to(self, centre: Estimate) -> Estimate:
        """A suspect tail stretches the interval to the mean, so that the verdict stays open."""
        if self.is_proven:
            return self.mean
        if not self.is_suspect or centre.low is None or centre.high is None:
            return centre
        ratio = self.mean.ratio or 1
        return replace(centre, low=min(centre.low, ratio), high=max(centre.high, ratio))


def worse_tail(
    baseline: Sequence[float],
    candidate: Sequence[float],
    threshold: float,
    alpha: float,
    allowance: tuple[float, float],
    higher_is_better: bool = False,
) -> Tail | None:
    """An outlier is past its side's median by `allowance`: a factor and an amount."""
    if min(baseline) <= 0 or min(candidate) <= 0:
        return None
    factor, slack = allowance
    if higher_is_better:  # the mean of rates is harmonic
        baseline, candidate, slack = [1 / x for x in baseline], [1 / x for x in candidate], 0
    if max(candidate) <= min(candidate) * factor + slack:
        return None
    old, new = (_count_over(side, median(side) * factor + slack) for side in (baseline, candidate))
    if new <= old:
        return None
    mean = mean_estimate(baseline, candidate, alpha * _SHARE_OF_ALPHA)
    is_gross = mean.candidate > _GROSS * mean.baseline
    is_common = new > 2 * old and (new - old) * RAREST_OUTLIER >= len(candidate)
    chance = sum(math.comb(old + new, count) for count in range(old + 1)) / 2 ** (old + new)
    mean = _inverse(mean) if higher_is_better else mean
    if (
        replace(mean, low=mean.ratio, high=mean.ratio).verdict(threshold, higher_is_better)
        != REGRESSED
    ):
        return None
    is_proven = mean.verdict(threshold, higher_is_better) == REGRESSED
    is_suspect = is_proven or (is_gross and is_common) or chance <= _ONE_SIDED_CHANCE
    return Tail(new, old, max(candidate) / median(candidate), mean, is_suspect, is_proven)


def mean_estimate(baseline: Sequence[float], candidate: Sequence[float], alpha: float) -> Estimate:
    """The interval holds each ratio r at which the signs of candidate - r baseline look random."""
    reach = normal_quantile(alpha / _SIGNS_OVER_NORMAL) ** 2

    def term(first: Sequence[float], second: Sequence[float]) -> float:
        products = math.fsum(a * b for a, b in zip(first, second, strict=True))
        return math.fsum(first) * math.fsum(second) - reach * products

    a, b, c = term(baseline, baseline), term(baseline, candidate), term(candidate, candidate)
    before, after = (math.fsum(side) / len(side) for side in (baseline, candidate))
    if a <= 0:
        return Estimate(before, after, after / before, 0, math.inf)
    root = math.sqrt(max(b * b - a * c, 0))
    return Estimate(before, after, after / before, max((b - root) / a, 0), (b + root) / a)


def _count_over(values: Sequence[float], limit: float) -> int:
    return sum(value > limit for value in values)


def _inverse(of: Estimate) -> Estimate:
    before, after, ratio, low, high = (
        1 / x if x else math.inf for x in (of.baseline, of.candidate, of.ratio, of.high, of.low)
    )
    return Estimate(before, after, ratio, low, high)
