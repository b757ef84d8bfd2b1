"""Why a step's time changed: which of its parts moved, and what in that part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean

from profmatrix.analysis.compare.causes import MORE_WORK, SLOWER_WORK, WAITING
from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.judging import Figure, Terms, judge
from profmatrix.analysis.compare.traces.aligning import aligned
from profmatrix.analysis.compare.traces.facts import Totals, TraceFacts
from profmatrix.analysis.compare.traces.observing import observations
from profmatrix.stats.verdict import IMPROVED, REGRESSED
from profmatrix.store.metrics import Metric, Noise

_COMMUNICATION = "exposed_communication_ns"
# They add up to a step. Each has a title, and the scopes in which to look for its culprit.
_PARTS = {
    "compute_ns": ("compute", ("compute", "kernel")),
    _COMMUNICATION: ("exposed communication", ("collective",)),
    "copy_ns": ("copies", ("copy",)),
    "idle_ns": ("idle", ("host",)),
}
_LEAST_SHARE = 0.25  # of a part's change, for a culprit
_MORE_CALLS = 1.1

Sides = tuple[TraceFacts, TraceFacts]


def make_up_rows(sides: Sides, noise: Noise, terms: Terms) -> Iterator[Comparison]:
    """Scope `step`: each part of a step, as the mean over the ranks."""
    for column, (title, _) in _PARTS.items():
        values = [[fmean(row[column] for row in rows) for rows in side.by_step] for side in sides]
        if any(map(any, values)):
            before, after = observations(sides, values)
            metric = Metric("total_ns", "ns", "total", noise=noise)
            yield judge(Figure("step", title, metric, before, after, len(_PARTS)), terms)


def explain(row: Comparison, sides: Sides) -> None:
    """A note for a step that seems to have changed, and a culprit for one that has."""
    if abs((row.ratio or 1) - 1) <= (row.threshold or 0):
        return
    changes = _changes(sides)
    listed = (f"{_PARTS[key][0]} {_signed(ns)}" for key, ns in changes.items() if ns)
    total = _signed(sum(changes.values()))
    row.add_note("culprit", f"the mean step changed by {total}: {', '.join(listed)}")
    if row.verdict not in (REGRESSED, IMPROVED):
        return
    sign = 1 if row.change > 0 else -1
    ranks = _straggler(sides, changes, sign)
    if ranks:
        changes = _changes(sides, ranks)
        what = "wait longer" if sign > 0 else "wait less"
        row.add_note("culprit", f"the other ranks {what} for rank {ranks[0]}")
    part = max(changes, key=lambda key: sign * changes[key])
    rise = sign * changes[part]
    for scope in _PARTS[part][1] if rise > 0 else ():
        before, after = (side.totals(scope, ranks) for side in sides)
        before, after, _ = aligned(before, after, scope == "kernel")
        cheaper, dearer = (before, after)[::sign]
        grown = {key: _time(dearer, key) - _time(cheaper, key) for key in dearer}
        key = max(grown, key=grown.__getitem__, default=None)
        if key is None or (scope == "compute" and not cheaper):  # that side has no operators
            continue
        if grown[key] >= _LEAST_SHARE * rise:
            rises = sum(max(sign * change, 0) for change in changes.values())
            row.culprit, row.culprit_share = dearer[key].name, min(grown[key] / rises, 1)
            row.culprit_rank = ranks[0] if ranks else None
            calls = [side[key].calls[0] if key in side else 0 for side in (cheaper, dearer)]
            work = MORE_WORK if calls[1] > _MORE_CALLS * calls[0] else SLOWER_WORK
            if sign > 0:
                row.cause = WAITING if scope in ("host", "collective") else work
            if scope == "host":
                _locate(row, sides[sign > 0])
            return
    if part == "idle_ns" and sign * _change(sides, "stream_wait_ns", ranks) > rise / 2:
        row.add_note("culprit", "the change is in streams waiting with their work already launched")
    elif rise > 0:
        row.add_note("culprit", f"no culprit: the change in {_PARTS[part][0]} is spread widely")


def _locate(row: Comparison, side: TraceFacts) -> None:
    row.culprit_path = side.path_of(str(row.culprit))
    if side.steps[0]["is_on_device"]:
        row.add_note("culprit", "the device is idle while the host is in the culprit")


def _straggler(sides: Sides, changes: dict[str, float], sign: int) -> list[int | None]:
    """The rank whose own time, outside communication, accounts for what the others wait."""
    ranks = sides[0].step_ranks
    if len(ranks) < 2 or ranks != sides[1].step_ranks:
        return []
    own = {
        rank: sign
        * (_change(sides, "duration_ns", [rank]) - _change(sides, _COMMUNICATION, [rank]))
        for rank in ranks
    }
    rank, total = max(own, key=own.__getitem__), sign * sum(changes.values())
    is_awaited = sign * changes[_COMMUNICATION] >= _LEAST_SHARE * total
    return [rank] if is_awaited and own[rank] >= max(total / 2, 2 * min(own.values())) else []


def _changes(sides: Sides, ranks: Sequence[int | None] = ()) -> dict[str, float]:
    return {column: _change(sides, column, ranks) for column in _PARTS}


def _change(sides: Sides, column: str, ranks: Sequence[int | None]) -> float:
    return sides[1].mean(column, ranks) - sides[0].mean(column, ranks)


def _time(totals: Totals, key: str) -> float:
    return totals[key].total_ns[0] if key in totals else 0


def _signed(ns: float) -> str:
    return f"{ns / 1e6:+,.3f} ms" if abs(ns) < 1e7 else f"{ns / 1e6:+,.1f} ms"
