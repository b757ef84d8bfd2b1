"""Simulated rounds, through the stopping rule and the judge together."""

import math
import random

import pytest

from profmatrix import profilers
from profmatrix.analysis.compare.evidence import Pair, Side
from profmatrix.analysis.compare.figures import figure_comparisons
from profmatrix.analysis.compare.judging import Series
from profmatrix.measure import rounds
from profmatrix.measure.task import Task
from profmatrix.store.metrics import Declarations, reported_metric

TIME = Declarations(profilers.declared_by("time"))
WALL, MEMORY = TIME.find("wall_ns"), TIME.find("max_rss_bytes")


def printed(count, noise):
    return {reported_metric(f"figure{n}", {}): (100, noise) for n in range(count)}


class Simulated:
    def __init__(self, rng, typical):
        self.rng, self.typical = rng, typical
        self.figures = {metric: [] for metric in typical}

    def warm_up(self):
        return True

    def measure_round(self):
        for metric, (value, noise) in self.typical.items():
            self.figures[metric].append(value * math.exp(self.rng.gauss(0, noise)))
        return True


def campaign(rng, before, after, threshold=0.02, **settings):
    """Why the rounds ended, and the comparisons."""
    contestants = [Simulated(rng, before), Simulated(rng, after)]
    stopping = rounds.run_rounds(
        contestants, Task("time", [], threshold=threshold, **settings), 1, 1
    )
    sides = []
    for own, other, contestant in zip("ab", "ba", contestants, strict=True):
        facts = (own, "ok", None, None, None, other, 0.05, "wall_ns", None, stopping, 0, [], None)
        figures = {m.name: Series(m.unit, v, range(len(v))) for m, v in contestant.figures.items()}
        sides.append(Side(*facts, figures=figures))
    return stopping, figure_comparisons(
        Pair({}, *sides, threshold, False, Declarations(before)), None
    )


@pytest.mark.parametrize(("count", "settings"), [(200, {"repeats": 20}), (30, {"budget": 600})])
def test_many_noisy_figures_are_as_quiet_as_one(monkeypatch, count, settings):
    """With a threshold of zero, only the sharing of alpha guards against alarms."""
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 30)
    rng, figures = random.Random(1), {WALL: (5e7, 0.02), **printed(count, 0.15)}
    campaigns = [campaign(rng, figures, figures, 0, **settings)[1] for _ in range(80)]
    assert sum(any(each.direction for each in found) for found in campaigns) <= 0.05 * 80


def test_rounds_stop_only_where_the_judge_will_have_every_verdict():
    rng, figures = random.Random(2), {WALL: (5e7, 0.01), **printed(20, 0.01)}
    for _ in range(10):
        stopping, found = campaign(rng, figures, figures, budget=600)
        assert (stopping, {each.verdict for each in found}) == ("settled", {"unchanged"})


@pytest.mark.parametrize("others", [{MEMORY: (5e7, 0.03)}, printed(30, 0.15)])
def test_five_percent_on_50_ms_is_found_whatever_else_gates(monkeypatch, others):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 95)  # what ten seconds hold
    rng = random.Random(3)
    before, after = ({WALL: (wall, 0.04), **others} for wall in (5e7, 5.25e7))
    walls = [campaign(rng, before, after, budget=600)[1][0] for _ in range(100)]
    assert sum(wall.verdict == "regressed" for wall in walls) >= 95


def test_figures_that_hold_still_cost_the_others_nothing():
    rng, steady = random.Random(4), {MEMORY: (3e6, 0.03), **printed(200, 0)}
    before, after = ({WALL: (wall, 0.1), **steady} for wall in (5e7, 40 * 5e7))
    assert campaign(rng, before, after, repeats=4)[1][0].verdict == "regressed"
    assert campaign(rng, before, after, repeats=3)[1][0].verdict == "inconclusive"
