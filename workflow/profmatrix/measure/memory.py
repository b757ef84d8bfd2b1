"""The peak memory of a program's processes together.

Sampling it would disturb a timed round, so the warm-up gives the figure. One execution cannot
carry a verdict: where it suggests a change, more untimed ones follow.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

from profmatrix.measure.recording import Recording
from profmatrix.profilers.time import PEAK_TOTAL

_LONE_ROUNDS = 3
_MOST_FIGURES = 8  # that divide a pair's alpha, as a rule


def confirm_total_memory(sides: Sequence[Recording], alpha: float | None, stopping: str) -> None:
    """After the timed rounds, which had this `alpha` and ended by `stopping`."""
    for side in sides:
        del side.total_bytes[:-1]
    if not all(side.run.status == "ok" and side.total_bytes for side in sides):
        return
    totals, noise = [side.total_bytes[-1] for side in sides], PEAK_TOTAL.noise
    beyond_largest = max(s.total_bytes[0] - s.executor.ending.max_rss_bytes for s in sides)
    slack = max(noise.floor / 2, min(totals) * (noise.single[0] - 1))
    if beyond_largest <= noise.floor / 4 or (len(sides) > 1 and max(totals) - min(totals) <= slack):
        return
    from profmatrix.stats.paired import fewest_rounds
    from profmatrix.stats.stopping import alpha_at_stop, alpha_for

    rounds = sides[0].rounds
    left = alpha_at_stop(alpha or alpha_for(1), rounds, stopping)
    wanted = fewest_rounds(left / _MOST_FIGURES) if len(sides) > 1 else _LONE_ROUNDS
    for side in sides:
        side.total_bytes.clear()
    for _ in range(min(rounds, wanted)):
        if not all(side.take_census() for side in random.sample(sides, len(sides))):
            return
