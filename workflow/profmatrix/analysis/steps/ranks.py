"""The analysis of one rank: its steps' make-up, its operators and its longest gaps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from profmatrix.analysis.steps.activity import Activity, activities
from profmatrix.analysis.steps.collectives import collective_names
from profmatrix.analysis.steps.host import Host
from profmatrix.analysis.steps.intervals import NONE, Numbers, order_by
from profmatrix.analysis.steps.operators import Calls, operator_calls, operator_rows
from profmatrix.analysis.steps.parts import Parts
from profmatrix.analysis.steps.trace import Role, Trace
from profmatrix.analysis.steps.windows import Steps
from profmatrix.store.database import Row

_GAPS, _NAMES_IN_GAP, _PATHS = 10, 3, 30
_ADDING_UP = ("compute_ns", "exposed_communication_ns", "copy_ns")
_MARKERS = (Role.MODULE, Role.LOADER, Role.FRAME, Role.BUILT_IN, Role.RANGE)


class RankAnalysis:
    """Holds rows, and nothing of the trace."""

    def __init__(self, trace: Trace, steps: Steps) -> None:
        calls = operator_calls(trace)
        self.operators = list(operator_rows(trace, calls))
        self.parts = Parts(trace.rank, steps.numbers)
        self.steps: list[Row] = []
        self.gaps: list[Row] = []
        if len(steps):
            devices = activities(trace, steps.starts[0], steps.ends[-1])
        elif len(calls.rows) and trace.has_kernels:
            devices = activities(trace, trace.start[trace.work].min(), trace.end[trace.work].max())
        else:
            return
        host = Host(trace, steps)
        self.gaps = _longest_gaps(trace, steps, devices, host)
        if len(steps):
            self.steps = list(_step_rows(trace, steps, devices))
            self._add_work(trace, steps, devices, calls)
            self._add_host_code(steps, devices, host, trace.labels.names)

    def _add_work(self, trace: Trace, steps: Steps, devices: list[Activity], calls: Calls) -> None:
        kinds = {"kernel": (Role.KERNEL, Role.COLLECTIVE), "copy": (Role.COPY,)}
        if not trace.has_kernels:
            kinds |= {"api": (Role.CALL,), "marker": _MARKERS}
        for scope, roles in kinds.items():
            rows = trace.rows(*roles)
            self.parts.add(scope, steps.of(rows), trace.names(rows), trace.lengths(rows))
        self.parts.add("operator", places := steps.of(calls.rows), calls.names, calls.times)
        self.parts.add("compute", places, calls.names, calls.times * calls.is_compute)
        rows = np.concatenate([device.collectives for device in devices])
        hidden = [
            d.compute.within(trace.start[d.collectives], trace.end[d.collectives]) for d in devices
        ]
        exposed = (trace.lengths(rows) - np.concatenate(hidden)) // len(devices)
        self.parts.add("collective", steps.of(rows), collective_names(trace, rows), exposed)

    def _add_host_code(
        self, steps: Steps, devices: list[Activity], host: Host, names: list[str]
    ) -> None:
        idle = np.diff(sum(device.not_held.before(host.bounds) for device in devices))
        segments = np.flatnonzero(idle)
        idle, places = idle[segments] // len(devices), steps.at(host.bounds[segments])
        idle[places == NONE] = 0
        owners = host.names[segments]
        longest = np.zeros(len(names), np.int64)
        np.maximum.at(longest, owners, idle)
        segment_of = np.zeros(len(names), np.int64)
        is_longest = idle == longest[owners]
        segment_of[owners[is_longest]] = segments[is_longest]
        places, owners, _, times = self.parts.add("host", places, owners, idle)
        totals = np.bincount(owners, times)
        for name in np.argsort(-totals)[: min(_PATHS, np.count_nonzero(totals))].tolist():
            self.parts.paths[name] = host.path(segment_of[name])
        order = order_by(places, -times)
        for largest in order[np.diff(places[order], prepend=NONE) != 0].tolist():
            self.steps[places[largest]]["idle_in"] = names[owners[largest]]


def _step_rows(trace: Trace, steps: Steps, devices: Sequence[Activity]) -> Iterator[Row]:
    """With several devices, each part is their mean."""
    splits = [device.split(steps.starts, steps.ends) for device in devices]
    columns: dict[str, Numbers] = {
        key: np.sum([split[key] for split in splits], axis=0) // len(splits) for key in splits[0]
    }
    columns["start_ns"] = steps.starts + trace.origin
    columns["duration_ns"] = steps.ends - steps.starts
    columns["idle_ns"] = columns["duration_ns"] - sum(columns[key] for key in _ADDING_UP)
    columns["calls"] = np.bincount(steps.of(trace.work) + 1, minlength=len(steps) + 1)[1:]
    own = {"name": steps.name, "rank": trace.rank, "is_on_device": trace.has_kernels}
    table = np.column_stack(list(columns.values())).tolist()
    for number, values in zip(steps.numbers, table, strict=True):
        yield {**own, "step": number, **dict(zip(columns, values, strict=True))}


def _longest_gaps(trace: Trace, steps: Steps, devices: Sequence[Activity], host: Host) -> list[Row]:
    gaps = [
        (int(device.gap_starts[gap]), int(device.gap_ends[gap]), device.cause(gap))
        for device in devices
        for gap in np.argsort(device.gap_starts - device.gap_ends, kind="stable")[:_GAPS]
    ]
    rows = []
    for start, end, cause in sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_GAPS]:
        (step,) = steps.at(np.array([(start + end) // 2]))
        ran = host.during(start, end, _NAMES_IN_GAP)
        rows.append(
            {
                "rank": trace.rank,
                "step": None if step == NONE else steps.numbers[step],
                "start_ns": start + trace.origin,
                "duration_ns": end - start,
                "cause": cause,
                "host": [name for name, _ in ran],
                "host_ns": [time for _, time in ran],
            }
        )
    return rows
