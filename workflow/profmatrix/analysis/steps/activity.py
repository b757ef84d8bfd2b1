"""What a rank's devices do at each moment: compute, communicate, copy, or wait and why."""

from __future__ import annotations

import numpy as np

from profmatrix.analysis.steps.intervals import NONE, Coverage, Mask, Numbers, looked_up
from profmatrix.analysis.steps.trace import Role, Trace

HOST_WAIT, STREAM_WAIT = "host", "stream"
_LEAST_USE = 0.01  # of the busiest device's work; one with less is no part of the steps


class Activity:
    """Of one device, or of the host where there is none, between two times."""

    def __init__(self, trace: Trace, rows: Numbers, first: int, last: int) -> None:
        def union(*roles: Role) -> Coverage:
            chosen = rows[np.isin(trace.role[rows], roles)]
            return Coverage(trace.start[chosen], trace.end[chosen])

        computing, sending = (Role.KERNEL, Role.OPERATOR), (Role.COLLECTIVE, Role.HOST_COLLECTIVE)
        self.collectives = rows[np.isin(trace.role[rows], sending)]
        self.compute, self._communication = union(*computing), union(*sending)
        self._either = union(*computing, *sending)
        self._busy = busy = Coverage(trace.start[rows], trace.end[rows])

        starts, ends = np.append(first, busy.ends), np.append(busy.starts, last)
        launches = np.append(trace.launches[rows[busy.openers]], NONE)
        # With nothing to follow, or no device, there is only the host to wait for.
        is_late = (looked_up(trace.start, launches) > starts) | (not trace.has_kernels)
        is_late[-1] = True
        starts, ends = starts.clip(first, last), ends.clip(first, last)
        is_gap = ends > starts
        self.gap_starts, self.gap_ends = starts[is_gap], ends[is_gap]
        self.is_late = is_late[is_gap]
        self.is_held = (~is_late & (launches != NONE))[is_gap]
        self.not_held = self._gaps(~self.is_held)

    def _gaps(self, chosen: Mask) -> Coverage:
        return Coverage(self.gap_starts[chosen], self.gap_ends[chosen])

    def split(self, starts: Numbers, ends: Numbers) -> dict[str, Numbers]:
        """These windows' columns of step_summaries."""
        compute, either, busy = (
            union.within(starts, ends) for union in (self.compute, self._either, self._busy)
        )
        return {
            "compute_ns": compute,
            "communication_ns": self._communication.within(starts, ends),
            "exposed_communication_ns": either - compute,
            "copy_ns": busy - either,
            "idle_ns": ends - starts - busy,
            "host_wait_ns": self._gaps(self.is_late).within(starts, ends),
            "stream_wait_ns": self._gaps(self.is_held).within(starts, ends),
        }

    def cause(self, gap: int) -> str | None:
        return HOST_WAIT if self.is_late[gap] else STREAM_WAIT if self.is_held[gap] else None


def activities(trace: Trace, first: int, last: int) -> list[Activity]:
    if not trace.has_kernels:
        return [Activity(trace, trace.work[~is_in_loader(trace, trace.work)], first, last)]
    devices = [trace.work[places] for places in trace.by_lane(trace.work).values()]
    used = [int(trace.lengths(rows[trace.role[rows] != Role.COPY]).sum()) for rows in devices]
    return [
        Activity(trace, rows, first, last)
        for rows, time in zip(devices, used, strict=True)
        if time >= _LEAST_USE * max(used)
    ]


def is_in_loader(trace: Trace, rows: Numbers) -> Mask:
    """Operators that prepare the next batch are not the model's work."""
    loaders, found = trace.rows(Role.LOADER), np.zeros(len(rows), bool)
    for lane, places in trace.by_lane(loaders).items():
        loading = Coverage(trace.start[loaders[places]], trace.end[loaders[places]])
        found |= (trace.lane[rows] == lane) & loading.holds(trace.start[rows])
    return found
