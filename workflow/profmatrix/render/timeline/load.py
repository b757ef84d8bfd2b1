"""Reads a run's spans into a Timeline. DuckDB picks the longest and merges the rest."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

from profmatrix.analysis.breakdown import LONGEST, LONGEST_PER_LANE
from profmatrix.analysis.queries import query
from profmatrix.render import units
from profmatrix.render.names import visible
from profmatrix.render.timeline.lanes import arrange_lanes
from profmatrix.render.timeline.model import FAILED_COLOUR, Bar, Budget, Lane, Timeline, colour_of
from profmatrix.store.database import Database, Row

DEEPEST_ROW = 23
_sql = partial(query, __file__)


def load_timeline(
    database: Database, run_id: str | None, budget: Budget, pinned: Collection[int] = ()
) -> Timeline:
    """A run's spans or, for None, the current runs themselves. `pinned` spans stay exact."""
    source = _sql("run_source" if run_id else "campaign_source")

    def ask(text: str, **values: Any) -> list[Row]:
        return database.rows(source + text, {"run": run_id, **values}, [run_id] if run_id else [])

    lanes = ask(_sql("lanes"))
    if not lanes:
        return Timeline()
    builder = _Builder(lanes)
    builder.timeline.noun = "span" if run_id else "run"
    room_for_all = budget.exact
    if run_id and any(lane.is_warp for lane in builder.timeline.lanes):
        builder.widen_to_log(database.rows(_sql("warp_log"), runs=[run_id]))
        # A warp has two bars, but short ones: a GPU's whole first wave fits unmerged.
        budget = budget.shared_by(2)
    if builder.timeline.spans <= room_for_all:
        builder.add_exact(ask(_sql("exact"), ids=None))
        return builder.timeline

    ids = set(pinned)
    has_launches = len({lane["device"] is None for lane in lanes}) == 2
    room = budget.exact * 2 // 3 if has_launches else budget.exact
    if count := _per_lane([lane["spans"] for lane in lanes], room):
        ids.update(row["span_id"] for row in ask(LONGEST_PER_LANE, count=count))
    else:
        ids.update(row["span_id"] for row in ask(LONGEST, count=room))
    if has_launches:
        calls = ask(
            _sql("launches"), ids=json.dumps(list(ids)), count=budget.exact - room + len(pinned)
        )
        ids.update(row["span_id"] for row in calls)
    chosen = json.dumps(list(ids))
    builder.add_exact(ask(_sql("exact"), ids=chosen))

    crowded = sum(lane["spans"] > count for lane in lanes)
    slices = max(min(budget.slices, budget.merged // max(crowded, 1)), 1)
    width = builder.timeline.length // slices + 1
    builder.add_merged(ask(_sql("merged"), ids=chosen, origin=builder.origin, slice=width))
    return builder.timeline


def _per_lane(sizes: list[int], room: int) -> int:
    """The most spans that each lane may keep, given that short lanes leave room for others."""
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if size > share:
            return share
        room -= size
    return max(sizes)


class _Builder:
    def __init__(self, rows: list[Row]) -> None:
        self.lanes = arrange_lanes(rows)
        self.extents = {row["lane"]: row for row in rows}
        self.origin = min(row["start_ns"] for row in rows)
        self.timeline = Timeline(
            length=max(row["end_ns"] for row in rows) - self.origin,
            spans=sum(row["spans"] for row in rows),
            lanes=list({id(lane): lane for lane in self.lanes.values()}.values()),
        )
        self.clocks: dict[str, tuple[int, int]] = {}
        for row in rows:
            if (lane := self.lanes[row["lane"]]).is_warp:
                own = (row["start_cycle"], row["end_cycle"] or row["start_cycle"])
                first, last = self.clocks.get(lane.group, own)
                self.clocks[lane.group] = (min(first, own[0]), max(last, own[1]))

    def widen_to_log(self, sms: list[Row]) -> None:
        """A start without an end is no span, but its timer and clock still count."""
        first_ns = min([self.origin, *(sm["first_ns"] for sm in sms if sm["first_ns"] is not None)])
        self.timeline.length += self.origin - first_ns
        self.origin = first_ns
        cycles = {sm["sm"]: sm["cycles"] for sm in sms}
        for key, row in self.extents.items():
            if (lane := self.lanes[key]).is_warp and row["rank"] is None:
                first, last = self.clocks[lane.group]
                self.clocks[lane.group] = (first, max(last, first + cycles.get(row["sm"], 0)))

    def add_exact(self, spans: list[Row]) -> None:
        """A span takes the first row that is free, which nests a call under its caller."""
        row_ends: dict[int, list[int]] = defaultdict(list)
        for span in spans:
            lane = self.lanes[span["lane"]]
            start, length = span["start_ns"] - self.origin, span["duration_ns"]
            if lane.is_warp:
                self._add_warp(lane, span, start)
                continue
            ends = row_ends[id(lane)]
            row = next((index for index, end in enumerate(ends) if end <= start), len(ends))
            row = min(row, DEEPEST_ROW)
            ends[row : row + 1] = [max([start + length, *ends[row : row + 1]])]
            lane.rows = len(ends)
            name = visible(span["name"] or span["kind"] or "")
            colour = FAILED_COLOUR if span["error"] else colour_of(name)
            ids = span["span_id"], span["launch"]
            lane.bars.append(Bar(start, length, row, name, _detail(span), colour, *ids))

    def _add_warp(self, lane: Lane, span: Row, start: int) -> None:
        name, length = f"<{span['warp_id']}>", span["duration_ns"]
        detail = f"{length} ns long (offset T+{start} ns)"
        lane.bars.append(Bar(start, length, 0, name, detail, 0, span["span_id"]))
        if span["start_cycle"] is not None and span["end_cycle"] is not None:
            offset = span["start_cycle"] - self.extents[span["lane"]]["start_cycle"]
            detail = f"{span['end_cycle'] - span['start_cycle']} c long (offset C+{offset} c)"
            lane.bars.append(Bar(*self._stretched(lane, span), 1, name, detail, 1))

    def _stretched(self, lane: Lane, span: Row) -> tuple[float, float]:
        """Start and length of a span's cycles, with its SM's cycle span as the whole width."""
        first, last = self.clocks[lane.group]
        scale = max(self.timeline.length, 1) / max(last - first, 1)
        start, end = (round((span[key] - first) * scale, 3) for key in ("start_cycle", "end_cycle"))
        return start, round(max(end - start, 0), 3)

    def add_merged(self, slices: list[Row]) -> None:
        """Below a lane's exact spans; a warp's lane has no third row, so there behind them."""
        rows = {id(lane): lane.rows if lane.bars else 0 for lane in self.timeline.lanes}
        for part in slices:
            lane, count, length = self.lanes[part["lane"]], part["spans"], part["duration_ns"]
            name = "" if lane.is_warp else visible(part["name"] or "")
            busy = min(100 * part["total_ns"] // length, 100) if length else 100
            row = 0 if lane.is_warp else rows[id(lane)]
            colour = 0 if lane.is_warp else colour_of(name)
            start = part["start_ns"] - self.origin
            bar = Bar(start, length, row, name, "", colour, merged=count, busy=busy)
            lane.bars.append(bar)
            lane.rows = max(lane.rows, row + 1)
            if lane.is_warp and part["end_cycle"] is not None:
                start, length = self._stretched(lane, part)
                lane.bars.append(bar._replace(start=start, length=length, row=1, colour=1))
            self.timeline.merged += count


def _detail(span: Row) -> str:
    parts = [
        span["kind"],
        span["grid"] and f"grid {span['grid']}",
        span["workgroup"] and f"work-group {span['workgroup']}",
        span["bytes"] is not None and units.size(span["bytes"]),
        span["error"],
    ]
    return visible(" · ".join(part for part in parts if part))
