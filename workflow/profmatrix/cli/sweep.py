"""profmatrix sweep"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import format_option, open_results, results_option
from profmatrix.errors import InputError


@click.command("sweep")
@click.argument("program")
@click.option(
    "--over",
    metavar="PARAM",
    help="Give the speed-up from this parameter's smallest value (default: threads or ranks).",
)
@click.option("--metric", metavar="M", help="Rank by this figure (default: wall time).")
@click.option("--build", metavar="NAME", help="Only this build, or the builds of this entry.")
@results_option
@format_option
def command(
    program: str,
    over: str | None,
    metric: str | None,
    build: str | None,
    results: Path,
    output_format: str,
) -> None:
    """Name the best of PROGRAM's points, and those that cannot be told from it.

    A point is a build and a cell of the last campaign that had PROGRAM. Nothing is measured.
    """
    from profmatrix.analysis.sweeps.points import load_field
    from profmatrix.analysis.sweeps.table import sweep_of
    from profmatrix.render.sweeps import conclusions, print_sweeps
    from profmatrix.render.verdicts import print_notes

    with open_results(results) as database:
        field = load_field(database, program, build)
        if not field.points:
            hint = "Run its campaign without --only."
            raise InputError(f"the last campaign did not measure {program}", hint=hint)
        sweep = sweep_of(database, field, metric, over)
    print_sweeps([sweep], output_format)
    print_notes(list(conclusions(sweep)), output_format)
