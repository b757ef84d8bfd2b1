"""What kind of slowdown it is, and the figures that say so."""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.store.runs import BUSY_SHARE

MORE_WORK, SLOWER_WORK, SYSTEM, WAITING = "more_work", "slower_work", "system", "waiting"
_WORDS = {
    MORE_WORK: "more work",
    SLOWER_WORK: "slower work",
    SYSTEM: "the added time was spent in the operating system",
    WAITING: "the added time was not spent on a CPU",
    None: "the added time was spent in the program",
}
# By how much waiting for a CPU is taken to stretch CPU time at most, on a quiet and a busy machine.
_MOST_STRETCH, _MOST_BUSY_STRETCH = 4, 32
_LEAST_COUNT_PART = 0.25  # of the change in time, as logarithms: instructions differ in cost
_TICK_NS = 4e6  # the kernel tells user from system time by sampling
_FAULTS = ("page_faults", "page-faults")


def is_waiting(row: Comparison, pair: Pair) -> bool:
    """On a loaded machine each second of CPU time takes several, on both sides."""
    cpu, walls = pair.typical_sum("user", "system"), (row.baseline, row.candidate)
    if cpu is None or not (walls[0] and walls[1] and row.change):
        return False
    faster = int(walls[1] < walls[0])
    is_busy = max(pair.baseline.other_load, pair.candidate.other_load) > BUSY_SHARE
    stretch = max((walls[faster] or 0) / max(cpu[faster], 1), 1)
    stretch = min(stretch, _MOST_BUSY_STRETCH if is_busy else _MOST_STRETCH)
    return (cpu[1] - cpu[0]) * stretch / row.change < 0.5


def part_of_cpu_change(pair: Pair) -> float | None:
    """How much of the change in CPU time is the system's."""
    cpu, system = pair.typical_sum("user", "system"), pair.typical_sum("system")
    if cpu is None or system is None or abs(cpu[1] - cpu[0]) < _TICK_NS:
        return None
    return (system[1] - system[0]) / (cpu[1] - cpu[0])


def name_cause(
    row: Comparison, pair: Pair, figures: Sequence[Comparison], is_called_more: bool
) -> None:
    """`row` is a regression of wall time, and one of the cell's `figures`."""
    work = next((f.ratio for f in figures if f.role == "work" and f.ratio), None)
    user = pair.typical_sum("user")
    slowdown = user[1] / user[0] if user and all(user) and user[1] > user[0] else row.ratio or 1
    if is_waiting(row, pair):
        row.cause = WAITING
    elif (part_of_cpu_change(pair) or 0) > 0.5:
        row.cause = SYSTEM
    elif work:
        is_more = math.log(work) >= _LEAST_COUNT_PART * math.log(
            min(slowdown, row.ratio or math.inf)
        )
        row.cause = MORE_WORK if is_more else SLOWER_WORK
    elif is_called_more:
        row.cause = MORE_WORK
    elif user is None:
        return
    words = _WORDS[row.cause]
    if row.cause == SLOWER_WORK and work and abs(work - 1) <= pair.threshold:
        words = "the same instructions took more time"
    evidence = [f"instructions {work - 1:+.1%}"] if work else []
    for title, times in (("user", user), ("system", pair.typical_sum("system"))):
        if times:
            evidence.append(f"{title} time {times[0] / 1e6:,.1f} to {times[1] / 1e6:,.1f} ms")
    for each in figures:
        if each.name in _FAULTS and each.baseline is not None and each.candidate is not None:
            evidence.append(f"page faults {each.baseline:,.0f} to {each.candidate:,.0f}")
            break
    row.add_note("cause", f"{words}: {', '.join(evidence)}" if evidence else words)
