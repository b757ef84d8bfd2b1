"""The points of a sweep on one scale: which is best, and which cannot be told from it.

Points that took turns are a heat. Heats that share a point are linked through it; between
those that share none, the machine may have drifted by any amount.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from profmatrix.stats import drift
from profmatrix.stats.linking import linked_heats
from profmatrix.stats.student import t_quantile
from profmatrix.stats.verdict import CAMPAIGN_ALPHA, Estimate, ratio_of

_LARGEST_LOG = 700  # of a float


class Stint(NamedTuple):
    """A point's rounds in one heat, and their places among the heat's executions."""

    point: Hashable
    heat: Hashable
    turns: Sequence[int]
    values: Sequence[float]


@dataclass(slots=True)
class Level:
    """On the scale of its `Levels`, where less is better."""

    centre: float
    variance: float  # NaN where it is not known
    freedom: float
    rounds: int
    constant: float | None  # its value, if all rounds gave the same
    group: int = 0  # of linked heats
    link: float = 0  # the variance of the links that lead to its heat
    heats: set[Hashable] = field(default_factory=set)


class Levels:
    def __init__(self, stints: Sequence[Stint], more_is_better: bool = False) -> None:
        self.more_is_better = more_is_better
        self._sign = -1 if more_is_better else 1
        self._is_log = all(min(stint.values) > 0 for stint in stints)
        self.of = _linked(self._fitted(stints)) if stints else {}
        self.ranked = sorted(self.of, key=lambda point: self.of[point].centre)  # the best first

    def rank_only(self, points: Container[Hashable]) -> None:
        self.ranked = [point for point in self.ranked if point in points]

    def value(self, point: Hashable) -> float:
        level = self.of[point]
        return self._unscaled(level.centre) if level.constant is None else level.constant

    def interval(self, point: Hashable) -> tuple[float, float] | None:
        level = self.of[point]
        if math.isnan(level.variance):
            return None
        if level.constant is not None:
            return level.constant, level.constant
        reach = _reach(level.variance + level.link, level.freedom, CAMPAIGN_ALPHA)
        low, high = sorted(self._unscaled(level.centre + each) for each in (-reach, reach))
        return low, high

    def ratio(self, point: Hashable, other: Hashable, alpha: float = CAMPAIGN_ALPHA) -> Estimate:
        """Of `point` to `other`. It allows for no drift between heats that are not linked."""
        first, second = self.of[point], self.of[other]
        gap, variance = self._gap(first, second)
        gaps = [gap]
        if not math.isnan(variance):
            reach = _reach(variance, first.freedom + second.freedom, alpha)
            gaps += [gap - reach, gap + reach]
        base = self.value(other)
        changes = [self._sign * each for each in gaps]
        ratio, *bounds = (_exp(x) if self._is_log else ratio_of(base, x) for x in changes)
        return Estimate(base, self.value(point), ratio, *sorted(bounds))

    def against_best(self, point: Hashable) -> Estimate:
        """Any point may be the luckiest, so the interval allows for their number."""
        return self.ratio(point, self.ranked[0], CAMPAIGN_ALPHA / max(len(self.ranked) - 1, 1))

    def distance(self, point: Hashable) -> float:
        """How far it is behind the best, in standard errors."""
        gap, variance = self._gap(self.of[point], self.of[self.ranked[0]])
        return gap / math.sqrt(variance) if variance > 0 else gap and math.inf

    def _gap(self, first: Level, second: Level) -> tuple[float, float]:
        links = first.link + second.link if first.heats.isdisjoint(second.heats) else 0
        return first.centre - second.centre, first.variance + second.variance + links

    def _unscaled(self, centre: float) -> float:
        return _exp(self._sign * centre) if self._is_log else self._sign * centre

    def _fitted(self, stints: Sequence[Stint]) -> dict[Hashable, dict[Hashable, Level]]:
        """By heat, then by point."""
        units: dict[tuple[Hashable, Hashable], int] = {}
        heats: dict[Hashable, int] = {}
        sizes = [len(stint.values) for stint in stints]
        unit = np.repeat([units.setdefault((s.heat, s.point), len(units)) for s in stints], sizes)
        heat = np.repeat([heats.setdefault(s.heat, len(heats)) for s in stints], sizes)
        values = np.array([value for stint in stints for value in stint.values], dtype=float)
        scaled = self._sign * (np.log(values) if self._is_log else values)
        turns = np.array([turn for stint in stints for turn in stint.turns], dtype=np.intp)
        order = np.lexsort((turns, heat))
        fit = drift.fit(scaled[order], unit[order], heat[order], turns[order])

        # Where no value ever moves, there is nothing to fit, and nothing may be rounded.
        sample = np.zeros(len(units), dtype=np.intp)
        sample[unit] = np.arange(len(unit))
        is_exact = np.bincount(heat, values != values[sample][unit]) == 0
        found: dict[Hashable, dict[Hashable, Level]] = defaultdict(dict)
        rows = zip(
            units, sample, *(each.tolist() for each in (*fit, np.bincount(unit))), strict=True
        )
        for (name, point), at, centre, variance, freedom, rounds in rows:
            level = found[name][point] = Level(centre, variance, freedom, rounds, None)
            level.heats.add(name)
            if is_exact[heats[name]]:
                level.centre, level.constant = float(scaled[at]), float(values[at])
                level.variance *= 0
        return found


def _linked(heats: dict[Hashable, dict[Hashable, Level]]) -> dict[Hashable, Level]:
    known: dict[Hashable, Level] = {}
    for group, heat in linked_heats({heat: list(levels) for heat, levels in heats.items()}):
        shared = [(known[point], new) for point, new in heats[heat].items() if point in known]
        offset = link = 0.0
        if shared:
            offset, link = _pooled(
                [(a.centre - b.centre, a.variance + b.variance) for a, b in shared]
            )
            link += min(old.link for old, _ in shared)
        for point, new in heats[heat].items():
            new.centre, new.group, new.link = new.centre + offset, group, link
            new.constant = None if offset else new.constant
            if (old := known.setdefault(point, new)) is new:
                continue
            old.rounds += new.rounds
            old.heats |= new.heats
            if len(shared) > 1:  # a single shared point only says how the machine has moved
                both = [(each.centre, each.variance) for each in (old, new)]
                old.centre, old.variance = _pooled(both)
                old.constant = old.constant if old.constant == new.constant else None
    return known


def _pooled(estimates: list[tuple[float, float]]) -> tuple[float, float]:
    """The mean of values with variances, each by its precision, and its own variance."""
    if not all(variance > 0 for _, variance in estimates):
        values, variances = zip(*estimates, strict=True)
        return sum(values) / len(values), sum(variances) / len(values) ** 2
    precision = sum(1 / variance for _, variance in estimates)
    return sum(value / variance for value, variance in estimates) / precision, 1 / precision


def _reach(variance: float, freedom: float, alpha: float) -> float:
    return t_quantile(alpha, min(max(int(freedom), 1), 60)) * math.sqrt(variance)


def _exp(power: float) -> float:
    return math.exp(min(power, _LARGEST_LOG))
