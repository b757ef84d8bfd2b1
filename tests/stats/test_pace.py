"""How long rounds go on, on a clock that only the executions move."""

import itertools
import logging
import random
from types import SimpleNamespace

import pytest

from profmatrix import profilers
from profmatrix.measure import rounds
from profmatrix.measure.settling import Standing
from profmatrix.measure.task import Task
from profmatrix.store.metrics import Declarations

WALL = Declarations(profilers.declared_by("time")).find("wall_ns")


@pytest.fixture
def measure(monkeypatch):
    """`measure(seconds, seconds)`, each a function of the round: the standing at the end."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(rounds, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def side(seconds):
        values, numbers = [], itertools.count()

        def measure_round():
            values.append(seconds(next(numbers)) * 1e9)
            clock.now += values[-1] / 1e9
            return True

        figures = {WALL: values}
        return SimpleNamespace(figures=figures, warm_up=lambda: True, measure_round=measure_round)

    def run(before, after, **settings):
        task, sides = Task("time", [], label="p", **settings), [side(before), side(after)]
        why = rounds.run_rounds(sides, task, 1, 1)
        standing = Standing(sides[0].figures, sides[1].figures, task, why)
        standing.attempt = task.attempt
        return standing

    return run


def steady(seconds):
    return lambda number: seconds * (1 + number % 7 / 5000)


@pytest.mark.parametrize("budget", [None, 5])
def test_a_program_that_outlasts_the_budget_gets_a_verdict_and_says_so(measure, caplog, budget):
    with caplog.at_level(logging.WARNING):
        standing = measure(steady(60), steady(100), budget=budget)

    assert (standing.rounds, standing.verdicts()) == (5, {"regressed"})
    assert "the first 5 rounds will take about 13 min" in caplog.text


@pytest.mark.parametrize("repeats", [4, 5, 6])
def test_one_slow_round_hides_nothing_from_the_gate(measure, repeats):
    sides = (lambda number: 60 if number == 1 else steady(0.01)(number)), steady(0.4)

    assert measure(*sides, repeats=repeats).rounds == repeats
    assert measure(*sides, repeats=repeats, gated=True).verdicts() == {"regressed"}


def test_the_gate_does_not_add_to_repeats_that_are_too_few(measure):
    assert measure(steady(0.01), steady(0.4), repeats=3, gated=True).rounds == 3


@pytest.mark.parametrize("first", [0, 11])
def test_one_slow_execution_in_twelve_is_pursued(measure, first):
    sides = steady(0.1), lambda number: 2.1 if number % 12 == first else 0.1

    assert measure(*sides, threshold=0.05).verdicts() == {"inconclusive"}
    assert measure(*sides, threshold=0.05, gated=True).verdicts() == {"regressed"}


def test_a_single_hiccup_is_outlasted(measure):
    standing = measure(steady(0.01), lambda number: 2 if number == 3 else 0.01, gated=True)
    assert (standing.rounds, standing.verdicts()) == (57, {"unchanged"})


def test_trying_again_and_again_keeps_the_false_alarm_rate(measure):
    """With a threshold of zero nothing is ever `unchanged`, so each try is open until an alarm."""
    rng = random.Random(1)

    def noisy(number):
        return rng.lognormvariate(0, 0.05) * (20 if rng.random() < 0.05 else 1)

    def alarms():
        attempt = 1
        for _ in range(12):
            found = measure(noisy, noisy, repeats=8, threshold=0, gated=True, attempt=attempt)
            if not found.open_figures():
                return found.verdicts() == {"regressed"}
            attempt = found.attempt + 1
        return False

    assert sum(alarms() for _ in range(200)) <= 0.05 * 200
