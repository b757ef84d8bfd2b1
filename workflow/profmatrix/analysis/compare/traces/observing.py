"""Steps as observations, and what limits their worth."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median, median_low

from profmatrix.analysis.compare.comparison import Note
from profmatrix.analysis.compare.evidence import Side
from profmatrix.analysis.compare.judging import Series
from profmatrix.analysis.compare.traces.facts import TraceFacts

_STALLING = 1.15, 1.5  # a mean this far above the median, or above the lower quartile
_STRETCHES = 3
_LONGEST_PERIOD = 64  # a loader's workers
_MOST_OUTSIDE = 0.1  # of the work, or of a step's time


def step_times(sides: tuple[TraceFacts, TraceFacts]) -> tuple[list[Series], list[Note]]:
    times = _durations(sides)
    text = "some steps stall, so the observations are the mean steps of longer stretches"
    return observations(sides, times), [Note("remark", text)] * any(map(_stalls, times))


def observations(sides: tuple[TraceFacts, TraceFacts], values: list[list[float]]) -> list[Series]:
    """From each side's value in each step.

    A loader with several workers stalls only every few steps, which a median of steps would hide.
    """
    times = _durations(sides)
    if any(map(_stalls, times)):
        values = list(map(_means_of_stretches, values, map(_period, times)))
    return [Series("ns", own, range(len(own))) for own in values]


def _durations(sides: tuple[TraceFacts, TraceFacts]) -> list[list[float]]:
    """A step takes as long as its slowest rank."""
    return [[max(row["duration_ns"] for row in rows) for rows in side.by_step] for side in sides]


def _stalls(times: list[float]) -> bool:
    """Where every other step stalls, or more, the median is no typical quick step."""
    quick = median_low(times), sorted(times)[len(times) // 4]
    is_uneven = any(fmean(times) > by * time for by, time in zip(_STALLING, quick, strict=True))
    return is_uneven and (len(times) >= 2 * _STRETCHES or _period(times) > 1)


def _period(times: list[float]) -> int:
    """Steps from one stall to the next, if the trace holds two such cycles; otherwise 1."""
    mean = fmean(times)
    is_slow = [time > mean for time in times]
    fitting = (
        period
        for period in range(2, min(len(times) // 2, _LONGEST_PERIOD) + 1)
        if is_slow[period:] == is_slow[:-period]
    )
    return next(fitting, 1) if any(is_slow) else 1


def _means_of_stretches(times: list[float], period: int) -> list[float]:
    """Thirds of the trace, in whole cycles, so that each has its share of stalls."""
    cycles = len(times) // period
    cuts = sorted({period * (cycles * n // _STRETCHES) for n in range(_STRETCHES + 1)})
    return [fmean(times[first:last]) for first, last in itertools.pairwise(cuts)]


def notes_on(build: str, side: Side, facts: TraceFacts) -> Iterator[Note]:
    reasons = defaultdict(set)
    for row in facts.all_steps:
        reasons[row["set_aside"]].add(row["step"])
    for reason in filter(None, reasons):
        first, last = min(reasons[reason]), max(reasons[reason])
        which = f"step {first} is" if first == last else f"steps {first} to {last} are"
        if reason != "warm-up" and first != last:
            which = f"steps {first} and {last} are"
        yield Note("remark", f"{build}: {which} set aside as {reason}")
    work = sum(sum(t.calls) for k in ("kernel", "copy") for t in side.spans.get(k, {}).values())
    outside = 1 - sum(row["calls"] for row in facts.all_steps) / work if work else 0
    if outside > _MOST_OUTSIDE and facts.steps[0]["is_on_device"]:
        text = f"{outside:.0%} of the kernels and copies lie outside the steps, and are not judged"
        yield Note("warning", f"{build}: {text}")


def notes_on_pauses(sides: tuple[TraceFacts, TraceFacts]) -> Iterator[Note]:
    before, after = map(_typical_pause, sides)
    if after - before > _MOST_OUTSIDE * sides[0].mean("duration_ns"):
        text = f"the time between steps grew by {(after - before) / 1e6:,.3g} ms"
        yield Note("warning", f"{text}, and is no part of the step time")


def _typical_pause(facts: TraceFacts) -> float:
    rows = sorted(facts.steps, key=lambda row: (row["rank"] or 0, row["start_ns"]))
    pauses = [
        later["start_ns"] - row["start_ns"] - row["duration_ns"]
        for row, later in itertools.pairwise(rows)
        if row["rank"] == later["rank"]
    ]
    return float(median(pauses or [0]))
