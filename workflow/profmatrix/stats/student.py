"""Student's t, for the few intervals that rank tests cannot give."""

from __future__ import annotations

import math
from functools import lru_cache

from profmatrix.stats.ranks import normal_quantile

_LARGEST_SUMMED = 300  # degrees of freedom; past them, three terms in 1/n are good to nine digits


@lru_cache(maxsize=1024)
def t_quantile(alpha: float, freedom: int) -> float:
    """How many standard errors a two-sided interval reaches."""
    if freedom > _LARGEST_SUMMED:
        z = normal_quantile(alpha)
        third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384 / freedom
        return (
            z + ((z**3 + z) / 4 + ((5 * z**5 + 16 * z**3 + 3 * z) / 96 + third) / freedom) / freedom
        )
    low, high = 0.0, math.pi / 2
    for _ in range(52):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _within(angle, freedom) > alpha else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _within(angle: float, freedom: int) -> float:
    """The chance of |t| < √freedom tan(angle): the integral of a power of the cosine, by parts."""
    sine, cosine = math.sin(angle), math.cos(angle)
    is_odd = freedom % 2
    chance, term = (2 * angle / math.pi, 2 * sine * cosine / math.pi) if is_odd else (0, sine)
    for power in range(is_odd, freedom - 1, 2):
        chance += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return chance
