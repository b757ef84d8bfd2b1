"""Draws timelines as one standalone SVG: no script, one above the other on one scale."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from profmatrix.render import units
from profmatrix.render.names import clipped, short_name
from profmatrix.render.templating import render_template
from profmatrix.render.timeline.load import load_timeline
from profmatrix.render.timeline.model import Bar, Budget, Lane, Timeline
from profmatrix.store.database import Database

WIDTH, LEFT, PLOT = 1360, 140, 1200
SLIDE_HEIGHT = WIDTH * 9 // 16
SVG_BUDGET = Budget(exact=10_000, merged=10_000, slices=PLOT)
CAMPAIGN_BUDGET = Budget(exact=1000, merged=1200, slices=PLOT // 2)
CAMPAIGN_TITLE = "Runs, by host and profiler"
_ROW, _WARP_ROW, _GROUP, _LETTER = 16, 5, 22, 0.62
_HEAD, _FOOT, _LANE_GAP, _TEXT_HEIGHT = 64, 14, 4, 11
_LEAST_ROOM = 48  # for a panel's lanes
_LEGIBLE_SQUEEZE = 0.75  # below it, a group's name moves from its band to the margin
_SMALLEST_FONT = 6
_NAME_BYTES = 1_500_000  # for all tooltips together
_MOST_LINKS = 500


class _Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    style: str
    tooltip: str
    label: str


class _Scale(NamedTuple):
    across: float  # pixels a nanosecond
    squeeze: float  # of all heights
    name_width: int

    @property
    def font_size(self) -> float:
        return round(min((_ROW - 2) * self.squeeze, 10), 1)


@dataclass
class _Panel:
    title: str
    caption: str
    top: float
    has_warps: bool
    bottom: float = 0
    bands: list[tuple[float, float]] = field(default_factory=list)
    groups: list[tuple[float, str]] = field(default_factory=list)
    lanes: list[tuple[float, str]] = field(default_factory=list)
    boxes: list[_Box] = field(default_factory=list)
    start_ticks: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)

    def label(self, labels: list[tuple[float, str]], y: float, text: str) -> None:
        """Left out where it would run into the one above."""
        if all(y - each[-1][0] >= _TEXT_HEIGHT for each in (self.groups, self.lanes) if each):
            labels.append((round(y, 1), text))


def timeline_svg(
    timelines: Sequence[tuple[str, Timeline]], *, inline: bool = False, tall: bool = False
) -> str:
    """Each timeline under its title. `inline` leaves the styles to the page around it.

    Unless it may be `tall`, its lanes are squeezed until it has the shape of a slide.
    """
    length = max(max(timeline.length for _, timeline in timelines), 1)
    lanes = [lane for _, timeline in timelines for lane in timeline.lanes]
    wanted = sum(_height(group) for _, timeline in timelines for group in _groups(timeline))
    room = max(SLIDE_HEIGHT - (_HEAD + _FOOT) * len(timelines), _LEAST_ROOM * len(timelines))
    squeeze = 1 if inline or tall else min(room / (wanted or 1), 1)
    scale = _Scale(PLOT / length, squeeze, _name_width([b.name for o in lanes for b in o.bars]))
    panels: list[_Panel] = []
    for title, timeline in timelines:
        panels.append(_panel(title, timeline, panels[-1].bottom + _FOOT if panels else 0, scale))
    return render_template(
        "timeline.svg",
        panels=panels,
        ticks=list(_ticks(length, in_microseconds=any(lane.is_warp for lane in lanes))),
        width=WIDTH,
        height=round(panels[-1].bottom + _FOOT),
        inline=inline,
        tall=tall,
        font_size=scale.font_size,
    )


def campaign_svg(database: Database) -> str:
    """When each current run was measured."""
    timeline = load_timeline(database, None, CAMPAIGN_BUDGET)
    return timeline_svg([(CAMPAIGN_TITLE, timeline)])


def _name_width(names: list[str]) -> int:
    """Tooltips hold whole names, unless that would outweigh the picture."""
    sizes = {name: len(name.encode()) + 5 * sum(map(name.count, "<>&'\"")) for name in set(names)}
    for width in (100_000, 400, 200, 120, 80, 50):
        if sum(sizes[name] * min(width / (len(name) or 1), 1) for name in names) < _NAME_BYTES:
            return width
    return 30


def _groups(timeline: Timeline) -> list[list[Lane]]:
    return [list(lanes) for _, lanes in itertools.groupby(timeline.lanes, attrgetter("group"))]


def _pitch(lane: Lane) -> int:
    return _WARP_ROW if lane.is_warp else _ROW


def _height(group: list[Lane]) -> int:
    return _GROUP + sum(lane.rows * _pitch(lane) + _LANE_GAP for lane in group)


def _panel(title: str, timeline: Timeline, top: float, scale: _Scale) -> _Panel:
    has_warps = any(lane.is_warp for lane in timeline.lanes)
    panel = _Panel(clipped(title, 130), timeline.caption, top, has_warps)
    y, is_legible = top + _HEAD, scale.squeeze >= _LEGIBLE_SQUEEZE
    anchors: dict[int | None, str] = {}
    for number, group in enumerate(_groups(timeline)):
        height = _height(group) * scale.squeeze
        if is_legible:
            panel.bands.append((round(y, 1), round(18 * scale.squeeze, 1)))
        elif number % 2 == 0:
            panel.bands.append((round(y, 2), round(height, 2)))
        name_at = y + (13 * scale.squeeze if is_legible else min(height / 2 + 4, _TEXT_HEIGHT))
        panel.label(panel.groups, name_at, clipped(group[0].group, 150 if is_legible else 20))
        for lane, tops, pitch in _rows(group, y, scale.squeeze):
            if is_legible or not lane.is_warp:
                middle = (tops[0] + tops[-1] + pitch) / 2
                panel.label(panel.lanes, middle + 3, clipped(lane.label, 19))
            # Merged bars first, so that they never cover an exact one.
            for bar in sorted(lane.bars, key=lambda bar: not bar.merged):
                panel.boxes.append(box := _box(bar, lane, tops[bar.row], pitch, scale))
                anchors[bar.span_id] = f"{box.x} {box.y + box.height / 2:.1f}"
                if is_legible and lane.is_warp and bar.span_id is not None:
                    panel.start_ticks.append(f"M{box.x} {box.y - 2:g}v6")
        y += height
    launched = [bar for lane in timeline.lanes for bar in lane.bars if bar.launch is not None]
    launched.sort(key=lambda bar: -bar.length)
    panel.links = [f"M{anchors[b.launch]}L{anchors[b.span_id]}" for b in launched[:_MOST_LINKS]]
    panel.bottom = round(y, 1)
    return panel


def _rows(
    group: list[Lane], top: float, squeeze: float
) -> Iterator[tuple[Lane, list[float], float]]:
    """Each lane with the tops of its rows and their height."""
    if group[0].is_warp and squeeze < _LEGIBLE_SQUEEZE:
        # Rows this thin would blend, so an SM's bars of ns all go above its bars of cycles.
        half = _height(group) * squeeze * 0.45
        pitch = half / len(group)
        for number, lane in enumerate(group):
            yield lane, [top + number * pitch + row * half for row in range(lane.rows)], pitch
        return
    top += _GROUP * squeeze
    for lane in group:
        pitch = _pitch(lane) * squeeze
        yield lane, [top + row * pitch for row in range(lane.rows)], pitch
        top += lane.rows * pitch + _LANE_GAP * squeeze


def _box(bar: Bar, lane: Lane, y: float, pitch: float, scale: _Scale) -> _Box:
    width = round(max(bar.length * scale.across, 1 if bar.merged or lane.is_warp else 0.6), 1)
    style, label = f"c{bar.colour}", ""
    name = short_name(bar.name, min(scale.name_width, 50) if bar.merged else scale.name_width)
    if bar.merged:
        style += f" m{min(bar.busy // 34, 2)}"
        tooltip = f"{units.counted(bar.merged, 'span')} merged" + (name and f"; longest: {name}")
    elif lane.is_warp:
        tooltip = f"{name}: {bar.detail}"
    else:
        when = f"{units.duration(bar.length)} at {units.duration(bar.start)}"
        tooltip = f"{name}\n{when}\n{clipped(bar.detail, 200)}"
        if width > 40 and scale.font_size >= _SMALLEST_FONT:
            label = short_name(bar.name, int((width - 6) / (_LETTER * scale.font_size)))
    height = round(pitch * 0.875 if pitch > 2 else pitch, 3)
    x = round(LEFT + bar.start * scale.across, 1)
    return _Box(x, round(y, 3), width, height, style, tooltip, label)


def _ticks(length: int, in_microseconds: bool) -> Iterator[tuple[float, str]]:
    """Steps of 1, 2 or 5 times a power of ten. A short warp log gets one per microsecond."""
    rough = max(length / (24 if in_microseconds else 12), 1000 if in_microseconds else 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    scale, unit = next(entry for entry in reversed(units.TIME_STEPS) if step >= entry[0])
    for time in range(0, length + 1, step):
        yield round(LEFT + time * PLOT / length, 1), f"{time // scale:,} {unit}"
