"""profmatrix compare"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import (
    format_option,
    note,
    open_results,
    profiler_option,
    program_option,
    results_option,
)


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--block", help="Compare this block of AMD hardware counters (default: LDS).")
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit 3 if a figure that gates has regressed, or 1 if a run has failed.",
)
@program_option
@profiler_option
@results_option
@format_option
def command(
    a: str,
    b: str,
    block: str | None,
    fail_on_regression: bool,
    program: str | None,
    profiler: str | None,
    results: Path,
    output_format: str,
) -> int:
    """Compare build B with the baseline A: a ratio, a verdict and a culprit for each figure.

    The table shows what matters most; --format csv and json give every row.
    """
    from profmatrix.analysis.compare.gate import gate_status, has_regression
    from profmatrix.analysis.compare.table import compare_builds
    from profmatrix.cli.counter_comparison import are_workloads, print_counter_comparison
    from profmatrix.render.verdicts import print_verdicts

    with open_results(results) as database:
        rows = compare_builds(database, a, b, program, profiler)
        if block is not None or (profiler is None and are_workloads(database, a, b, program)):
            print_counter_comparison(database, a, b, block, output_format, program)
            if fail_on_regression and has_regression(rows):
                note("note: kernel time regressed; --profiler rocprof-compute shows the kernels")
        else:
            print_verdicts(rows, output_format, details=True)
    if not rows:
        note("note: these runs have no figure in common, or their profiler was skipped")
    return gate_status(rows) if fail_on_regression else 0
