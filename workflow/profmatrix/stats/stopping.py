"""When to stop measuring, without letting repeated looks raise the rate of false alarms.

A pair's `alpha` is spent once. Half is shared out over looks at fixed, ever rarer round counts,
and half is kept for the moment when the budget ends. So all of the intervals hold together, and
it does not matter which of them stopped the rounds.

Only a false `regressed` stops a merge, and that takes half of an interval's alpha, and a sixth more
for the tail. Later attempts at an open result get half of the pair's alpha between them. So
however often it is measured, the chance is at most (1/2 + 1/6) (1 + 1/2) of alpha: all of it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.stats.verdict import CAMPAIGN_ALPHA, floored

# 10, 14, 20, 28, 40, ... rounds, and each look's share of alpha. The shares add up to a half.
_LOOKS = {round(10 * math.sqrt(2) ** k): 2 / ((k + 4) * (k + 5)) for k in range(60)}
_SHARE_AT_BUDGET = 0.5


def alpha_for(pairs: int) -> float:
    """One pair's share of its campaign's chance of a false alarm (Bonferroni)."""
    return CAMPAIGN_ALPHA / max(pairs, 1)


def alpha_of_attempt(alpha: float, attempt: int) -> float:
    """All for the first, then 1/4, 1/12, 1/24 and so on."""
    return alpha if attempt == 1 else alpha / (2 * attempt * (attempt - 1))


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


def alpha_at_stop(alpha: float, rounds: int, stopping: str | None) -> float:
    """What the final interval may use, given why the rounds ended: fixed, settled or budget."""
    if stopping in (None, "fixed"):
        return alpha
    if stopping == "settled" and rounds in _LOOKS:
        return alpha * _LOOKS[rounds]
    return alpha * _SHARE_AT_BUDGET
