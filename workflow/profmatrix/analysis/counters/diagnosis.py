"""Why a kernel takes its time: its roofline and its occupancy, and one sentence of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from profmatrix.analysis.counters.families import Family, family_of
from profmatrix.analysis.counters.measuring import Scope
from profmatrix.analysis.counters.occupancy import GRID, NO_LIMITER, possible_occupancy
from profmatrix.analysis.counters.roofline import MEASURED, Bounds, kernel_bounds
from profmatrix.analysis.counters.workloads import (
    LEAST_PERCENT_OF_TIME,
    load_workload,
    workload_runs,
)
from profmatrix.store.database import Database, Row

# Below this share of every limit, a kernel mostly waits. Nsight Compute draws the same line.
_BOUND_PERCENT = 60
# A roof says more than the part of the GPU that it fills, so the part is named only well above it.
_CLEAR_LEAD = 10
_EVERY_KERNEL = Scope()


@dataclass(frozen=True)
class Diagnosis:
    name: str
    percent: float | None  # of all kernels' time
    roofline: list[Row]  # a row a level; none from a trace
    occupancy: Row
    sentence: str | None

    @property
    def is_heavy(self) -> bool:
        return self.percent is None or self.percent >= LEAST_PERCENT_OF_TIME


class _Limit(NamedTuple):
    percent: float
    title: str
    source: str | None = None


def diagnose(database: Database, run_id: str, scope: Scope = _EVERY_KERNEL) -> list[Diagnosis]:
    """Most time first. A trace gives only the occupancy that is possible."""
    bounds: dict[str, Bounds] = {}
    if run_id in workload_runs(database):
        workload = load_workload(database, run_id)
        bounds = kernel_bounds(database, workload, scope) if workload.has_formulas else {}
    kernels = possible_occupancy(database, run_id, scope)
    total = sum(kernel["total_ns"] or 0 for kernel in kernels)
    found = []
    for kernel in kernels:
        own = bounds.get(kernel["name"], Bounds([], {}, None))
        occupancy = kernel | {"achieved": own.resident_waves}
        family = family_of(kernel["architecture"] or "")
        clauses = filter(None, (_bound_clause(own), _occupancy_clause(occupancy, family)))
        text = "; ".join(clauses)
        sentence = f"{text[0].upper()}{text[1:]}." if text else None
        percent = 100 * kernel["total_ns"] / total if kernel["total_ns"] else None
        found.append(Diagnosis(kernel["name"], percent, own.levels, occupancy, sentence))
    return found


def _bound_clause(bounds: Bounds) -> str | None:
    roof = max(_roofs(bounds.levels), key=lambda limit: limit.percent, default=None)
    part = max((_Limit(percent, title) for title, percent in bounds.busy.items()), default=None)
    at_roof = roof and f"at {_share(roof.percent)} of {_whose(roof.source)}"
    if roof and roof.percent > 100:
        at_roof = f"{at_roof}, which is over 100%, so the roof is too low or a counter too high"
    if part and part.percent >= max(_BOUND_PERCENT, roof.percent + _CLEAR_LEAD if roof else 0):
        clause = f"bound by the {part.title}, at {_share(part.percent)} of peak"
        return f"{clause} (the nearest roof is {roof.title}, {at_roof})" if roof else clause
    if roof and max(roof.percent, part.percent if part else 0) >= _BOUND_PERCENT:
        return f"bound by {roof.title}, {at_roof}"
    if roof:
        return f"no roof binds it: the nearest is {roof.title}, {at_roof}"
    if part:
        return (
            f"no peak binds it: the nearest is that of the {part.title}, at {_share(part.percent)}"
        )
    return None


def _roofs(levels: list[Row]) -> list[_Limit]:
    roofs = [
        _Limit(share, f"{row['level_title']} bandwidth", row["peak_gb_per_s_source"])
        for row in levels
        if (share := row["percent_of_bandwidth"]) is not None
    ]
    for row in levels[:1]:
        if row["gflops"] and row["peak_gflops"]:
            share = 100 * row["gflops"] / row["peak_gflops"]
            roofs.append(
                _Limit(share, f"{row['arithmetic']} arithmetic", row["peak_gflops_source"])
            )
    return roofs


def _occupancy_clause(row: Row, family: Family) -> str | None:
    achieved, possible, limiter = row["achieved"], row["possible"], row["limiter"]
    waves = f"{family.wave}s per {family.compute_unit}"
    if possible is None:
        return None if achieved is None else f"it runs {achieved:.3g} {waves}"
    runs = "it can run" if achieved is None else f"it runs {achieved:.3g} of a possible"
    if limiter == NO_LIMITER:
        return f"{runs} {possible} {waves}, and no resource limits that"
    if limiter == GRID:
        grid = f"too small a grid, which has {row['launched']:.3g}"
        return f"{runs} {possible} {waves}, limited by {grid}"
    return f"{runs} {possible} {waves}, limited by {limiter}"


def _whose(source: str | None) -> str:
    return "its measured roof" if source == MEASURED else f"its {source} roof"


def _share(percent: float) -> str:
    return f"{percent:.0f}%" if percent >= 10 else f"{percent:.1f}%"
