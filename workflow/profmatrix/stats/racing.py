"""Which points of a heat get another round."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from profmatrix.stats.levels import Levels
from profmatrix.stats.verdict import INCONCLUSIVE, REGRESSED, floored

_ROUNDS_PER_POINT = 4  # on average; with its warm-up, half of what ten runs of each would take
_LEAST_ALLOWANCE = 80
_OPENING_EXECUTIONS = 30
_PASSES_KEPT_IN_HAND = 5
_BUSY_SHARE = 0.4  # of its time on a CPU; a program with less mainly waits
_MOST_HELD_UP, _CHANCES = 3, 8


class Figure(NamedTuple):
    """A metric by which a point may be the best."""

    levels: Levels
    threshold: float
    floor: float


class Timing(NamedTuple):
    """A point's least times so far."""

    wall: float
    cpu: float
    rounds: int


def allowance(points: int) -> int:
    """The most timed executions of a heat."""
    return max(_ROUNDS_PER_POINT * points, _LEAST_ALLOWANCE)


def opening_rounds(points: int) -> int:
    """What every point gets. A small sweep is a curve, whose slow end matters too."""
    return min(max(_OPENING_EXECUTIONS // points, 2), 5)


def next_pass(
    figures: Sequence[Figure], new: Collection[Hashable], left: int, final_rounds: int
) -> list[Hashable]:
    """The best by each figure, and the nearest of its rivals; nothing once the race is decided.

    Only the `new` points need deciding. The best gets `final_rounds`, beside the next best.
    """
    size = max(left // _PASSES_KEPT_IN_HAND // max(len(figures), 1), 3)
    chosen: dict[Hashable, None] = {}
    for figure in figures:
        levels = figure.levels
        best, *others = levels.ranked
        rivals = sorted((point for point in others if _is_open(figure, point)), key=levels.distance)
        if best in new and not rivals and levels.of[best].rounds < final_rounds:
            rivals = others[:1]
        if rivals and any(point in new for point in (best, *rivals)):
            chosen |= dict.fromkeys([best, *rivals][:size])
    return list(chosen)[:left] if left > 1 else []


def held_up(best: Hashable, timings: Mapping[Hashable, Timing]) -> list[Hashable]:
    """Points that need less CPU time than the best, and may only have lost to other work."""
    leader = timings[best]
    if leader.cpu < _BUSY_SHARE * leader.wall:
        return []
    thrifty = sorted(timings, key=lambda point: timings[point].cpu)[:_MOST_HELD_UP]
    return [p for p in thrifty if timings[p].cpu < leader.cpu and timings[p].rounds < _CHANCES]


def _is_open(figure: Figure, point: Hashable) -> bool:
    """It is neither beaten, nor so near that the choice does not matter."""
    estimate, is_rate = figure.levels.against_best(point), figure.levels.more_is_better
    threshold = floored(figure.threshold, figure.floor, estimate.baseline)
    is_beaten = estimate.verdict(0, is_rate) == REGRESSED
    return not is_beaten and estimate.verdict(threshold, is_rate) == INCONCLUSIVE
