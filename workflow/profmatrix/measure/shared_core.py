"""`pairing: shared-core`: both sides run at once on one core, and their CPU times are compared.

The scheduler then switches between them every few milliseconds, so even brief drift hits both.
CPU time stands for wall time only in a program that neither waits nor works in parallel, and that
takes as long with a neighbour as without. So that is tried first, and any other is interleaved.
"""

from __future__ import annotations

import os
import random
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from profmatrix.measure.execution import Executor, succeeded
from profmatrix.measure.process import Ending
from profmatrix.measure.recording import Recording
from profmatrix.measure.rounds import Contestant
from profmatrix.measure.task import Task
from profmatrix.measure.watching import WRITTEN

# Other work on the machine can raise each doubt by chance, but seldom so often in a row.
_MOST_TRIALS = 5
_BLIND_SHARE = 0.005  # of the program's time
_LEAST_WAIT_NS = 0.3e6
_LEAST_PARALLEL_NS = 1e6
_MOST_SLOWING, _MOST_QUICKENING = 1.15, 0.75  # of CPU time, by a neighbour
_LATE_FACTOR, _LATE_IN_ANY_CASE, _LATE_NS = 1.25, 2, 10e6
_STREAMS = ("/dev/", "/proc/")

WAITS = "it waits, which CPU time does not show"
PARALLEL = "it works in parallel, which one core does not show"
DISTURBED = "its CPU time changes beside the other side, as in cache-bound code"
FAILS = "it fails beside the other side"
WRITES = "both sides write the same files"


class SharedCore:
    """The rounds of two recordings. Once there is an `objection`, they are of no use."""

    def __init__(self, sides: Sequence[Recording], task: Task, seed: int) -> None:
        self.objection: str | None = None
        self._sides, self._task = sides, task
        self._order = random.Random(seed)
        self._cpu = self._order.choice(sorted(os.sched_getaffinity(0)))
        self._answers: list[bool] = []

    def contestants(self) -> list[Contestant]:
        """For `run_rounds`, which asks each in turn: the first of a round acts for both."""
        return [_Contestant(side, self._for_both) for side in self._sides]

    def _for_both(self, is_warm_up: bool) -> bool:
        if not self._answers:
            self.objection = self._try_out() if is_warm_up else self._measure_round()
            self._answers = [self.objection is None] * len(self._sides)
        return self._answers.pop()

    def _try_out(self) -> str | None:
        if objection := _declared_objection(self._task):
            return objection
        for side in self._sides:
            if side.watched is None:
                side.watch()
            if not side.warm_up():
                return FAILS
        if _write_same_files(self._sides):
            return WRITES
        alone: list[list[Ending]] = [[] for _ in self._sides]
        slowings: list[list[float]] = [[] for _ in self._sides]
        for _ in range(_MOST_TRIALS):
            for side, endings in zip(self._sides, alone, strict=True):
                if not side.take_census():
                    return FAILS
                endings.append(side.executor.ending)
            if objection := next(_blind_spots(alone), None):
                if any(_is_beyond_doubt(endings) for endings in alone):
                    break
                continue
            if not self._execute():
                return FAILS
            for side, endings, ratios in zip(self._sides, alone, slowings, strict=True):
                ratios.append(side.executor.ending.cpu_ns / max(endings[-1].cpu_ns, 1))
            if all(_MOST_QUICKENING < median(ratios) < _MOST_SLOWING for ratios in slowings):
                return None
            objection = DISTURBED
        return objection

    def _measure_round(self) -> str | None:
        if not self._execute():
            return FAILS
        first, second = (side.executor.ending for side in self._sides)
        if _was_late(first, second) or _was_late(second, first):
            return WAITS
        for side in self._sides:
            side.keep_shared_round()
        return None

    def _execute(self) -> bool:
        executors = [side.executor for side in self._order.sample(self._sides, len(self._sides))]
        outcomes = Executor.execute_together(executors, self._cpu)
        return outcomes is not None and all(map(succeeded, outcomes))


class _Contestant:
    def __init__(self, side: Recording, act: Callable[[bool], bool]) -> None:
        self.figures = side.figures
        self._act = act

    def warm_up(self) -> bool:
        return self._act(True)

    def measure_round(self) -> bool:
        return self._act(False)


def _declared_objection(task: Task) -> str | None:
    if task.gpu or any(side.launcher for side in task.sides):
        return "it has a `gpu` or a `launcher`"
    return "a neighbour would distort the `metrics` that it prints" if task.metrics else None


def _write_same_files(sides: Sequence[Recording]) -> bool:
    written = []
    for side in sides:
        if side.watched is None or side.watched.blind:
            return bool(side.executor.side.outputs or side.executor.side.prepare)
        written.append({t.real for t in side.watched.touches.values() if WRITTEN in t.kinds})
    shared = set.intersection(*written) - {""}
    return any(path.startswith("/dev/shm/") or not path.startswith(_STREAMS) for path in shared)


def _waiting_ns(alone: Ending) -> int:
    """Samples can miss a short wait, but of a lone thread the kernel has counted them."""
    has_waited = alone.most_threads <= 1 and alone.waits > 1
    return max(alone.idle_ns, alone.wall_ns - alone.cpu_ns if has_waited else 0)


def _blind_spots(alone: Sequence[Sequence[Ending]]) -> Iterator[str]:
    """What every lone execution of a side has shown."""
    for endings in alone:
        if endings[0].together_bytes < 0:
            yield "this system does not show whether it waits"
        least = _BLIND_SHARE * min(each.wall_ns for each in endings)
        if min(each.parallel_ns for each in endings) > max(least, _LEAST_PARALLEL_NS):
            yield PARALLEL
        if min(map(_waiting_ns, endings)) > max(least, _LEAST_WAIT_NS):
            yield WAITS


def _is_beyond_doubt(endings: Sequence[Ending]) -> bool:
    """Spares a slow program more trials."""
    return all(each.idle_ns + each.parallel_ns > max(each.wall_ns / 4, 1e8) for each in endings)


def _was_late(side: Ending, other: Ending) -> bool:
    """Whether it ended later than its CPU time explains, as after a wait that comes seldom.

    Other work can delay it a little, so that counts only if it has also waited more often.
    """
    explained = other.wall_ns * max(1, side.cpu_ns / max(other.cpu_ns, 1))
    factor = _LATE_FACTOR if side.waits > other.waits else _LATE_IN_ANY_CASE
    return side.wall_ns > explained * factor + _LATE_NS
