"""`compare` for two builds that hold AMD hardware counters."""

from __future__ import annotations

from profmatrix.analysis.counters import compare_counters, workload_runs
from profmatrix.analysis.counters.catalogue import DEFAULT_BLOCK
from profmatrix.analysis.counters.workloads import load_workload, select_workloads
from profmatrix.cli.common import note, print_findings
from profmatrix.errors import InputError
from profmatrix.render import gpu_metrics
from profmatrix.store.database import Database, Row
from profmatrix.store.records import DEFAULT_THRESHOLD


def are_workloads(database: Database, a: str, b: str, program: str | None = None) -> bool:
    runs = workload_runs(database)
    cells = database.rows(
        """SELECT build, run_id FROM cells
        WHERE build IN ($a, $b) AND ($program IS NULL OR program = $program)""",
        {"a": a, "b": b, "program": program},
    )
    return {cell["build"] for cell in cells if cell["run_id"] in runs} == {a, b}


def counter_rows(
    database: Database, a: str, b: str, block: str | None, program: str | None = None
) -> list[Row]:
    """The rows of every cell that both builds have. Notes on the data go to stderr."""
    pairs = _cell_pairs(*(select_workloads(database, build, program) for build in (a, b)))
    if not pairs:
        raise InputError(f"{a} and {b} have counters for no common program and parameters")
    print_findings(database, [run["run_id"] for pair in pairs for run in pair])
    rows = []
    for old, new in pairs:
        labels = [_gpu_label(database, run) for run in (old, new)]
        if labels[0] != labels[1]:
            note(f"note: the GPUs differ ({' against '.join(labels)}); metrics are matched by name")
        found = compare_counters(
            database,
            old["run_id"],
            new["run_id"],
            block or DEFAULT_BLOCK,
            _threshold(database, new),
        )
        rows += [{**row, "program": new["program"], "params": new["params"]} for row in found]
    return rows


def print_counter_comparison(
    database: Database,
    a: str,
    b: str,
    block: str | None,
    output_format: str,
    program: str | None = None,
) -> None:
    rows = counter_rows(database, a, b, block, program)
    for message in gpu_metrics.print_comparison(rows, a, b, output_format):
        note(f"note: {message}")


def _cell_pairs(baseline: list[Row], candidate: list[Row]) -> list[tuple[Row, Row]]:
    if len(baseline) == len(candidate) == 1:
        return [(baseline[0], candidate[0])]
    cells = {(run["program"], run["params"]): run for run in baseline}
    pairs = ((cells.get((run["program"], run["params"])), run) for run in candidate)
    return [(old, new) for old, new in pairs if old]


def _gpu_label(database: Database, run: Row) -> str:
    workload = load_workload(database, run["run_id"])
    sizes = (f"{name} {workload.system[name] or 0:g}" for name in ("cu_per_gpu", "num_xcd"))
    return ", ".join([workload.architecture, *sizes])


def _threshold(database: Database, run: Row) -> float:
    rows = database.rows(
        """SELECT threshold FROM programs JOIN builds USING (record_id)
        WHERE is_current AND build = $build AND program = $program""",
        {"build": run["build"], "program": run["program"]},
    )
    return float(rows[0]["threshold"]) if rows else DEFAULT_THRESHOLD
