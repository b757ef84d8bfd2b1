"""Turns perf stat's readings into measurements, one round for each block."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from profmatrix.profilers.common.hybrid import placement_warning
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_stat.hybrid import placement, whole_readings
from profmatrix.profilers.perf_stat.parse import parse
from profmatrix.profilers.perf_stat.readings import Block, Reading
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

IPC = "instructions_per_cycle"
_NS_PER_UNIT = {
    "s": 10**9,
    "msec": 10**6,
    "ms": 10**6,
    "usec": 1000,
    "us": 1000,
    "ns": 1,
    "nsec": 1,
}
# The clocks count kernel time too, whatever modifier perf puts on them.
_CLOCK = re.compile(r"((?:task|cpu)-clock)(?:-msecs)?(?::\w+)?")
_INSTRUCTIONS = re.compile(r"(?P<core>\w+/)?instructions(?P<ending>[:/].*)?")


@dataclass(frozen=True)
class _Figure:
    unit: str
    value: float | None
    running_share: float | None = None
    relative_error: float | None = None


def read(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    blocks: list[Block] = []
    for source in sources:
        found, damage = parse(source)
        blocks += found
        yield from (finding("truncated", message) for message in damage[:10])
    rounds = [_figures(block) for block in blocks]
    yield from batches_of(
        "measurements",
        (
            {"round": number, "metric": metric, **asdict(figure)}
            for number, figures in enumerate(rounds)
            for metric, figure in figures.items()
        ),
    )
    yield from _notes(blocks, rounds)
    commands = list(dict.fromkeys(block.command for block in blocks if block.command))
    if len(commands) > 1:
        yield finding(
            "warning", f"{len(commands)} different commands were read as rounds of one run"
        )
    if commands:
        yield RunFacts(command=commands[0].split())


def _metric(event: str) -> str:
    clock = _CLOCK.fullmatch(event)
    return clock[1] if clock else event


def _figures(block: Block) -> dict[str, _Figure]:
    parts: dict[str, dict[str, Reading]] = defaultdict(dict)
    for reading in [*block.readings, *whole_readings(block)]:
        # An event that is in several groups is counted several times over: keep the first.
        parts[_metric(reading.event)].setdefault(reading.part, reading)
    figures = {metric: _total(list(readings.values())) for metric, readings in parts.items()}
    shares = {metric: _Figure("ratio", share) for metric, share in placement(block).items()}
    return figures | _instructions_per_cycle(figures) | shares


def _total(readings: list[Reading]) -> _Figure:
    """The sum over intervals, CPUs or threads."""
    unit = readings[0].unit
    scale = _NS_PER_UNIT.get(unit, 1)
    unit = "ns" if unit in _NS_PER_UNIT else unit or "count"
    values = [reading.value for reading in readings if reading.value is not None]
    if not values:
        return _Figure(unit, None)
    shares = [r.running_share for r in readings if r.value is not None and r.running_share]
    error = readings[0].relative_error if len(readings) == 1 else None
    return _Figure(unit, float(sum(values) * scale), fmean(shares) if shares else None, error)


def _instructions_per_cycle(figures: dict[str, _Figure]) -> dict[str, _Figure]:
    """One for each kind of core, and one for the whole run."""
    derived: dict[str, _Figure] = {}
    for metric, instructions in sorted(figures.items(), key=lambda item: "/" in item[0]):
        name = _INSTRUCTIONS.fullmatch(metric)
        if name is None:
            continue
        twins = (metric.replace("instructions", event) for event in ("cycles", "cpu-cycles"))
        cycles = next((figures[twin] for twin in twins if twin in figures), None)
        if cycles is None:
            continue
        if instructions.value is None or not cycles.value:
            derived.setdefault(IPC, _Figure("ratio", None))
            continue
        ratio = instructions.value / cycles.value
        if name["core"]:
            derived[f"{name['core']}{IPC}/"] = _Figure("ratio", ratio)
        if IPC not in derived or derived[IPC].value is None:
            derived[IPC] = _Figure("ratio", ratio)
    return derived


def _notes(blocks: list[Block], rounds: list[dict[str, _Figure]]) -> Iterator[Batch]:
    absent: dict[str, dict[str, None]] = defaultdict(dict)
    for block, figures in zip(blocks, rounds, strict=True):
        for reading in block.readings:
            if reading.absent and figures[_metric(reading.event)].value is None:
                absent[reading.absent][reading.event] = None
    cgroups = dict.fromkeys(r.cgroup for block in blocks for r in block.readings if r.cgroup)
    if len(cgroups) > 1:
        yield finding(
            "warning",
            f"{len(cgroups)} cgroups were counted ({', '.join(list(cgroups)[:5])}), and only the "
            "first count of each event is read: record one cgroup to a file",
        )
    if events := absent["<not supported>"]:
        yield finding(
            "note",
            f"not supported, so NULL: {', '.join(events)}. The machine has no hardware counter "
            "for them, as is usual in a virtual machine.",
        )
    if events := absent["<not counted>"]:
        yield finding("note", f"not counted, so NULL: {', '.join(events)}")
    scaled = {
        metric: None
        for figures in rounds
        for metric, figure in figures.items()
        if (figure.running_share or 1) < 1
    }
    if scaled:
        yield finding(
            "note",
            f"estimates, scaled up from part of the run (see running_share): {', '.join(scaled)}",
        )
    yield from placement_warning(placement(blocks[-1]) if blocks else {})
    if any(metric.endswith((":u", "/u")) for figures in rounds for metric in figures):
        yield finding(
            "note",
            "events that end in u leave out the kernel; perf adds it by itself where "
            "kernel.perf_event_paranoid is 2",
        )
