"""Interleaved rounds: each side once a round, in random order, until there is enough."""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from typing import Protocol

from profmatrix.measure.task import Task
from profmatrix.store.metrics import Metric

MOST_ROUNDS = 2000
DEFAULT_BUDGET_SECONDS = 10.0
# Without a `budget`, a slow program gets more time, as few rounds can settle nothing.
_ROUNDS_WORTH_WAITING_FOR = 20
_LONGEST_DEFAULT_SECONDS = 300.0


class Contestant(Protocol):
    figures: dict[Metric, list[float]]  # the main one, then those that gate: a value a round

    def warm_up(self) -> bool:
        """Execute once and keep nothing. False if it failed."""

    def measure_round(self) -> bool:
        """Execute once and add to `figures`. False if it failed."""


def run_rounds(sides: Sequence[Contestant], task: Task, lone_rounds: int, seed: int) -> str:
    """Returns why it stopped: `fixed`, `settled` or `budget`.

    A side that fails drops out, and the other is finished as if it had been alone.
    """
    order = random.Random(seed)
    started = time.monotonic()
    warm = [side for side in order.sample(sides, len(sides)) if side.warm_up()]
    active = [side for side in sides if side in warm]
    rounds = 0
    while active:
        failed = [side for side in order.sample(active, len(active)) if not side.measure_round()]
        active = [side for side in active if side not in failed]
        rounds += 1
        if task.repeats:
            if rounds >= task.repeats:
                break
        elif len(active) < 2 and rounds >= lone_rounds:
            break
        elif len(active) == 2 and _is_settled(active[0], active[1], task, rounds):
            return "settled"
        elif _is_out_of_time(task.budget, time.monotonic() - started, rounds, len(active) == 2):
            return "budget"
    return "fixed"


def _is_settled(baseline: Contestant, candidate: Contestant, task: Task, rounds: int) -> bool:
    from profmatrix.stats import stopping

    if not stopping.is_look(rounds):
        return False
    sides = {m: (values, candidate.figures.get(m, [])) for m, values in baseline.figures.items()}
    divisors = stopping.divisors_of_alpha(
        [
            m.gates
            and not m.noise.exact
            and stopping.can_alarm(a + b, task.threshold, m.noise.floor)
            for m, (a, b) in sides.items()
        ]
    )
    alpha = task.alpha or stopping.alpha_for(1)
    awaited = [
        (a, b, task.threshold, alpha / among, metric.noise.floor)
        for (metric, (a, b)), among in zip(sides.items(), divisors, strict=True)
        if metric.awaited and len(a) == len(b) == rounds
    ]
    return bool(awaited) and all(stopping.is_settled(*figure) for figure in awaited)


def _is_out_of_time(budget: float | None, elapsed: float, rounds: int, paired: bool) -> bool:
    if budget is None:
        needs_more = paired and rounds < _ROUNDS_WORTH_WAITING_FOR
        budget = _LONGEST_DEFAULT_SECONDS if needs_more else DEFAULT_BUDGET_SECONDS
    return elapsed >= budget or rounds >= MOST_ROUNDS
