"""A heat: tasks whose rounds take turns, so that the machine's drift hits all of them alike.

Points that stand alone race each other, and those that are beaten wait. A pair keeps its own pace.
"""

from __future__ import annotations

import itertools
import operator
import random
import secrets
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from profmatrix import profilers
from profmatrix.measure.recording import Recording
from profmatrix.measure.rounds import DEFAULT_BUDGET_SECONDS, Rounds
from profmatrix.measure.session import LoadMeter, Measurer, conclude_rounds
from profmatrix.measure.task import HEAT, Task
from profmatrix.stats import racing
from profmatrix.stats.levels import Levels, Stint
from profmatrix.store.metrics import Metric
from profmatrix.store.runs import Run

_LEADERS = 4  # so many of the best go on to the next heat, and link it with this one
# A heat is stored when it ends, so its size bounds both memory and what an interruption loses.
_MOST_TASKS, _FEWEST_TASKS = 250, 8
_LONGEST_SECONDS = 300
_USUAL_ROUNDS = 5


@dataclass(eq=False)
class _Runner:
    """A contestant that notes when its turns came."""

    recording: Recording
    clock: Iterator[int]
    turns: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.figures = self.recording.figures

    def warm_up(self) -> bool:
        return self.recording.warm_up()

    def measure_round(self) -> bool:
        self.turns.append(next(self.clock))
        return self.recording.measure_round()


@dataclass(eq=False)
class _Entrant:
    task: Task
    runners: list[_Runner]
    rounds: Rounds
    held: ExitStack


class Heat:
    """Leaving it stores the runs."""

    def __init__(self, measurer: Measurer, task: Task) -> None:
        """`task` is any of those that will enter."""
        self._measurer = measurer
        self._held = ExitStack()
        self._held.enter_context(measurer.gpus_for(task))
        self._id, self._seed = secrets.token_hex(8), secrets.randbits(31)
        self._order = random.Random(self._seed)
        self._clock = itertools.count()
        self._started = time.monotonic()
        self._load = LoadMeter()
        self._others: float | None = None  # the load of other work, until the last pass
        self.entrants: list[_Entrant] = []  # that have not failed or ended
        self._finishers: list[_Entrant] = []
        self._recordings: list[Recording] = []

    def __enter__(self) -> Heat:
        return self

    def __exit__(self, *error: object) -> None:
        self._held.__exit__(*error)  # type: ignore[arg-type]

    @property
    def is_full(self) -> bool:
        if len(self.entrants) < _FEWEST_TASKS:
            return False
        rounds = self.entrants[0].task.repeats or _USUAL_ROUNDS
        is_long = (time.monotonic() - self._started) * rounds > _LONGEST_SECONDS
        return is_long or len(self.entrants) >= _MOST_TASKS

    def enter(self, task: Task) -> list[Run]:
        """Warms it up. Its runs have their ids and reads, and are finished by `run`."""
        held = self._held.enter_context(ExitStack())
        runs, recordings = held.enter_context(self._measurer.opened(task))
        if not recordings:
            held.close()
            return runs
        self._recordings += recordings
        runners = [_Runner(recording, self._clock) for recording in recordings]
        executor = recordings[0].executor
        rounds = Rounds(runners, executor.task, executor.profiler.lone_rounds, self._order)
        self.entrants.append(entrant := _Entrant(executor.task, runners, rounds, held))
        if not rounds.active:
            self._finish(entrant, "fixed")
        return runs

    def run(self) -> None:
        if self.entrants and self.entrants[0].task.races:
            self._race()
        while self.entrants:
            self._others = self._load.of_others(self._recordings)
            for entrant in self._order.sample(self.entrants, len(self.entrants)):
                if stopping := entrant.rounds.next():
                    self._finish(entrant, stopping)

    def leaders(self) -> list[Task]:
        """The best points of a race that has been run, as tasks that time them again."""
        best = leading(self._figures(self._finishers))
        return [
            replace(each.task, again=each.task.again or each.runners[0].recording.run.run_id)
            for each in self._finishers
            if each in best
        ]

    def _race(self) -> None:
        task, count = self.entrants[0].task, len(self.entrants)
        for _ in range(task.repeats or racing.opening_rounds(count)):
            self._pass(self.entrants)
        stopping = "fixed" if task.repeats else self._finals(task, count)
        self._others = self._load.of_others(self._recordings)
        self._finishers = list(self.entrants)
        for entrant in self._finishers:
            self._finish(entrant, stopping)

    def _finals(self, task: Task, count: int) -> str:
        deadline = self._started + count * (task.budget or DEFAULT_BUDGET_SECONDS)
        new = {each for each in self.entrants if not each.task.again} or set(self.entrants)
        final_rounds = self._recordings[0].executor.profiler.lone_rounds
        while time.monotonic() < deadline:
            left = racing.allowance(count) - sum(each.rounds for each in self._recordings)
            figures = self._figures(self.entrants)
            chosen = set(racing.next_pass(figures, new, left, final_rounds))
            chosen |= self._held_up(figures, new, left - len(chosen))
            if not chosen:
                return "raced" if left > 1 else "budget"
            self._pass([each for each in self.entrants if each in chosen])
        return "budget"

    def _held_up(
        self, figures: list[racing.Figure], new: set[_Entrant], room: int
    ) -> set[Hashable]:
        """Those to be tried again for their CPU time's sake, and the best to run beside them."""
        timings: dict[Hashable, racing.Timing] = {}
        for entrant in self.entrants:
            (runner,) = entrant.runners
            own = {metric.role: values for metric, values in reversed(runner.figures.items())}
            if not {"wall", "user", "system"} <= own.keys():
                return set()
            cpu = min(map(operator.add, own["user"], own["system"]))
            timings[entrant] = racing.Timing(min(own["wall"]), cpu, len(runner.turns))
        best = figures[0].levels.ranked[0] if figures else None
        found = [point for point in racing.held_up(best, timings) if point in new] if best else []
        return {best, *found} if 0 < len(found) < room else set()

    def _pass(self, entrants: list[_Entrant]) -> None:
        for entrant in self._order.sample(entrants, len(entrants)):
            if not entrant.runners[0].measure_round():
                self._finish(entrant, "fixed")

    def _figures(self, entrants: list[_Entrant]) -> list[racing.Figure]:
        stints = [
            (metric, Stint(entrant, 0, runner.turns, values))
            for entrant in entrants
            for runner in entrant.runners
            for metric, values in runner.figures.items()
        ]
        return raced_figures(stints, entrants[0].task) if entrants else []

    def _finish(self, entrant: _Entrant, stopping: str) -> None:
        self.entrants.remove(entrant)
        for runner in entrant.runners:
            heat = {"id": self._id, "turns": runner.turns, "again": bool(entrant.task.again)}
            runner.recording.run.details[HEAT] = heat
        recordings = [runner.recording for runner in entrant.runners]
        conclude_rounds(recordings, entrant.task, self._seed, stopping, self._others)
        entrant.held.close()


def raced_figures(stints: Iterable[tuple[Metric, Stint]], task: Task) -> list[racing.Figure]:
    """Those by which a point may win: the profiler's main one, and what the program prints."""
    names = {profilers.reader(task.profiler).primary_metric, *task.metrics}
    by_metric: dict[Metric, list[Stint]] = defaultdict(list)
    for metric, stint in stints:
        if metric.name in names and len(stint.values) == len(stint.turns):
            by_metric[metric].append(stint)
    return [
        racing.Figure(Levels(own, metric.better == "more"), task.threshold, metric.noise.floor)
        for metric, own in by_metric.items()
    ]


def leading(figures: list[racing.Figure]) -> set[Hashable]:
    return {point for figure in figures for point in figure.levels.ranked[:_LEADERS]}
