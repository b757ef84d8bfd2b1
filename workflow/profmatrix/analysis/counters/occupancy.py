"""How many waves (NVIDIA's warps) a compute unit can hold of a kernel, and what stops it there."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass

from profmatrix.amd_gpus import architectures, gpu
from profmatrix.analysis.counters.families import AMD, NVIDIA, Family, family_of, table_in
from profmatrix.analysis.counters.measuring import Scope
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row

NO_LIMITER = "none"
GRID = "grid size"
_WORKGROUP = "workgroup size"
_SIMDS = 4  # each has a quarter of a compute unit's wave slots and registers
_SCALAR_REGISTERS, _SCALAR_STEP = 800, 16
# Nsight Compute's own account of how many blocks each resource admits.
_REPORTED = {
    "launch__occupancy_limit_registers": NVIDIA.registers,
    "launch__occupancy_limit_shared_mem": NVIDIA.shared_memory,
    "launch__occupancy_limit_barriers": "barriers",
    "launch__occupancy_limit_warps": _WORKGROUP,
    "launch__occupancy_limit_blocks": _WORKGROUP,
}
_FILLINGS = "launch__waves_per_multiprocessor"  # how many times the grid fills the GPU


@dataclass(frozen=True)
class Limits:
    """What one compute unit holds. Registers are those of one lane of one SIMD."""

    waves: int
    shared_bytes: int
    shared_step: int
    groups: int = 16
    shared_reserved: int = 0
    registers: int = 512
    register_step: int = 8
    accumulators_apart: bool = False  # in a register file of their own


def limits_of(architecture: str) -> Limits | None:
    if family_of(architecture) is NVIDIA:
        found = table_in(NVIDIA.folder / "limits.toml").get(architecture)
    else:
        found = gpu(architecture).limits if architecture in architectures() else None
    return Limits(**found) if found else None


def possible_occupancy(database: Database, run_id: str, scope: Scope) -> list[Row]:
    """A row per kernel, most time first. It needs no counters, so a trace will do."""
    values = {"run": run_id, "kernel": scope.kernel, "dispatch": scope.dispatch}
    shapes = database.rows(query(__file__, "launch_shapes"), values, [run_id])
    reported: dict[int, dict[str, float]] = {}
    if any(family_of(shape["architecture"] or "") is NVIDIA for shape in shapes):
        for row in database.rows(
            """SELECT span_id, name, value FROM counters WHERE run_id = $run
            AND name IN (SELECT unnest(from_json($names, '["VARCHAR"]')))""",
            {"run": run_id, "names": json.dumps([*_REPORTED, _FILLINGS])},
            [run_id],
        ):
            reported.setdefault(row["span_id"], {})[row["name"]] = row["value"]
    return [shape | occupancy_of(shape, reported.get(shape["span_id"], {})) for shape in shapes]


def occupancy_of(shape: Row, reported: dict[str, float]) -> Row:
    """`possible` is what the resources admit, and `launched` what the grid has for each unit."""
    architecture = shape["architecture"] or ""
    family, limits = family_of(architecture), limits_of(architecture)
    found: Row = dict.fromkeys(("possible", "limiter", "launched", "missing"))
    found["most"] = limits.waves if limits else None
    is_reported = reported.keys() >= _REPORTED.keys() - {"launch__occupancy_limit_barriers"}
    needed = {
        f"the limits of {architecture or 'this GPU'}": is_reported or limits,
        "the workgroup size": (shape["workgroup"] or 0) > 0,
        "the registers": is_reported or shape["registers"] is not None,
        f"the size of its {family.shared_memory}": is_reported or shape["lds_bytes"] is not None,
    }
    if lacking := [what for what, has in needed.items() if not has]:
        return found | {"missing": ", ".join(lacking)}

    waves = math.ceil(shape["workgroup"] / (64 if family is AMD else 32))
    if is_reported or limits is None:
        groups = [(reported[name], what) for name, what in _REPORTED.items() if name in reported]
    else:
        groups = _groups_admitted(shape, waves, limits, family)
    fewest = min(count for count, _ in groups)
    if fewest < 1:
        return found | {"missing": "launch sizes that fit this GPU"}
    possible = fewest * waves
    # A resource that admits as many groups as there are slots for limits nothing.
    causes = [what for count, what in groups if count == fewest]
    limiter = _WORKGROUP if _WORKGROUP in causes else " and ".join(causes)
    if possible == found["most"]:
        limiter = NO_LIMITER
    if shape["grid"] and shape["compute_units"]:
        launched_groups = math.ceil(shape["grid"] / shape["workgroup"])
        found["launched"] = launched_groups * waves / shape["compute_units"]
    elif _FILLINGS in reported:
        found["launched"] = reported[_FILLINGS] * possible
    if found["launched"] is not None and found["launched"] < possible:
        limiter = GRID
    return found | {"possible": int(possible), "limiter": limiter}


def _groups_admitted(
    shape: Row, waves: int, limits: Limits, family: Family
) -> list[tuple[float, str]]:
    """How many workgroups each resource has room for."""

    def fitting(amount: int, used: int, step: int) -> int:
        return amount // (math.ceil(max(used, 1) / step) * step)

    vector = shape["registers"], shape["accum_registers"] or 0
    used = max(vector) if limits.accumulators_apart else sum(vector)
    per_simd = {family.registers: fitting(limits.registers, used, limits.register_step)}
    if scalars := shape["scalar_registers"]:
        per_simd["scalar registers"] = fitting(_SCALAR_REGISTERS, scalars, _SCALAR_STEP)
    groups: list[tuple[float, str]] = [(_SIMDS * n // waves, what) for what, n in per_simd.items()]
    if shared := shape["lds_bytes"] + limits.shared_reserved:
        admitted = fitting(limits.shared_bytes, shared, limits.shared_step)
        groups.append((admitted, family.shared_memory))
    groups.append((limits.waves // waves, _WORKGROUP))
    if family is NVIDIA or waves > 1:  # on AMD the limit is one of barriers, which one wave lacks
        groups.append((limits.groups, _WORKGROUP))
    return groups
