"""When to stop measuring, without letting repeated looks raise the rate of false alarms.

A pair's `alpha` is spent once. Half is shared out over looks at fixed, ever rarer round counts,
and half is kept for the moment when the budget ends. So all of the intervals hold together, and
it does not matter which of them stopped the rounds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.stats.paired import paired_estimate
from profmatrix.stats.verdict import CAMPAIGN_ALPHA, INCONCLUSIVE, floored

# 10, 14, 20, 28, 40, ... rounds, and each look's share of alpha. The shares add up to a half.
_LOOKS = {round(10 * math.sqrt(2) ** k): 2 / ((k + 4) * (k + 5)) for k in range(60)}
_SHARE_AT_BUDGET = 0.5


def alpha_for(pairs: int) -> float:
    """One pair's share of its campaign's chance of a false alarm (Bonferroni)."""
    return CAMPAIGN_ALPHA / max(pairs, 1)


def can_alarm(values: Sequence[float], threshold: float, floor: float) -> bool:
    """Whether a figure could be called changed, however its values were dealt to the sides."""
    low, high = min(values), max(values)
    return high > low and (low <= 0 or high / low - 1 > floored(threshold, floor, high))


def divisors_of_alpha(alarming: Sequence[bool]) -> list[int]:
    """What each of a pair's figures divides its alpha by, given which of them `can_alarm`.

    The others spend nothing (Tarone's rule). The first is the main figure, and keeps half.
    """
    count = sum(alarming)
    others = 2 * (count - 1) if count > 1 and alarming[0] else count
    return [(others if n else min(count, 2)) if can else 1 for n, can in enumerate(alarming)]


def is_look(rounds: int) -> bool:
    return rounds in _LOOKS


def is_settled(
    baseline: Sequence[float],
    candidate: Sequence[float],
    threshold: float,
    alpha: float,
    floor: float = 0,
) -> bool:
    """Whether the rounds so far give a verdict. It may be asked after every round."""
    if not is_look(len(baseline)):
        return False
    estimate = paired_estimate(baseline, candidate, alpha * _LOOKS[len(baseline)])
    return estimate.verdict(floored(threshold, floor, estimate.baseline)) != INCONCLUSIVE


def alpha_at_stop(alpha: float, rounds: int, stopping: str | None) -> float:
    """What the final interval may use, given why the rounds ended: fixed, settled or budget."""
    if stopping in (None, "fixed"):
        return alpha
    if stopping == "settled" and rounds in _LOOKS:
        return alpha * _LOOKS[rounds]
    return alpha * _SHARE_AT_BUDGET
