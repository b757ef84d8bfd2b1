"""The peak memory of a program's processes together.

Sampling it would disturb a timed round, so the warm-up gives the figure. One execution cannot
carry a verdict: where it suggests a change, more untimed ones follow.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

from profmatrix.measure.process import Ending
from profmatrix.measure.recording import Recording
from profmatrix.profilers.time import PEAK_TOTAL

_LONE_ROUNDS = 3
_MOST_FIGURES = 8  # that divide a pair's alpha, as a rule


def confirm_total_memory(sides: Sequence[Recording], alpha: float | None, stopping: str) -> None:
    """After the timed rounds, which had this `alpha` and ended by `stopping`."""
    if not all(side.run.status == "ok" and side.censuses for side in sides):
        return
    last, noise = [side.censuses[-1] for side in sides], PEAK_TOTAL.noise
    if all(each.together_bytes <= each.max_rss_bytes + noise.floor / 4 for each in last):
        for side in sides:  # one process holds it all, and the timed rounds know its peak better
            largest = (v for metric, v in side.figures.items() if metric.name == PEAK_TOTAL.extends)
            side.total_bytes = next(largest, ())
        return
    totals, count = list(map(_total, last)), 1
    slack = max(noise.floor / 2, min(totals) * (noise.single[0] - 1))
    is_lone = len(sides) == 1 and not sides[0].executor.task.races
    if is_lone or max(totals) - min(totals) > slack:
        count = _rounds_for(sides, alpha, stopping)
        for _ in range(count):
            if not all(side.take_census() for side in random.sample(sides, len(sides))):
                return
    for side in sides:
        side.total_bytes = list(map(_total, side.censuses[-count:]))


def _total(census: Ending) -> int:
    """Samples can miss a short peak, which the kernel knows of the largest process."""
    return max(census.together_bytes, census.max_rss_bytes)


def _rounds_for(sides: Sequence[Recording], alpha: float | None, stopping: str) -> int:
    from profmatrix.stats.paired import fewest_rounds
    from profmatrix.stats.stopping import alpha_at_stop, alpha_for

    timed = sides[0].rounds
    if len(sides) == 1:
        return min(timed, _LONE_ROUNDS)
    wanted = fewest_rounds(alpha_at_stop(alpha or alpha_for(1), timed, stopping) / _MOST_FIGURES)
    return wanted if stopping == "budget" else min(timed, wanted)
