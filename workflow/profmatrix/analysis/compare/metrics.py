"""What each whole-run figure means for a verdict."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

WALL = "wall_ns"
KERNEL_TIME = "kernel_ns"
WARP_TIME = "elapsed_ns"
PEAK_RSS = "max_rss_bytes"
ERRORS = "errors"
CPU_TIME = ("user_ns", "system_ns")

# What a user would stop a merge for, besides the program's own metrics. Headlines come first.
GATING = (WALL, KERNEL_TIME, WARP_TIME, PEAK_RSS, "peak_heap_bytes", ERRORS)
# Costs that are calls out of the program, and the scope of their rows.
CALL_SCOPES = {"syscall_ns": "syscall", "libcall_ns": "libcall"}


@dataclass(frozen=True)
class Caution:
    """How much of a difference says nothing about the program."""

    # Between sides measured apart: a factor and an amount, for single and for repeated values.
    single: tuple[float, float] = (1.5, 0)
    repeated: tuple[float, float] = (1.25, 0)
    # A difference that is too small for a verdict even between interleaved sides.
    floor: float = 0


DEVICE_TIME = Caution(single=(1.25, 0))
HOST_SPANS = Caution(single=(1.5, 1e6))  # copies too, which wait for the host's memory
# One call can be held up by a page fault or for a few ticks, and nothing averages that out.
LONE_CALLS = Caution(single=(3, 20e6))
# GNU time counts in 10 ms; where a file lies in memory can move a process's start by 0.1 ms.
_HOST_TIME = Caution((1.5, 10e6), (1.25, 1e6), floor=0.1e6)
# The kernel splits CPU time into user and system time by sampling, at 250 Hz as a rule.
_TICKED_TIME = Caution((1.5, 10e6), (1.25, 4e6), floor=4e6)
# Resident pages move by hundreds of KiB with the address layout and the page cache.
_RESIDENT_MEMORY = Caution((1.1, 0), (1, 0), floor=2**20)
# Instructions do not drift with the machine, but threads that spin add some.
_INSTRUCTIONS = Caution((1.1, 0), (1.02, 0))
_EVENTS = Caution((1.5, 10), (1.25, 10), floor=10)


@cache
def caution_for(metric: str, unit: str | None) -> Caution:
    if metric in (KERNEL_TIME, WARP_TIME):
        return DEVICE_TIME
    if metric == PEAK_RSS:
        return _RESIDENT_MEMORY
    if metric in CPU_TIME:
        return _TICKED_TIME
    if counts_instructions(metric):
        return _INSTRUCTIONS
    return {"ns": _HOST_TIME, "count": _EVENTS}.get(unit or "", Caution())


def counts_instructions(metric: str) -> bool:
    return metric.partition(":")[0] in ("Ir", "instructions")


def is_higher_better(metric: str) -> bool:
    return "instructions_per_cycle" in metric
