"""profmatrix top"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.analysis.kinds import SPAN_KINDS
from profmatrix.cli.common import (
    format_option,
    note,
    open_results,
    print_findings,
    run_options,
    say_which_round,
)
from profmatrix.errors import InputError

_MOST_ROWS = 1_000_000


@click.command("top")
@click.argument("name")
@click.option(
    "-n", "count", type=click.IntRange(1, _MOST_ROWS), default=10, help="How many (default: 10)."
)
@click.option(
    "--kind",
    type=click.Choice(SPAN_KINDS, case_sensitive=False),
    help="Which spans. By default kernels, if there are any.",
)
@run_options
@format_option
def command(
    name: str,
    count: int,
    kind: str | None,
    program: str | None,
    profiler: str | None,
    results: Path,
    output_format: str,
) -> None:
    """Show the longest single spans of the build NAME: kernels, copies or calls."""
    from profmatrix.analysis.breakdown import kinds_by_run, top_spans
    from profmatrix.analysis.selection import select_runs
    from profmatrix.render.summary_columns import RUN, TOP, for_people, telling_run_columns
    from profmatrix.render.tables import print_table

    with open_results(results) as database:
        # Cells with one key share a run, whose spans must not be listed twice.
        cells = {c["run_id"]: c for c in reversed(select_runs(database, name, program, profiler))}
        kinds = kinds_by_run(database, cells)
        present = [k for k in SPAN_KINDS if any(k in has for has in kinds.values())]
        if not present:
            print_findings(database, cells)
            raise InputError(
                f"build {name!r} has no timed spans",
                hint=f"`profmatrix summary {name}` shows what it has.",
            )
        kind = kind or present[0]
        runs = [run_id for run_id, has in kinds.items() if kind in has]
        rows = [{**cells[row["run_id"]], **row} for row in top_spans(database, runs, kind, count)]
        if output_format in ("csv", "json"):
            print_table(rows, [*TOP, *RUN], output_format)
        else:
            labels = telling_run_columns(list(cells.values()))
            # A kernel keeps every column, with N/A; other kinds lack most of them by nature.
            filled = [c for c in TOP if any(row.get(c.key) is not None for row in rows)]
            columns = TOP if kind == "kernel" or not rows else filled
            print_table(*for_people(rows, [*labels, *columns]), output_format)
        if not runs:
            note(f"note: {name} has no spans of kind {kind}; it has {', '.join(present)}")
        say_which_round(database, set(runs))
        print_findings(database, runs)
