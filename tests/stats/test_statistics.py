"""The estimates and the stopping rule, on seeded simulated rounds."""

import math
import random

import numpy as np
import pytest
from scipy import stats

from profmatrix.measure.rounds import run_rounds
from profmatrix.measure.task import Task
from profmatrix.stats import ranks
from profmatrix.stats.apart import apart_estimate
from profmatrix.stats.paired import fewest_rounds, paired_estimate, smallest_change
from profmatrix.stats.stopping import alpha_at_stop, alpha_for, alpha_of_attempt, is_look
from profmatrix.stats.student import t_quantile
from profmatrix.store.metrics import Metric

ALARMS = ("regressed", "improved")


def normal(rng, count):
    return rng.lognormal(0, 0.02, count)


def heavy_tails(rng, count):
    return 1 + 0.02 * rng.pareto(1.1, count)


def drift(rng, count):
    return np.exp(np.cumsum(rng.normal(0, 0.03, count))) * normal(rng, count)


def load_that_comes_and_goes(rng, count):
    busy = np.cumsum(rng.random(count) < 0.1) % 2
    return (1 + busy * rng.uniform(0.2, 1.2, count)) * normal(rng, count)


MACHINES = [normal, heavy_tails, drift, load_that_comes_and_goes]


def interleave(rng, machine, rounds, ratio=1.0):
    slots = machine(rng, 2 * rounds).reshape(rounds, 2)
    baseline, candidate = rng.permuted(slots, axis=1).T
    return baseline.tolist(), (candidate * ratio).tolist()


def until_settled(baseline, candidate, threshold, alpha):
    stopping, rounds = "budget", len(baseline)
    for count in range(1, len(baseline) + 1):
        sides, share = (baseline[:count], candidate[:count]), alpha_at_stop(alpha, count, "settled")
        if is_look(count) and paired_estimate(*sides, share).verdict(threshold) != "inconclusive":
            stopping, rounds = "settled", count
            break
    alpha = alpha_at_stop(alpha, rounds, stopping)
    return paired_estimate(baseline[:rounds], candidate[:rounds], alpha), stopping


@pytest.mark.parametrize(("size", "alpha"), [(6, 0.05), (10, 0.01), (25, 0.05), (50, 1e-4)])
def test_the_interval_is_where_scipys_signed_rank_test_does_not_reject(size, alpha):
    differences = np.random.default_rng(size).standard_t(3, size)
    _, (low, high) = ranks.centre_interval(differences.tolist(), alpha)

    def p_value(centre):
        return stats.wilcoxon(differences - centre, method="exact").pvalue

    assert p_value(low - 1e-9) <= alpha < p_value(low + 1e-9)
    assert p_value(high + 1e-9) <= alpha < p_value(high - 1e-9)


def test_the_shift_interval_is_where_scipys_mann_whitney_test_does_not_reject():
    before, after = np.random.default_rng(2).normal(size=(2, 40))
    low, high = ranks.shift_interval(before, after, 0.05)
    for bound in (low, high):
        assert stats.mannwhitneyu(after - bound, before).pvalue == pytest.approx(0.05, abs=0.003)


def test_large_samples_give_the_same_intervals_by_bisection(monkeypatch):
    before, after = np.random.default_rng(3).normal(size=(2, 150)).tolist()

    def both():
        centre, bounds = ranks.centre_interval(before, 0.01)
        return [centre, *bounds, *ranks.shift_interval(before, after, 0.01)]

    listed = both()
    monkeypatch.setattr(ranks, "_LARGEST_LISTED", 10)
    assert both() == pytest.approx(listed, abs=1e-12)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("rounds", [5, 10, 80])
def test_the_interval_covers_the_true_ratio(machine, rounds):
    rng = np.random.default_rng(rounds)
    estimates = [paired_estimate(*interleave(rng, machine, rounds, 1.1), 0.05) for _ in range(600)]
    covered = np.mean([each.low <= 1.1 <= each.high for each in estimates])
    assert 0.93 <= covered <= (1 if rounds == 5 else 0.98)


@pytest.mark.parametrize("shape", ["standard_normal", "laplace", "uniform"])
@pytest.mark.parametrize(("rounds", "alpha"), [(4, 0.05), (5, 0.05), (7, 0.005)])
@pytest.mark.parametrize("steadier", [0, 0.1])
def test_few_rounds_cover_the_ratio_where_one_side_spreads_more(shape, rounds, alpha, steadier):
    rng = np.random.default_rng(11)
    draws = getattr(rng, shape)(size=(3000, 2, rounds)) - 0.5 * (shape == "uniform")
    sides = np.exp(0.1 * draws * [[steadier], [1]]).tolist()
    estimates = [paired_estimate(*each, alpha) for each in sides]
    assert np.mean([not each.low <= 1 <= each.high for each in estimates]) <= alpha


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 300, 301, 10**6])
@pytest.mark.parametrize("alpha", [0.01, 1e-5])
def test_students_quantile_is_scipys(freedom, alpha):
    assert t_quantile(alpha, freedom) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=1e-7)


@pytest.mark.parametrize("machine", MACHINES)
def test_looking_after_every_round_keeps_the_false_alarm_rate(machine):
    """With a threshold of zero, nothing but the stopping rule guards against alarms."""
    rng = np.random.default_rng(4)
    outcomes = [until_settled(*interleave(rng, machine, 100), 0, 0.05) for _ in range(300)]
    assert sum(estimate.verdict(0) in ALARMS for estimate, _ in outcomes) <= 0.05 * 300


def test_all_later_attempts_together_get_half_of_alpha():
    assert 0.49 < sum(alpha_of_attempt(1, attempt) for attempt in range(2, 1000)) < 0.5


def test_drift_fools_back_to_back_timing_but_not_interleaved_rounds():
    rng = np.random.default_rng(5)
    fooled = ours = 0
    for _ in range(100):
        first, second = drift(rng, 40).reshape(2, 20)
        is_large = abs(np.median(second) / np.median(first) - 1) > 0.02
        fooled += is_large and stats.mannwhitneyu(first, second).pvalue < 0.05
        ours += paired_estimate(*interleave(rng, drift, 20), 0.05).verdict(0.02) in ALARMS
    assert fooled > 30
    assert ours <= 1


def test_two_hundred_unchanged_cells_are_as_quiet_as_one():
    rng = np.random.default_rng(6)

    def alarmed_campaigns(alpha):
        def cell():
            return paired_estimate(*interleave(rng, heavy_tails, 20), alpha).verdict(0)

        return sum(any(cell() in ALARMS for _ in range(200)) for _ in range(40))

    assert alarmed_campaigns(alpha_for(200)) <= 4
    assert alarmed_campaigns(alpha_for(1)) == 40


@pytest.mark.parametrize(("machine", "ratio"), [(normal, 1.05), (load_that_comes_and_goes, 1.2)])
def test_planted_slowdowns_are_found_and_the_stored_verdict_is_the_one_that_stopped(machine, ratio):
    rng = np.random.default_rng(7)
    outcomes = [until_settled(*interleave(rng, machine, 95, ratio), 0.02, 0.05) for _ in range(100)]
    verdicts = [(estimate.verdict(0.02), stopping) for estimate, stopping in outcomes]
    assert sum(verdict == "regressed" for verdict, _ in verdicts) >= 98
    assert ("inconclusive", "settled") not in verdicts


@pytest.mark.parametrize(("rounds", "pairs"), [(5, 4), (10, 12), (10, 200), (20, 10_000)])
def test_twice_as_slow_is_plain_after_few_rounds(rounds, pairs):
    sides = interleave(np.random.default_rng(8), normal, rounds, 2)
    assert paired_estimate(*sides, alpha_for(pairs)).verdict(0.02) == "regressed"


@pytest.mark.parametrize("ratio", [1, 2])
def test_too_few_rounds_are_inconclusive_whatever_they_show(ratio):
    rounds = fewest_rounds(0.05) - 1
    estimate = paired_estimate([1.0] * rounds, [ratio] * rounds, 0.05)
    assert (rounds, estimate.ratio, estimate.verdict(0.02)) == (3, ratio, "inconclusive")


def test_zeros_and_negative_values_get_verdicts():
    def verdict(before, after):
        return paired_estimate([before] * 10, [after] * 10, 0.05).verdict(0.02)

    assert [verdict(0, 0), verdict(0, 5), verdict(5, 0)] == ["unchanged", "regressed", "improved"]
    assert verdict(-10, -5) == "regressed"


def test_a_change_of_the_smallest_size_is_found_about_nine_times_in_ten():
    rng = np.random.default_rng(9)
    steady = (paired_estimate(*interleave(rng, normal, 60), 0.05) for _ in range(50))
    change = np.median([smallest_change(estimate, 0.02, 0.05) for estimate in steady])
    slowed = (paired_estimate(*interleave(rng, normal, 60, 1 + change), 0.05) for _ in range(400))
    assert 0.83 < np.mean([each.verdict(0.02) == "regressed" for each in slowed]) < 0.96


def test_sides_measured_apart_raise_no_alarm_over_a_busy_spell():
    rng = np.random.default_rng(10)
    quiet = normal(rng, 20)
    assert apart_estimate(quiet, quiet * 1.2, 0.05, 1.25).verdict(0.02) == "inconclusive"
    mostly_busy = [*(quiet[:17] * 2), *quiet[17:]]
    assert apart_estimate(quiet, mostly_busy, 0.05, 1.25).verdict(0.02) == "inconclusive"
    assert apart_estimate(quiet, quiet * 2, 0.05, 1.25).verdict(0.02) == "regressed"


class Simulated:
    """A side whose executions take no time, and are logged."""

    def __init__(self, name, log, **figures):
        self.name, self.log = name, log
        self.typical = {Metric(key, gates=True): value for key, value in figures.items()}
        self.figures = {metric: [] for metric in self.typical}
        self.noise = random.Random(name)

    def warm_up(self):
        self.log.append(self.name.upper())
        return True

    def measure_round(self):
        self.log.append(self.name)
        for metric, (typical, spread) in self.typical.items():
            self.figures[metric].append(typical * math.exp(self.noise.gauss(0, spread)))
        return True


def simulate(before, after, seed=1, **settings):
    log = []
    sides = [Simulated("a", log, **before), Simulated("b", log, **after)]
    return run_rounds(sides, Task("time", [], **settings), 1, seed), "".join(log)


def test_each_round_has_both_sides_in_an_order_that_the_seed_repeats():
    def order(seed):
        return simulate({"t": (1, 0)}, {"t": (1, 0)}, seed, repeats=30)[1]

    pairs = [order(1)[n : n + 2] for n in range(0, 62, 2)]
    assert sorted(pairs[0]) == ["A", "B"]
    assert set(pairs[1:]) == {"ab", "ba"}
    assert order(1) == order(1) != order(2)


def test_rounds_go_on_until_every_figure_is_settled():
    stopping, log = simulate({"t": (1, 0.001)}, {"t": (2, 0.001)}, budget=600)
    assert (stopping, log.count("a")) == ("settled", 10)
    noisy = {"score": (1, 0.04)}
    stopping, log = simulate({"t": (1, 0.001), **noisy}, {"t": (2, 0.001), **noisy}, budget=600)
    assert stopping == "settled"
    assert log.count("a") > 20


def test_rounds_without_any_figure_never_count_as_settled():
    assert simulate({}, {}, budget=600)[0] == "budget"
