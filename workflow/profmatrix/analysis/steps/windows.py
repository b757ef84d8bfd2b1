"""Where a rank's steps begin and end, and which steps of a run are unlike the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from profmatrix.analysis.steps.intervals import NONE, Numbers, looked_up, order_by
from profmatrix.analysis.steps.trace import Role, Trace
from profmatrix.store.database import Row

WARM_UP, CUT_OFF = "warm-up", "cut off"
_SLOWER_WARM_UP = 1.3
# A first or last step is cut off if it has under this share of the work of every other step.
_LEAST_WORK_AMONG_MANY, _LEAST_WORK_AMONG_FEW, _LEAST_WORK_OF_TWO = 0.9, 0.5, 0.1


class Steps:
    """A step lasts until its range and all the work that it launched have ended.

    It begins no earlier than the step before it ends, so that a host that runs ahead of its
    device makes no step look short, and no time counts twice.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.rows = rows = _outermost_steps(trace)
        self.name = trace.labels.names[trace.names(rows)[0]] if len(rows) else None
        numbers = [trace.labels.step_numbers[label] for label in trace.label[rows].tolist()]
        is_numbered = None not in numbers and len(set(numbers)) == len(numbers)
        self.numbers: list[int] = numbers if is_numbered else list(range(len(rows)))

        work = trace.work[trace.launches[trace.work] != NONE]
        launched_at = trace.start[trace.launches[work]]
        owners = _holding(trace.start[rows], trace.end[rows], launched_at)
        ends = np.append(trace.end[rows], 0)
        np.maximum.at(ends, owners, trace.end[work])
        backlog = trace.end[work][launched_at < trace.start[rows].min(initial=1 << 62)]
        reach = np.maximum.accumulate(np.append(backlog.max(initial=0), ends[:-1]))
        self.starts, self.ends = np.maximum(trace.start[rows], reach[:-1]), reach[1:]

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, times: Numbers) -> Numbers:
        """The place of the step that lasts at each time, or NONE."""
        return _holding(self.starts, self.ends, times)

    def of(self, rows: Numbers) -> Numbers:
        """The place of the step in which the host started each span, or NONE."""
        trace, launches = self._trace, self._trace.launches[rows]
        times = trace.start[np.where(launches == NONE, rows, launches)]
        found = _holding(trace.start[self.rows], trace.end[self.rows], times)
        is_orphan = (launches == NONE) & (trace.role[rows] < Role.CALL)
        found[is_orphan] = self.at(times[is_orphan])
        return found


def _holding(starts: Numbers, ends: Numbers, times: Numbers) -> Numbers:
    places = np.searchsorted(starts, times, "right") - 1
    return np.where(times < looked_up(ends, places), places, NONE)


def _outermost_steps(trace: Trace) -> Numbers:
    """In order. Of several sorts of step, such as `train` and `eval`, the one with most time."""
    rows = trace.rows(Role.STEP)
    rows = rows[trace.lengths(rows) > 0]
    if not len(rows):
        return rows
    rows = rows[trace.names(rows) == np.bincount(trace.names(rows), trace.lengths(rows)).argmax()]
    rows = rows[order_by(trace.start[rows], -trace.end[rows])]
    reach = np.maximum.accumulate(trace.end[rows])
    return rows[np.append(True, trace.end[rows][1:] > reach[:-1])]


def odd_steps(rows: Sequence[Row]) -> dict[int, str]:
    """Why steps are set aside, by number. `rows` are those of step_summaries, of all ranks."""
    durations: dict[int, int] = defaultdict(int)
    work: dict[int, int] = defaultdict(int)
    for row in rows:
        durations[row["step"]] = max(durations[row["step"]], row["duration_ns"])
        work[row["step"]] += row["calls"]
    numbers = sorted(durations)
    odd = {}
    if len(numbers) > 1:
        middle = numbers[1:-1]
        share = (_LEAST_WORK_OF_TWO, _LEAST_WORK_AMONG_FEW, _LEAST_WORK_AMONG_MANY)[len(middle[:2])]
        for end, other in ((numbers[0], numbers[-1]), (numbers[-1], numbers[0])):
            if work[end] < share * min(work[number] for number in middle or [other]):
                odd[end] = CUT_OFF
    whole = [number for number in numbers if number not in odd]
    earlier, later = whole[: len(whole) // 2], [durations[n] for n in whole[len(whole) // 2 :]]
    for number in earlier:
        if durations[number] <= max(_SLOWER_WARM_UP * median(later), *later):
            break
        odd[number] = WARM_UP
    return odd
