"""Each benchmark has interleaved rounds of its own. They share the suite's time and its alpha."""

from __future__ import annotations

import itertools
import logging
import random
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from profmatrix.measure.rounds import DEFAULT_BUDGET_SECONDS, Contestant, Pace
from profmatrix.measure.suites.harness import Work
from profmatrix.measure.suites.recording import SuiteRecording
from profmatrix.measure.suites.standing import figures_of
from profmatrix.measure.task import Task
from profmatrix.profilers.suites.results import FAILED, OK, TIME
from profmatrix.profilers.suites.sheet import Entry
from profmatrix.store.metrics import Metric

SECONDS_A_BENCHMARK = 3.0
_LONE_ROUNDS = 10
_SECONDS_WORTH_A_NOTE = 60.0
_USUAL_ROUNDS = 20
_MOST_AHEAD = 4


class _Side:
    def __init__(self, recording: SuiteRecording, name: str, work: Work) -> None:
        self._recording, self._work = recording, work
        self.entry = recording.sheet.entries[name] = Entry(name)
        self.figures: dict[Metric, list[float]] = {}

    def warm_up(self) -> bool:
        return True  # it was, while it was watched

    def measure_round(self) -> bool:
        entry, recording = self.entry, self._recording
        result, _ = recording.execute(recording.selections[entry.name], self._work)
        if result is None or result.status != OK:
            entry.status = result.status if result else FAILED
            entry.message = result.message if result else "it is not there in every execution"
            entry.values.clear()
            return False
        for metric, figure in result.figures.items():
            entry.units[metric] = figure.unit
            entry.values.setdefault(metric, {})[str(entry.rounds)] = figure.mean
        entry.iterations, entry.rounds = result.iterations, entry.rounds + 1
        self.figures = figures_of(recording.sheet, entry)
        return True


class _SuitePace(Pace):
    """All of a suite's start together, so that `budget` is the suite's."""

    def __init__(self, task: Task, sides: Sequence[Contestant], default_budget: float) -> None:
        super().__init__(task, sides)
        if task.budget is None:
            self._budget *= default_budget / DEFAULT_BUDGET_SECONDS

    def _limit(self, rounds: int) -> float:
        return max(super()._limit(rounds), self._budget)

    def _announce(self) -> None:
        pass


class _Contest:
    def __init__(self, recordings: Sequence[SuiteRecording], name: str, task: Task, budget: float):
        self._task = task
        work = common_work(recordings, name)
        self._sides = [_Side(recording, name, work) for recording in recordings]
        self._active = list(self._sides)
        self._pace = _SuitePace(task, self._sides, budget)
        self._recordings, self._rounds, self.seconds = recordings, 0, 0.0

    def _clock(self) -> float:
        return time.monotonic() - sum(each.seconds_starting for each in self._recordings)

    def play_round(self, order: random.Random) -> bool:
        """False after the last."""
        active, before = self._active, self._clock()
        failed = [side for side in order.sample(active, len(active)) if not side.measure_round()]
        self._active = active = [side for side in active if side not in failed]
        self.seconds += self._clock() - before
        self._rounds = rounds = self._rounds + 1
        why = (
            self._pace.end(rounds)
            if len(active) == 2
            else self._pace.lone_end(rounds, _LONE_ROUNDS)
        )
        for entry in (side.entry for side in self._sides):
            entry.stopping, entry.attempt = why, self._task.attempt
            entry.alpha = self._task.attempts_alpha()
        return bool(active) and not why


def common_work(recordings: Sequence[SuiteRecording], name: str) -> Work:
    """As many iterations as the slower build chose for itself."""
    results = [recording.first[name] for recording in recordings]
    counts = [result.iterations or 0 for result in results]
    times = [result.figures[TIME].mean for result in results if TIME in result.figures]
    can_fix = all(counts) and all(each.harness.can_fix_iterations for each in recordings)
    return Work(min(counts) if can_fix else None, each_ns=max(times, default=0))


def time_suite(
    recordings: Sequence[SuiteRecording], task: Task, seed: int, attempts: dict[str, int]
) -> None:
    """`attempts` has 0 for the benchmarks whose earlier rounds stand."""
    from profmatrix.stats.stopping import alpha_for

    working: dict[str, list[SuiteRecording]] = {}
    for recording in recordings:
        for name, result in recording.first.items():
            if result.status == OK:
                working.setdefault(name, []).append(recording)
    alpha = (task.alpha or alpha_for(1)) / max(sum(len(r) > 1 for r in working.values()), 1)
    wanted = {name: sides for name, sides in working.items() if attempts.get(name, 1)}
    budget = max(SECONDS_A_BENCHMARK * len(wanted), DEFAULT_BUDGET_SECONDS)
    contests = [
        _Contest(sides, name, replace(task, alpha=alpha, attempt=attempts.get(name, 1)), budget)
        for name, sides in wanted.items()
    ]
    try:
        _play(contests, task, random.Random(seed))
    finally:
        for recording in recordings:
            recording.end_resident(is_ready=sys.exception() is None)


def _play(contests: list[_Contest], task: Task, order: random.Random) -> None:
    """Round after round of those that are open. A slow one waits while it is far ahead in time."""
    started, count = time.monotonic(), len(contests)
    for turn in itertools.count():
        if not contests:
            return
        most = _MOST_AHEAD * median(contest.seconds for contest in contests)
        contests = [each for each in contests if each.seconds > most or each.play_round(order)]
        if turn == 0:
            _announce(task, count, time.monotonic() - started)


def _announce(task: Task, count: int, each: float) -> None:
    rounds = task.repeats or (_USUAL_ROUNDS if len(task.sides) > 1 else _LONE_ROUNDS)
    if rounds * each > _SECONDS_WORTH_A_NOTE:
        logging.getLogger("profmatrix").warning(
            "note: %s: a round of its %s benchmarks takes %.0f s, and %s rounds about %.0f min",
            *(task.label, f"{count:,}", each, f"{rounds:,}", rounds * each / 60),
        )
