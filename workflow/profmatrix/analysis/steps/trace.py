"""One rank's spans as arrays, with what ties a kernel to the call that launched it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from profmatrix.analysis.queries import query
from profmatrix.analysis.steps.intervals import NONE, Mask, Numbers, looked_up, order_by
from profmatrix.analysis.streaming import stream
from profmatrix.store.database import Database


class Role(IntEnum):
    """sql/roles.sql tells them apart."""

    IGNORED = 0
    KERNEL, COLLECTIVE, COPY, CALL = 1, 2, 3, 4
    STEP, OPERATOR, MODULE, LOADER, HOST_COLLECTIVE = 5, 6, 7, 8, 9
    FRAME, BUILT_IN, RANGE = 10, 11, 12


DEVICE_WORK = (Role.KERNEL, Role.COLLECTIVE, Role.COPY)


class Labels:
    """A run's distinct sorts of span. A name is known by its place in `names`."""

    def __init__(self, database: Database, run_id: str, step: str | None) -> None:
        rows = database.execute(query(__file__, "labels"), {"step": step}, [run_id]).fetchall()
        hashes, roles, names, self._attributes, self.step_numbers = zip(*rows, strict=True)
        self.names: list[str] = []
        self._places: dict[str, int] = {}
        self.hashes = np.array(hashes, np.uint64)
        self.roles = np.array([Role[role or "IGNORED"] for role in roles], np.int8)
        self.name_of = np.array(list(map(self.place_of, names)))

    def place_of(self, name: str) -> int:
        if name not in self._places:
            self._places[name] = len(self.names)
            self.names.append(name)
        return self._places[name]

    def attributes(self, label: int) -> dict[str, Any]:
        found = json.loads(self._attributes[label] or "{}")
        return found if isinstance(found, dict) else {}

    def renamed(self, labels: Numbers, key: str, otherwise: Numbers) -> Numbers:
        """For each label, the name that its attribute `key` gives, or else `otherwise`."""
        places = np.full(len(self.roles), NONE)
        for label in np.flatnonzero(np.bincount(labels)).tolist():
            if self._attributes[label] and (name := self.attributes(label).get(key)):
                places[label] = self.place_of(str(name))
        return np.where(places[labels] == NONE, otherwise, places[labels])


class Trace:
    """Times count from `origin`. A `lane` is a device for its work, and else a thread."""

    def __init__(self, labels: Labels, rank: int | None, columns: list[Numbers]) -> None:
        self.labels, self.rank = labels, rank
        self.label, self.start, self.end, self.lane, self.correlation = columns
        self.origin = int(self.start.min())
        self.start -= self.origin
        self.end -= self.origin
        self.role = labels.roles[self.label]
        self.has_kernels = bool(self.is_any(Role.KERNEL, Role.COLLECTIVE).any())

    def is_any(self, *roles: Role) -> Mask:
        return np.isin(np.arange(len(Role)), roles)[self.role]

    def rows(self, *roles: Role) -> Numbers:
        return np.flatnonzero(self.is_any(*roles))

    def names(self, rows: Numbers) -> Numbers:
        return self.labels.name_of[self.label[rows]]

    def lengths(self, rows: Numbers) -> Numbers:
        return self.end[rows] - self.start[rows]

    def by_lane(self, rows: Numbers) -> dict[int, Numbers]:
        """The places in `rows` that belong to each lane."""
        order = np.argsort(self.lane[rows], kind="stable")
        lanes, firsts = np.unique(self.lane[rows[order]], return_index=True)
        return dict(zip(lanes.tolist(), np.split(order, firsts[1:]), strict=False))

    @cached_property
    def work(self) -> Numbers:
        """The device's kernels and copies; without kernels, what the host computes and sends."""
        if self.has_kernels:
            return self.rows(*DEVICE_WORK)
        return self.rows(Role.OPERATOR, Role.HOST_COLLECTIVE)

    @cached_property
    def launches(self) -> Numbers:
        """For each row, the earliest call with its correlation id, if it is a device's work."""
        calls = np.flatnonzero(self.is_any(Role.CALL) & (self.correlation != 0))
        calls = calls[order_by(self.correlation[calls], self.start[calls])]
        ids, work = self.correlation[calls], self.rows(*DEVICE_WORK)
        places = np.searchsorted(ids, self.correlation[work])
        is_found = np.append(ids, 0)[places] == self.correlation[work]
        launches = np.full(len(self.label), NONE)
        launches[work] = np.where(is_found, looked_up(calls, places), NONE)
        return launches


def rank_traces(database: Database, run_id: str, labels: Labels) -> Iterator[Trace]:
    """One at a time. Processes of one file that each use a device count as ranks."""
    found = database.execute(
        """SELECT rank, list(DISTINCT pid ORDER BY pid) FILTER (kind = 'kernel' AND pid IS NOT NULL)
        FROM (SELECT DISTINCT rank, pid, kind FROM spans) GROUP BY rank ORDER BY rank""",
        runs=[run_id],
    ).fetchall()
    units = [(rank, rank, None) for rank, _ in found]
    if any(len(pids or ()) > 1 for _, pids in found):
        processes = ((rank, pid) for rank, pids in found for pid in pids or ())
        units = [(number, *process) for number, process in enumerate(processes)]
    for number, rank, pid in units:
        batches = stream(database, query(__file__, "events"), [run_id], {"rank": rank, "pid": pid})
        parts: list[list[np.ndarray]] = [[], [], [], [], []]
        for batch in batches:
            hashes, *others = map(np.from_dlpack, batch.columns)
            for part, column in zip(
                parts, [labels.hashes.searchsorted(hashes), *others], strict=True
            ):
                part.append(column)
        if parts[0]:
            yield Trace(labels, number, [np.concatenate(parts.pop(0)) for _ in range(5)])
