"""The runs that hold GPU counters, and their kernels."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, replace
from typing import Any

from profmatrix.amd_gpus import architectures, gpu
from profmatrix.analysis.counters.families import AMD, Family, family_of
from profmatrix.analysis.queries import query
from profmatrix.analysis.selection import select_runs
from profmatrix.errors import InputError
from profmatrix.store.database import Database, Row

# Between two runs of one program, the latencies of its tiny kernels can differ threefold.
LEAST_PERCENT_OF_TIME = 1.0
# A workload's devices carry its sysinfo.csv and the folder that it was read from, or, from Nsight
# Compute, its counters' units.
_DEVICES = """SELECT run_id, name, architecture, attributes FROM devices
    WHERE CASE WHEN json_valid(attributes)
        THEN json_exists(attributes, '$.workload_folder') OR json_exists(attributes, '$.units')
    END"""


@dataclass(frozen=True)
class Workload:
    run_id: str
    architecture: str
    system: dict[str, Any]
    model: str | None = None

    @property
    def family(self) -> Family:
        return family_of(self.architecture)

    @property
    def has_formulas(self) -> bool:
        return self.family is not AMD or self.architecture in architectures()

    def with_all_dies(self) -> Workload:
        """Some releases describe one die of an MI300, but with the CUs of all."""
        units, stated = self.system.get("cu_per_gpu"), self.system.get("num_xcd")
        if self.family is not AMD or not (self.has_formulas and units and stated):
            return self
        factor = math.ceil(units / gpu(self.architecture).most_cus_per_die) / stated
        if factor <= 1:
            return self
        per_die = ("num_xcd", "total_l2_chan", "hbm_bw")
        mended = {name: self.system[name] * factor for name in per_die if self.system.get(name)}
        return replace(self, system={**self.system, **mended})


def workload_runs(database: Database) -> set[str]:
    return {row["run_id"] for row in database.rows(_DEVICES)}


def are_workloads(database: Database, a: str, b: str, program: str | None = None) -> bool:
    runs = workload_runs(database)
    cells = database.rows(
        """SELECT build, run_id FROM cells
        WHERE build IN ($a, $b) AND ($program IS NULL OR program = $program)""",
        {"a": a, "b": b, "program": program},
    )
    return {cell["build"] for cell in cells if cell["run_id"] in runs} == {a, b}


def select_workloads(
    database: Database, build: str, program: str | None = None, profiler: str | None = None
) -> list[Row]:
    """As `select_runs`, but only the runs that hold counters; there is at least one."""
    runs = select_runs(database, build, program, profiler)
    with_counters = workload_runs(database)
    if chosen := [run for run in runs if run["run_id"] in with_counters]:
        return chosen
    failures = [
        f"Its {r['profiler']} run is {r['status']}: {r['message']}"
        for r in runs
        if r["status"] != "ok"
    ]
    advice = (
        "Collect them with `run --profiler rocprof-compute` or `--profiler ncu`, or import a "
        "workload folder or Nsight Compute's output."
    )
    raise InputError(
        f"build {build!r} has no rocprof-compute workload and no Nsight Compute report",
        hint=failures[0] if failures else advice,
    )


def load_workload(database: Database, run_id: str) -> Workload:
    row = database.rows(f"{_DEVICES} AND run_id = $run LIMIT 1", {"run": run_id})[0]
    return Workload(run_id, row["architecture"], json.loads(row["attributes"]), row["name"])


def dispatches_sql() -> str:
    return query(__file__, "dispatches")


def top_kernels(database: Database, run_id: str, dispatch: int | None = None) -> list[Row]:
    """Most time first. A kernel's place in the whole list is its number."""
    sql = query(__file__, "top_kernels").replace("{dispatches}", dispatches_sql())
    return database.rows(sql, {"run": run_id, "kernel": None, "dispatch": dispatch}, [run_id])


def find_kernel(kernels: list[Row], wanted: str) -> str:
    """The name of the kernel with this name, this number, or this part of a name."""
    names: list[str] = [kernel["name"] for kernel in kernels]
    numbered = {str(number): name for number, name in enumerate(names)}
    if wanted in names:
        return wanted
    if wanted in numbered:
        return numbered[wanted]
    found = {} if wanted.isdigit() else {n: name for n, name in numbered.items() if wanted in name}
    if len(found) == 1:
        return next(iter(found.values()))
    cause = f"{len(found)} kernels match" if found else "no kernel matches"
    lines = [f"  {number}  {name[:90]}" for number, name in list((found or numbered).items())[:10]]
    raise InputError(f"{cause} {wanted!r}", hint="\n".join(["Give a number or a name:", *lines]))
