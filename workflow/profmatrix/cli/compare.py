"""profmatrix compare"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import (
    Gate,
    format_option,
    gate_options,
    note,
    open_results,
    profiler_option,
    program_option,
    results_option,
)


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--block", help="Compare this block of GPU hardware counters, whole.")
@gate_options
@program_option
@profiler_option
@results_option
@format_option
def command(
    a: str,
    b: str,
    block: str | None,
    gate: Gate | None,
    program: str | None,
    profiler: str | None,
    results: Path,
    output_format: str,
) -> int:
    """Compare build B with the baseline A: a ratio, a verdict and a culprit for each figure.

    The table shows what matters most; --format csv and json give every row.
    """
    from profmatrix.analysis.compare.gate import Gap, has_regression
    from profmatrix.analysis.compare.matching import NothingToCompare
    from profmatrix.analysis.compare.table import compare_builds
    from profmatrix.analysis.counters.workloads import are_workloads
    from profmatrix.cli.finding import advise_versus
    from profmatrix.cli.gating import close_gate
    from profmatrix.render.verdicts import print_verdicts

    with open_results(results) as database:
        try:
            rows = compare_builds(database, a, b, program, profiler)
        except NothingToCompare as reason:
            if gate is None:
                raise
            return close_gate([], gate, output_format, [Gap(f"{reason.cause}: {reason.hint}")])
        if block is not None or (profiler is None and are_workloads(database, a, b, program)):
            from profmatrix.cli.counter_comparison import print_counter_comparison

            print_counter_comparison(database, a, b, block, output_format, program)
            if gate and has_regression(rows):
                note("note: kernel time regressed; --profiler rocprof-compute shows the kernels")
        else:
            print_verdicts(rows, output_format, details=True)
            if profiler is None:
                advise_versus(database, rows, output_format)
    if not rows:
        note("note: these runs have no figure in common, or their profiler was skipped")
    return close_gate(rows, gate, output_format)
