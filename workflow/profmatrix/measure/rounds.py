"""Interleaved rounds: each side once a round, in random order, until there is enough."""

from __future__ import annotations

import logging
import random
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from profmatrix.measure.task import Task
from profmatrix.store.metrics import Metric

if TYPE_CHECKING:
    from profmatrix.measure.settling import Standing

MOST_ROUNDS = 2000
DEFAULT_BUDGET_SECONDS = 10.0
# Without a `budget`, a slow program gets more time, as few rounds can settle nothing.
_ROUNDS_WORTH_WAITING_FOR = 20
_LONGEST_DEFAULT_SECONDS = 300.0
_SECONDS_FOR_A_TAIL = 60.0
_FIRST_LOOK = 10
_MOST_PAST_THE_BUDGET = 30  # rounds; no campaign's alpha is so small that a verdict takes more
# Within the budget, `unchanged` waits for so many rounds, to give a rare slow execution its turn.
_ROUNDS_FOR_UNCHANGED = {False: 14, True: 40}  # under the gate or not


class Contestant(Protocol):
    figures: dict[Metric, list[float]]  # the main one first: a value a round

    def warm_up(self) -> bool:
        """Execute once and keep nothing. False if it failed."""

    def measure_round(self) -> bool:
        """Execute once and add to `figures`. False if it failed."""


def run_rounds(sides: Sequence[Contestant], task: Task, lone_rounds: int, seed: int) -> str:
    """Returns why it stopped: `fixed`, `settled` or `budget`. It may raise `task.attempt`.

    A side that fails drops out, and the other is finished as if it had been alone.
    """
    rounds = Rounds(sides, task, lone_rounds, random.Random(seed))
    while not (why := rounds.next()):
        pass
    return why


class Rounds:
    """`run_rounds`, a round at a time. Making it warms the sides up."""

    def __init__(
        self, sides: Sequence[Contestant], task: Task, lone_rounds: int, order: random.Random
    ) -> None:
        warm = [side for side in order.sample(sides, len(sides)) if side.warm_up()]
        self.active = [side for side in sides if side in warm]
        self._order, self._lone_rounds, self._count = order, lone_rounds, 0
        self._pace = Pace(task, sides)
        self._paused = time.monotonic()

    def next(self) -> str | None:
        pace, active = self._pace, self.active
        if not active:
            return "fixed"
        pace.postpone(time.monotonic() - self._paused)
        failed = [
            each for each in self._order.sample(active, len(active)) if not each.measure_round()
        ]
        self.active = active = [side for side in active if side not in failed]
        self._count = count = self._count + 1
        why = pace.end(count) if len(active) == 2 else pace.lone_end(count, self._lone_rounds)
        self._paused = time.monotonic()
        return why or (None if active else "fixed")


class Pace:
    """Asked after each round, it says why the rounds end there, or None."""

    def __init__(self, task: Task, sides: Sequence[Contestant]) -> None:
        self._task, self._sides = task, sides
        self._started = time.monotonic()
        effort = 1 if task.attempt == 1 else 2  # a later attempt has less alpha to work with
        self._repeats = task.repeats and task.repeats * effort
        self._budget = (task.budget or DEFAULT_BUDGET_SECONDS) * effort
        self._may_go_on = task.gated

    def postpone(self, seconds: float) -> None:
        """Other tasks' turns do not count against the budget."""
        self._started += seconds

    def lone_end(self, rounds: int, wanted: int) -> str | None:
        if rounds >= (self._task.repeats or wanted):
            return "fixed"
        return "budget" if not self._repeats and self._elapsed() >= self._budget else None

    def end(self, rounds: int) -> str | None:
        if rounds == 1:
            self._announce()
        why = self._fixed_end(rounds) if self._repeats else self._open_end(rounds)
        if why in ("fixed", "budget") and self._may_go_on and self._is_outvoted(why):
            self._task.attempt += 1
            self._repeats, self._may_go_on = 2 * rounds, False
            return None
        return why

    def _fixed_end(self, rounds: int) -> str | None:
        is_done = rounds >= (self._repeats or 0) and (
            self._task.attempt == 1 or rounds >= self._rounds_needed("fixed")
        )
        return "fixed" if is_done else None

    def _open_end(self, rounds: int) -> str | None:
        from profmatrix.stats.stopping import is_look

        task, elapsed = self._task, self._elapsed()
        if is_look(rounds) and self._is_settled(rounds, elapsed):
            return "settled"
        if rounds >= MOST_ROUNDS:
            return "budget"
        if elapsed < self._limit(rounds) or rounds < self._rounds_needed("budget"):
            return None
        has_time = task.gated and task.budget is None and elapsed < _SECONDS_FOR_A_TAIL
        return None if has_time and self._standing("budget").has_suspect_tail() else "budget"

    def _is_settled(self, rounds: int, elapsed: float) -> bool:
        from profmatrix.stats.verdict import INCONCLUSIVE, UNCHANGED

        verdicts = self._standing("settled").verdicts()
        is_early = rounds < _ROUNDS_FOR_UNCHANGED[self._task.gated] and elapsed < self._budget
        return bool(verdicts) and not (
            INCONCLUSIVE in verdicts or (is_early and verdicts == {UNCHANGED})
        )

    def _is_outvoted(self, why: str) -> bool:
        """Whether a stray round or two are all that stands between few rounds and `regressed`."""
        standing = self._standing(why)
        if not standing.rounds_needed() <= standing.rounds < standing.rounds_needed(True):
            return False
        return any(figure.is_mostly_worse() for figure in standing.open_figures())

    def _limit(self, rounds: int) -> float:
        is_patient = self._task.budget is None and rounds < _ROUNDS_WORTH_WAITING_FOR
        return _LONGEST_DEFAULT_SECONDS if is_patient else self._budget

    def _rounds_needed(self, why: str) -> int:
        needed = self._standing(why).rounds_needed(despite_one=self._task.attempt > 1)
        return needed if needed <= _MOST_PAST_THE_BUDGET else 0

    def _announce(self) -> None:
        each = self._elapsed()
        if each * (self._repeats or _MOST_PAST_THE_BUDGET) <= self._budget:
            return
        least = min(_FIRST_LOOK, int(self._limit(1) / each) + 1)
        rounds = self._repeats or max(least, self._rounds_needed("budget"))
        if rounds > 1 and (total := rounds * each) > self._budget:
            logging.getLogger("profmatrix").warning(
                "note: %s: a round takes %s, so %s rounds will take about %s",
                self._task.label or self._task.profiler,
                _duration(each),
                f"its {rounds:,}" if self._repeats else f"the first {rounds}",
                _duration(total),
            )

    def _standing(self, why: str) -> Standing:
        from profmatrix.measure.settling import Standing

        baseline, candidate = self._sides
        return Standing(baseline.figures, candidate.figures, self._task, why)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started


def _duration(seconds: float) -> str:
    if seconds < 99:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:,.0f} min"
