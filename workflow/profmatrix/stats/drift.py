"""Each point's typical value, from executions that took turns on a machine whose speed moves.

An execution is its point's level, plus the machine's state, plus a little noise; now and then
other work adds far more. The executions just before and after it tell the state, and how likely
it was to be disturbed. So drift is taken out, and a level is the mean of the undisturbed rounds.
A point that has too few of those for chance varies of itself, and gets its median.

Two rounds say little of a point's spread, so that is pooled over its heat. This is a fitted model,
and its intervals have no exact confidence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_REACH = 6  # executions on either side that speak for a moment
_SMOOTHINGS, _REFINEMENTS = 30, 4
_CLEARLY_LESS = 0.7
_MANY_POINTS, _FEW_ROUNDS = 20, 6
_CALM_WIDTH = 4  # standard deviations above a point's lowest round
_CHANCE = 2.5  # standard deviations of a count
_AGREEMENT = 0.1  # the chance that two disturbed rounds agree
_SAFETY = 1.5  # the state is fitted to the same rounds, which hides a part of their variance
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal
_LEAST_SPREAD = 1e-12


class Fit(NamedTuple):
    """By unit: one point within one heat."""

    centre: Floats
    variance: Floats  # of the centre; NaN where nothing was repeated
    freedom: Floats


class _Reading(NamedTuple):
    """By execution."""

    level: Floats  # its value without the machine's state
    is_calm: Flags  # it agrees with its unit's lowest level
    chance: Floats  # that an execution at that moment is calm
    spread: Floats  # of calm executions, by unit


def fit(values: Floats, units: Indices, heats: Indices, turns: Indices) -> Fit:
    """By execution, sorted by heat and then by turn. Units and heats are numbered without gaps.

    Whatever disturbs an execution raises its value.
    """
    rounds = _Executions(values, units, heats)
    # Neighbours follow a machine that moves smoothly, however far, but other work misleads them.
    state = rounds.smooth_state(turns)
    is_moving = rounds.step_spread(values - state) < _CLEARLY_LESS * rounds.spread(values)
    return rounds.fitted(rounds.reading(state * is_moving[units]))


class _Executions:
    def __init__(self, values: Floats, units: Indices, heats: Indices) -> None:
        self._values, self._units, self._heats = values, units, heats
        self._counts = np.bincount(units)
        self._heat_of = np.zeros(len(self._counts), dtype=np.intp)
        self._heat_of[units] = heats
        self._has_company = np.bincount(self._heat_of)[self._heat_of] > 1
        self._around = _neighbours(heats)
        order = np.argsort(units, kind="stable")
        is_later = units[order[1:]] == units[order[:-1]]
        self._later, self._earlier = order[1:][is_later], order[:-1][is_later]

    def _sums(self, values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(self._units, values), dtype=float)

    def _heats_sums(self, by_unit: Floats) -> Floats:
        return np.asarray(np.bincount(self._heat_of, by_unit)[self._heat_of], dtype=float)

    def _lowest(self, level: Floats) -> Floats:
        found = np.full(len(self._counts), np.inf)
        np.minimum.at(found, self._units, level)
        return found

    def smooth_state(self, turns: Indices) -> Floats:
        """A line through what the neighbours' own means leave over."""
        away = turns[self._around] - turns[:, None]
        middle = away.mean(axis=1, keepdims=True)
        squares = np.maximum(((away - middle) ** 2).sum(axis=1, keepdims=True), 2 * _REACH)
        weights = 1 / (2 * _REACH) - middle * (away - middle) / squares
        weights *= self._has_company[self._units, None]
        state = np.zeros(len(turns))
        for _ in range(_SMOOTHINGS if self._has_company.any() else 0):
            means = self._sums(self._values - state) / self._counts
            state = ((self._values - means[self._units])[self._around] * weights).sum(axis=1)
        return state

    def step_spread(self, level: Floats) -> Floats:
        """By unit, the deviation of its heat's calm rounds, from the small steps between rounds."""
        steps = np.full(len(level), np.nan)
        steps[self._later] = np.abs(level[self._later] - level[self._earlier])
        return np.asarray(_deviations(steps, self._heats, 0.25)[self._heat_of])

    def spread(self, level: Floats) -> Floats:
        """Under load most steps have a disturbed end; the lowest two of many points tell more."""
        ordered = level[np.lexsort((level, self._units))]
        first, has_two = np.cumsum(self._counts) - self._counts, self._counts > 1
        gaps = np.where(has_two, ordered[first + has_two] - ordered[first], np.nan)
        of_lowest = 2 * _deviations(gaps, self._heat_of, 0.1)
        points = np.bincount(self._heat_of)
        is_race = (points >= _MANY_POINTS) & (np.bincount(self._heats) <= _FEW_ROUNDS * points)
        spread = np.fmin(
            self.step_spread(level), np.where(is_race, of_lowest, np.nan)[self._heat_of]
        )
        return np.asarray(np.fmax(spread, _LEAST_SPREAD))

    def reading(self, state: Floats) -> _Reading:
        """`state` is a first guess, which the calm executions refine."""
        units, around = self._units, self._around
        spread = self.spread(self._values - state)
        for _ in range(_REFINEMENTS if self._has_company.any() else 1):
            level = self._values - state
            is_calm = level <= (self._lowest(level) + _CALM_WIDTH * spread)[units]
            calm = self._sums(is_calm)
            errors = level - (self._sums(level * is_calm) / calm)[units]
            # A point's lowest round proves nothing until another one agrees with it.
            is_sure = is_calm & (calm[units] > 1)
            sure = is_sure[around].sum(axis=1)
            moved = (errors * is_sure)[around].sum(axis=1) / (sure + 1)
            state = state + moved * self._has_company[units]
        chance = (sure + 0.5) / (sure + (~is_calm)[around].sum(axis=1) + 1)
        return _Reading(level, is_calm, chance, spread)

    def fitted(self, reading: _Reading) -> Fit:
        (level, is_calm, chance, spread), counts = reading, self._counts
        calm = self._sums(is_calm)
        centre = self._sums(level * is_calm) / calm
        squares = (level - centre[self._units]) ** 2
        pooled = self._heats_sums(self._sums(squares * is_calm))
        pooled /= np.maximum(self._heats_sums(calm - 1), 1)
        noise = _SAFETY * np.maximum(pooled, spread**2)

        # Even a point's lowest rounds may all have been disturbed, by as much as others were.
        harm = self._heats_sums(self._sums(squares * ~is_calm))
        harm /= np.maximum(self._heats_sums(counts - calm), 1)
        odds = self._sums(np.log(_AGREEMENT * (1 - chance) / chance) * is_calm) - np.log(_AGREEMENT)
        variance = noise / calm + harm * np.exp(-np.logaddexp(0, -odds))

        missing = self._sums(chance) - calm
        least = np.maximum(_CHANCE * np.sqrt(self._sums(chance * (1 - chance))) + 0.5, calm)
        varies = (missing > least) | ~self._has_company
        median, of_median = self._medians(level)
        usual = _quantiles(np.where(is_calm, self._values - level, np.nan), self._heats, 0.5)
        spare = self._heats_sums((counts - 1).astype(float))
        variance = np.where(varies, np.maximum(of_median, noise / counts), variance)
        return Fit(
            np.where(varies, median, centre) + usual[self._heat_of],
            np.where(spare > 0, variance, np.nan),
            np.where(varies, counts - 1, spare / 2),
        )

    def _medians(self, level: Floats) -> tuple[Floats, Floats]:
        """With variances that leave room for the lowest round to be the true one."""
        median = _quantiles(level, self._units, 0.5)
        scatter = _quantiles((level - median[self._units]) ** 2, self._units, 0.5)
        reach = (median - self._lowest(level)) ** 2 / 4
        variance = np.maximum(scatter / _MEDIAN_OF_SQUARE * np.pi / 2, reach)
        return median, variance / np.maximum(self._counts - 1, 1)


def _neighbours(heats: Indices) -> Indices:
    """For each execution, the nearest others in its heat; in a short heat, some several times."""
    sizes = np.bincount(heats)
    first, size = (np.cumsum(sizes) - sizes)[heats, None], sizes[heats, None]
    place = np.arange(len(heats))[:, None] - first
    start = np.clip(place - _REACH, 0, np.maximum(size - 1 - 2 * _REACH, 0))
    others = (start + np.arange(2 * _REACH)) % np.maximum(size - 1, 1)
    return np.asarray(first + np.minimum(others + (others >= place), size - 1))


def _deviations(steps: Floats, groups: Indices, share: float) -> Floats:
    """By group, that of normal noise, if the smallest `share` of these steps is nothing else."""
    return np.asarray(_quantiles(steps, groups, share) / (share * np.sqrt(np.pi)))


def _quantiles(values: Floats, groups: Indices, share: float) -> Floats:
    """By group, of its values that are not NaN."""
    sizes = np.bincount(groups)
    starts, counts = np.cumsum(sizes) - sizes, np.bincount(groups, ~np.isnan(values))
    ordered, place = values[np.lexsort((values, groups))], share * np.maximum(counts - 1, 0)
    below, above = (ordered[starts + end(place).astype(np.intp)] for end in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (place % 1))
