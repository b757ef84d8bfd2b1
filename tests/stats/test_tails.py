"""The mean's interval, and what outliers do to a verdict."""

import numpy as np
import pytest

from profmatrix.stats.tails import mean_estimate, worse_tail

ALLOWANCE = (1.5, 0)


def hiccups(rng, count, rate):
    return rng.lognormal(0, 0.01, count) * np.where(rng.random(count) < rate, 21, 1)


@pytest.mark.parametrize(("rounds", "rate"), [(10, 0.1), (40, 0.3), (150, 0.08), (150, 0)])
def test_the_means_interval_holds_whatever_the_outliers(rounds, rate):
    rng = np.random.default_rng(rounds)
    found = [mean_estimate(*(hiccups(rng, rounds, rate) for _ in "ab"), 0.05) for _ in range(500)]
    assert np.mean([not each.low <= 1 <= each.high for each in found]) <= 0.05


def test_outliers_that_both_sides_have_prove_nothing():
    rng = np.random.default_rng(1)
    sides = ([hiccups(rng, 150, 0.08).tolist() for _ in "ab"] for _ in range(500))
    tails = [worse_tail(*each, 0, 0.05, ALLOWANCE) for each in sides]
    assert sum(tail.is_proven for tail in tails if tail) <= 500 * 0.05 / 6


@pytest.mark.parametrize("is_rate", [False, True])
def test_a_tail_of_the_candidate_alone_is_proven(is_rate):
    rng, power = np.random.default_rng(2), -1 if is_rate else 1
    steady, jumpy = ((hiccups(rng, 300, rate) ** power).tolist() for rate in (0, 1 / 12))

    tail = worse_tail(steady, jumpy, 0.05, 0.05, ALLOWANCE, is_rate)

    assert tail.is_proven
    assert tail.mean.low < (32 / 12) ** power < tail.mean.high
    assert worse_tail(jumpy, steady, 0.05, 0.05, ALLOWANCE, is_rate) is None
