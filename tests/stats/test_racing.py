"""Levels and races, on made-up machines whose drift and load are known."""

import itertools
import random

import pytest

from profmatrix.stats import racing
from profmatrix.stats.levels import Levels, Stint


def steady(draw):
    return (draw.lognormvariate(0, 0.01) for _ in itertools.count())


def warming(draw):
    """Twice as fast after 200 executions."""
    return (noise * 2 ** (-turn / 200) for turn, noise in enumerate(steady(draw)))


def loaded(draw):
    """Half of the time, other work takes up to half of the CPU."""
    for is_busy in itertools.cycle(draw.sample([True, False], 2)):
        for noise in itertools.islice(steady(draw), draw.randint(10, 60)):
            yield noise * (draw.uniform(1.2, 2.2) if is_busy else 1)


class Race:
    def __init__(self, costs, machine, seed, heat=0):
        self.draw, self.costs = random.Random(seed), costs
        self.speeds = enumerate(machine(self.draw))
        self.stints = {point: Stint(point, heat, [], []) for point in costs}

    def rounds(self, count, points=None):
        points = list(points or self.costs)
        for _ in range(count):
            for point in self.draw.sample(points, len(points)):
                turn, factor = next(self.speeds)
                self.stints[point].turns.append(turn)
                self.stints[point].values.append(self.costs[point] * factor)
        return list(self.stints.values())

    def finish(self):
        stints = self.rounds(racing.opening_rounds(len(self.costs)))
        while True:
            levels, self.spent = Levels(stints), sum(len(each.values) for each in stints)
            left = racing.allowance(len(self.costs)) - self.spent
            chosen = racing.next_pass([racing.Figure(levels, 0.02, 0)], self.costs, left, 10)
            timings = {
                point: racing.Timing(min(stint.values), self.costs[point], len(stint.values))
                for point, stint in self.stints.items()
            }
            best = levels.ranked[0]
            if 0 < len(found := racing.held_up(best, timings)) < left - len(chosen):
                chosen = sorted({*chosen, *found, best})
            if not chosen:
                return levels
            self.rounds(1, chosen)


@pytest.mark.parametrize("machine", [warming, loaded])
def test_the_best_of_a_hundred_is_found_in_four_rounds_each(machine):
    costs = dict(enumerate([1, *(1.05 + n / 100 for n in range(99))]))
    races = [Race(costs, machine, seed) for seed in range(20)]

    found = [race.finish() for race in races]

    assert sum(levels.ranked[0] == 0 for levels in found) >= 19
    assert max(race.spent for race in races) <= 400
    assert sum(levels.of[99].rounds for levels in found) < 3 * len(found)


@pytest.mark.parametrize("machine", [steady, warming, loaded])
@pytest.mark.parametrize("count", [2, 8])
def test_equal_points_are_seldom_told_apart(machine, count):
    def is_told(seed):
        levels = Levels(Race(dict.fromkeys(range(count), 5), machine, seed).rounds(6))
        return any(levels.against_best(point).low > 1 for point in levels.ranked)

    assert sum(map(is_told, range(100))) <= 10


def test_intervals_hold_the_true_ratio_and_are_narrow():
    races = (Race({"a": 1, "b": 3, "c": 2}, warming, seed) for seed in range(100))

    ratios = [Levels(race.rounds(10)).ratio("b", "a") for race in races]

    assert sum(each.low <= 3 <= each.high for each in ratios) >= 90
    assert sum(each.high / each.low < 1.06 for each in ratios) >= 90


def test_a_point_that_is_fast_only_now_and_then_does_not_win():
    stints = Race({"even": 10, "lucky": 12, "slow": 20}, steady, 1).rounds(20)
    stints[1].values[::5] = [6.0] * 4

    assert Levels(stints).ranked == ["even", "lucky", "slow"]


def test_heats_are_linked_by_the_points_that_they_share():
    first = Race({"a": 10, "b": 11, "c": 30}, steady, 1).rounds(10)
    twice_as_fast = Race({"a": 5, "new": 6}, steady, 2, heat=1).rounds(10)
    apart = Race({"other": 1}, steady, 3, heat=2).rounds(10)

    levels = Levels([*first, *twice_as_fast, *apart])

    assert levels.ranked == ["other", "a", "b", "new", "c"]
    assert levels.value("new") == pytest.approx(12, rel=0.02)
    assert levels.of["new"].group == levels.of["c"].group != levels.of["other"].group


@pytest.mark.parametrize("values", [(0.1, 0.3), (-7, 0)])
def test_figures_that_never_move_are_exact_and_a_rate_is_better_when_more(values):
    stints = [Stint(n, 0, [n, 2 + n], [value] * 2) for n, value in enumerate(values)]

    levels = Levels(stints, more_is_better=True)

    assert levels.ranked == [1, 0]
    assert [levels.interval(n) for n in (0, 1)] == [(value, value) for value in values]
