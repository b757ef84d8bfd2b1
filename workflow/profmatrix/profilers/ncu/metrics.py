"""One name and one unit for a metric, however a page or a release labels and scales it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

DURATION = "gpu__time_duration.sum"
_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
_OF_ACTIVE = ".avg.pct_of_peak_sustained_active"
# The details page's labels, old and new, of the metrics that formulas use.
_LABELS = {
    DURATION: "duration",
    "gpc__cycles_elapsed.max": "elapsed cycles",
    "gpc__cycles_elapsed.avg.per_second": "sm frequency",
    "dram__cycles_elapsed.avg.per_second": "dram frequency|memory frequency",
    f"sm__throughput{_OF_PEAK}": "compute (sm) throughput|compute (sm) [%]|sol sm|sm [%]",
    f"gpu__compute_memory_throughput{_OF_PEAK}": "memory throughput|memory [%]|sol memory",
    f"gpu__dram_throughput{_OF_PEAK}": "dram throughput|sol dram|sol fb",
    f"l1tex__throughput{_OF_ACTIVE}": "l1/tex cache throughput|sol l1/tex cache|sol tex",
    f"lts__throughput{_OF_PEAK}": "l2 cache throughput|sol l2 cache|sol l2",
    "l1tex__t_sector_hit_rate.pct": "l1/tex hit rate|l1 hit rate",
    "lts__t_sector_hit_rate.pct": "l2 hit rate",
    f"sm__inst_issued{_OF_ACTIVE}": "issue slots busy",
    "sm__inst_executed.avg.per_cycle_active": "executed ipc active",
    "smsp__inst_executed.sum": "executed instructions",
    "smsp__thread_inst_executed_per_inst_executed.ratio": "avg. active threads per warp",
    "smsp__average_warp_latency_per_inst_issued.ratio": "warp cycles per issued instruction",
    "launch__block_size": "block size",
    "launch__grid_size": "grid size",
    "launch__thread_count": "threads",
    "launch__sm_count": "# sms",
    "launch__registers_per_thread": "registers per thread",
    "launch__shared_mem_per_block_static": "static shared memory per block",
    "launch__shared_mem_per_block_dynamic": "dynamic shared memory per block",
    "launch__waves_per_multiprocessor": "waves per sm",
    "launch__occupancy_limit_blocks": "block limit sm",
    "launch__occupancy_limit_registers": "block limit registers",
    "launch__occupancy_limit_shared_mem": "block limit shared mem",
    "launch__occupancy_limit_warps": "block limit warps",
    "launch__occupancy_limit_barriers": "block limit barriers",
    "sm__maximum_warps_avg_per_active_cycle": "theoretical active warps per sm",
    "sm__maximum_warps_per_active_cycle_pct": "theoretical occupancy",
    f"sm__warps_active{_OF_ACTIVE}": "achieved occupancy",
    "sm__warps_active.avg.per_cycle_active": "achieved active warps per sm",
}
_NAMES = {label: name for name, labels in _LABELS.items() for label in labels.split("|")}
_SAME_AS = {"device__attribute_multiprocessor_count": "launch__sm_count"}
_NANOSECONDS = {"n": 1, "u": 10**3, "µ": 10**3, "m": 10**6, "": 10**9}
_TIME = re.compile(r"([nuµm]?)s(?:econds?)?")
_SCALED = re.compile(r"([kmgt])(byte|hz|inst|cycle|sector|request|thread|warp)s?")


class Measure(NamedTuple):
    name: str
    unit: str
    factor: float  # from the file's unit to `unit`


@lru_cache(maxsize=16384)
def measure_of(section: str, label: str, unit: str) -> Measure:
    """A label that no formula uses is kept, under its section."""
    base, factor = _base_unit(unit.strip().lower())
    plain = " ".join(label.lower().split())
    if "__" in plain:
        return Measure(_SAME_AS.get(plain, plain), base, factor)
    if plain == "memory throughput" and base == "byte/s":  # in another section it is a share
        return Measure("dram__bytes.sum.per_second", base, factor)
    return Measure(_NAMES.get(plain, f"{section}: {label}"), base, factor)


def _base_unit(unit: str) -> tuple[str, float]:
    """A time is in ns, and a rate per second."""
    above, slash, below = unit.partition("/")
    factor = 1.0
    if time := _TIME.fullmatch(above):
        above, factor = "ns", _NANOSECONDS[time[1]]
    elif scaled := _SCALED.fullmatch(above):
        above, factor = scaled[2], 1000 ** ("kmgt".index(scaled[1]) + 1)
    if time := _TIME.fullmatch(below):
        below, factor = "s", factor * 10**9 / _NANOSECONDS[time[1]]
    base = above + slash + below
    return "hz" if base == "cycle/s" else base, factor
