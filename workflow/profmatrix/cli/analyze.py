"""profmatrix analyze"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from profmatrix.cli.common import format_option, note, open_results, print_findings, run_options
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.analysis.counters.measuring import Scope
    from profmatrix.analysis.counters.workloads import Workload
    from profmatrix.store.database import Database, Row


@click.command("analyze")
@click.argument("name")
@click.argument("block", required=False)
@click.option("--kernel", help="Only this kernel: its number in block 0, or part of its name.")
@click.option("--dispatch", type=click.IntRange(0, 2**62), metavar="N", help="Only this dispatch.")
@click.option(
    "--per",
    type=click.Choice(("kernel", "wave", "cycle", "second"), case_sensitive=False),
    default="kernel",
    help="What counts are divided by.",
)
@run_options
@format_option
def command(
    name: str,
    block: str | None,
    kernel: str | None,
    dispatch: int | None,
    per: str,
    program: str | None,
    profiler: str | None,
    results: Path,
    output_format: str,
    writable_folder: Path | None = None,
) -> int:
    """Compute metrics from a build's GPU hardware counters.

    BLOCK is `roofline` or `occupancy`, which say what limits each kernel; `occupancy` also takes
    a plain trace. Or it is a block, a table (12.1) or one metric (12.1.3), whose `mean` averages
    the dispatches and whose `overall` divides sums.

    AMD: 0 top kernels, 2 system speed-of-light, 6 workgroup manager, 7 wavefronts,
    10 instruction mix, 11 compute pipeline, 12 LDS (the default), 16 vector L1, 17 L2.

    NVIDIA: 0 top kernels, 2 speed-of-light (the default), 7 warps, 12 shared memory, 16 L1, 17 L2,
    30 as collected.
    """
    from profmatrix.analysis.counters import catalogue
    from profmatrix.analysis.counters.measuring import Scope, measure
    from profmatrix.analysis.counters.workloads import load_workload, select_workloads
    from profmatrix.render import gpu_metrics

    if block and (view := block.lower()) in ("roofline", "occupancy"):
        with open_results(results) as database:
            runs = _runs_for(database, view, name, program, profiler)
            _diagnose(database, view, runs, kernel, dispatch, output_format)
        return 0
    given = None if block is None else catalogue.checked_selector(block)
    with open_results(results) as database:
        runs = select_workloads(database, name, program, profiler)
        print_findings(database, [run["run_id"] for run in runs], advice=False)
        rows: list[Row] = []
        for run in runs:
            workload = load_workload(database, run["run_id"])
            selector = given or catalogue.default_block(workload)
            kernels = _chosen_kernels(database, run["run_id"], kernel, dispatch)
            scope = Scope(None if kernel is None else kernels[0]["name"], dispatch, per)
            if catalogue.block_of(selector) == catalogue.TOP_KERNELS:
                found = _kernel_rows(kernels, selector)
            elif catalogue.block_of(selector) in catalogue.blocks_of(workload):
                metrics = catalogue.select_metrics(workload, selector)
                found = measure(database, workload, metrics, scope)
                note(_heading(name, workload, kernels, scope))
            else:
                from profmatrix.cli.handover import analyze_with_the_tool

                options = _tool_options(selector, scope, kernels[0]["number"])
                return analyze_with_the_tool(database, runs, selector, options, writable_folder)
            rows += [{**row, "program": run["program"], "params": run["params"]} for row in found]
    gpu_metrics.print_metrics(rows, output_format, several_cells=len(runs) > 1)
    for notes in (gpu_metrics.missing_notes, gpu_metrics.undefined_notes, gpu_metrics.excess_notes):
        for message in notes(rows):
            note(f"note: {message}")
    return 0


def _runs_for(
    database: Database, view: str, name: str, program: str | None, profiler: str | None
) -> list[Row]:
    """The workloads; for occupancy also a trace of each cell that has none."""
    from profmatrix.analysis.breakdown import kinds_by_run
    from profmatrix.analysis.counters.workloads import select_workloads, workload_runs
    from profmatrix.analysis.selection import select_runs

    if view == "occupancy":
        runs, counted = select_runs(database, name, program, profiler), workload_runs(database)
        kinds = kinds_by_run(database, [run["run_id"] for run in runs])
        best: dict[tuple[str, str], Row] = {}
        for run in sorted(runs, key=lambda run: run["run_id"] not in counted):
            if run["run_id"] in counted or "kernel" in kinds.get(run["run_id"], ()):
                best.setdefault((run["program"], run["params"]), run)
        if best:
            return list(best.values())
    return select_workloads(database, name, program, profiler)


def _diagnose(
    database: Database,
    view: str,
    runs: list[Row],
    kernel: str | None,
    dispatch: int | None,
    output_format: str,
) -> None:
    from profmatrix.analysis.counters.diagnosis import diagnose
    from profmatrix.analysis.counters.measuring import Scope
    from profmatrix.analysis.counters.workloads import load_workload, workload_runs
    from profmatrix.render import gpu_limits

    cells, notes = [], []
    for run in runs:
        run_id = run["run_id"]
        if run_id in workload_runs(database):
            workload = load_workload(database, run_id)
            if view == "roofline" and not workload.has_formulas:
                raise InputError(
                    f"profmatrix has no roofline for {workload.architecture}, a Radeon GPU",
                    hint="Try `rocprof-compute analyze --path FOLDER --block 4`.",
                )
            if (mended := workload.with_all_dies()) is not workload:
                notes.append(f"these figures count {mended.system['num_xcd']:g} dies all the same")
        is_narrowed = kernel is not None or dispatch is not None
        chosen = _chosen_kernels(database, run_id, kernel, dispatch) if is_narrowed else []
        scope = Scope(None if kernel is None else chosen[0]["name"], dispatch)
        if not (found := diagnose(database, run_id, scope)):
            raise InputError(
                f"build {run['build']!r} has only totals, and no single launches",
                hint="Import the trace itself.",
            )
        cells.append((run, found))
    print_findings(database, [run["run_id"] for run in runs], advice=False)
    show = gpu_limits.print_roofline if view == "roofline" else gpu_limits.print_occupancy
    for message in dict.fromkeys([*notes, *show(cells, output_format)]):
        note(f"note: {message}")


def _chosen_kernels(
    database: Database, run_id: str, kernel: str | None, dispatch: int | None
) -> list[Row]:
    """Each has the `number` that it has among all dispatches."""
    from profmatrix.analysis.counters.workloads import find_kernel, top_kernels

    everything = top_kernels(database, run_id)
    numbers = {row["name"]: number for number, row in enumerate(everything)}
    names = numbers.keys() if kernel is None else {find_kernel(everything, kernel)}
    rows = everything if dispatch is None else top_kernels(database, run_id, dispatch)
    if chosen := [{**row, "number": numbers[row["name"]]} for row in rows if row["name"] in names]:
        return chosen
    if rows:
        raise InputError(f"dispatch {dispatch} is of another kernel: {rows[0]['name'][:200]}")
    ends = [row[end] for row in everything for end in ("first_dispatch", "last_dispatch")]
    ids = [end for end in ends if end is not None]
    hint = f"Dispatches run from {min(ids)} to {max(ids)}." if ids else None
    raise InputError(f"there is no dispatch {dispatch}", hint=hint)


def _kernel_rows(kernels: list[Row], selector: str) -> list[Row]:
    from profmatrix.analysis.counters.catalogue import is_within

    rows = [
        {
            **kernel,
            "metric_id": f"0.1.{kernel['number']}",
            "metric": kernel["name"],
            "unit": "ns",
            "mean": kernel["mean_ns"],
            "overall": kernel["mean_ns"],
            "min": kernel["min_ns"],
            "max": kernel["max_ns"],
        }
        for kernel in kernels
    ]
    if chosen := [row for row in rows if is_within(row["metric_id"], selector)]:
        return chosen
    raise InputError(f"there is no {selector}", hint="Block 0 has one table, 0.1, a row a kernel.")


def _heading(name: str, workload: Workload, kernels: list[Row], scope: Scope) -> str:
    from profmatrix.render.names import short_name

    count = sum(kernel["calls"] for kernel in kernels)
    what = short_name(kernels[0]["name"], 50) if len(kernels) == 1 else f"{len(kernels)} kernels"
    which = f"{count:,} dispatch{'' if count == 1 else 'es'}"
    if scope.dispatch is not None:
        which = f"dispatch {scope.dispatch}"
    return f"{name} on {workload.architecture}: {which} of {what}"


def _tool_options(selector: str, scope: Scope, kernel_number: int) -> list[str]:
    options = ["--block", selector]
    if scope.kernel is not None:
        options += ["--kernel", str(kernel_number)]
    if scope.dispatch is not None:
        options += ["--dispatch", str(scope.dispatch)]
    if scope.per != "kernel":
        options += ["--normal-unit", f"per_{scope.per}"]
    return options
