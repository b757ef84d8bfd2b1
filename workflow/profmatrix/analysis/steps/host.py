"""What the host was in at each moment, so that a device's idle time can be laid to it."""

from __future__ import annotations

import numpy as np

from profmatrix.analysis.steps.intervals import NONE, Coverage, Nesting, Numbers, looked_up
from profmatrix.analysis.steps.trace import Role, Trace
from profmatrix.analysis.steps.windows import Steps

UNMARKED = "[host code outside any range]"
_PYTHON = (Role.FRAME, Role.BUILT_IN, Role.MODULE)


class Host:
    """Time cut into segments, from `bounds[n]` to `bounds[n + 1]`, each with one innermost range.

    The threads that step and that launch kernels are taken as one: while the first waits for the
    backward pass, the second's ranges are the later ones.
    """

    def __init__(self, trace: Trace, steps: Steps) -> None:
        self._trace = trace
        self._nesting = nesting = Nesting(_ranges(trace, steps), trace.start, trace.end)
        ends = [0, trace.end.max()]
        self.bounds = np.concatenate([nesting.starts, nesting.ends, steps.starts, steps.ends, ends])
        self.bounds.sort(kind="stable")
        owners = nesting.innermost(self.bounds[:-1])
        roles = np.append(trace.role[nesting.rows], Role.STEP)
        # A built-in, such as sleep, is its caller's doing.
        is_passed_up = (roles[:-1] == Role.BUILT_IN) & (roles[nesting.parents] != Role.STEP)
        places = np.where(is_passed_up, nesting.parents, np.arange(len(nesting.rows)))
        self._owners = looked_up(places, owners)
        names = np.append(trace.names(nesting.rows), NONE)
        names[roles == Role.STEP] = trace.labels.place_of(UNMARKED)
        self.names = names[self._owners]

    def path(self, segment: int) -> list[str]:
        """The ranges around a segment within its step, outermost first."""
        trace, rows = self._trace, self._nesting.path(self._owners[segment])
        within = max(
            (n + 1 for n, row in enumerate(rows) if trace.role[row] == Role.STEP), default=0
        )
        return [trace.labels.names[trace.labels.name_of[trace.label[row]]] for row in rows[within:]]

    def during(self, start: int, end: int, count: int) -> list[tuple[str, int]]:
        """The names with most time between two moments, and that time."""
        first, last = np.searchsorted(self.bounds, [start, end], "right") - 1
        lengths = np.diff(self.bounds[first : last + 2].clip(start, end))
        totals = np.bincount(self.names[first : first + len(lengths)], lengths)
        largest = np.argsort(-totals, kind="stable")[:count].tolist()
        return [(self._trace.labels.names[n], int(totals[n])) for n in largest if totals[n]]


def _ranges(trace: Trace, steps: Steps) -> Numbers:
    def on_threads_of(rows: Numbers) -> np.ndarray:
        return np.isin(trace.lane, np.unique(trace.lane[rows]), kind="sort")

    launches = trace.launches[trace.rows(Role.KERNEL, Role.COLLECTIVE)]
    launches = launches[launches != NONE]
    marked = [Role.OPERATOR, Role.RANGE, Role.LOADER]
    if not trace.is_any(Role.OPERATOR).any():
        marked.append(Role.CALL)
    is_main = on_threads_of(steps.rows if len(steps) else launches)
    is_chosen = is_main & trace.is_any(*marked, *_PYTHON)
    is_chosen |= on_threads_of(launches) & trace.is_any(*marked)
    # Whatever a data loader calls is the data loader's time.
    loaders = np.flatnonzero(is_chosen & trace.is_any(Role.LOADER))
    rows = np.flatnonzero(is_chosen)
    rows = rows[~Coverage(trace.start[loaders], trace.end[loaders]).holds(trace.start[rows])]
    return np.concatenate([rows, loaders, steps.rows])
