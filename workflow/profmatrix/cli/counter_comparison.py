"""`compare` for two builds that hold GPU hardware counters."""

from __future__ import annotations

from profmatrix.analysis.counters.comparing import WorkloadPair
from profmatrix.analysis.counters.diagnosis import diagnose
from profmatrix.analysis.counters.families import AMD
from profmatrix.analysis.counters.workloads import Workload, select_workloads
from profmatrix.cli.common import note, print_findings
from profmatrix.errors import InputError
from profmatrix.render import gpu_comparison
from profmatrix.store.database import Database, Row
from profmatrix.store.records import DEFAULT_THRESHOLD


def print_counter_comparison(
    database: Database,
    a: str,
    b: str,
    block: str | None,
    output_format: str,
    program: str | None = None,
) -> None:
    """For every cell that both builds have. Notes on the data go to stderr."""
    pairs = _cell_pairs(*(select_workloads(database, build, program) for build in (a, b)))
    if not pairs:
        raise InputError(f"{a} and {b} have counters for no common program and parameters")
    print_findings(database, [run["run_id"] for pair in pairs for run in pair], advice=False)
    rows = []
    for old, new in pairs:
        pair = WorkloadPair(database, old["run_id"], new["run_id"], _threshold(database, new))
        labels = list(map(_gpu_label, pair.sides))
        if labels[0] != labels[1]:
            note(f"note: the GPUs differ ({' against '.join(labels)}); metrics are matched by name")
        if not pair.blocks:
            note("note: profmatrix has no metrics that both GPUs share, so it compares only times")
        # A table or a single metric is asked for by itself.
        found = [] if block and "." in block else pair.times()
        found += pair.explanation() if block is None else pair.block(block)
        before, after = (_sentences(database, run, block) for run in (old, new))
        rows += [
            row
            | {"program": new["program"], "params": new["params"]}
            | {"sentences": (before.get(row["baseline_name"]), after.get(row["name"]))}
            for row in found
        ]
    for message in gpu_comparison.print_comparison(rows, a, b, output_format, ranked=block is None):
        note(f"note: {message}")


def _sentences(database: Database, run: Row, block: str | None) -> dict[str, str | None]:
    return {} if block else {each.name: each.sentence for each in diagnose(database, run["run_id"])}


def _cell_pairs(baseline: list[Row], candidate: list[Row]) -> list[tuple[Row, Row]]:
    if len(baseline) == len(candidate) == 1:
        return [(baseline[0], candidate[0])]
    cells = {(run["program"], run["params"]): run for run in baseline}
    pairs = ((cells.get((run["program"], run["params"])), run) for run in candidate)
    return [(old, new) for old, new in pairs if old]


def _gpu_label(workload: Workload) -> str:
    if workload.family is not AMD:
        return workload.architecture
    sizes = (f"{name} {workload.system[name] or 0:g}" for name in ("cu_per_gpu", "num_xcd"))
    return ", ".join([workload.architecture, *sizes])


def _threshold(database: Database, run: Row) -> float:
    rows = database.rows(
        """SELECT threshold FROM programs JOIN builds USING (record_id)
        WHERE is_current AND build = $build AND program = $program""",
        {"build": run["build"], "program": run["program"]},
    )
    return float(rows[0]["threshold"]) if rows else DEFAULT_THRESHOLD
