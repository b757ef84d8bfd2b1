"""profmatrix timeline"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import note, open_results, print_findings, run_options
from profmatrix.errors import InputError

MOST_RUNS = 16


@click.command("timeline")
@click.argument("name")
@click.argument("other", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    required=True,
    help="The SVG file to write, or - for stdout.",
)
@click.option(
    "--tall", is_flag=True, help="Give each lane its full height, and do not fit a slide."
)
@run_options
def command(
    name: str,
    other: str | None,
    output: Path,
    tall: bool,
    program: str | None,
    profiler: str | None,
    results: Path,
) -> None:
    """Draw a build's spans as an SVG file. With OTHER, that build goes below, on one scale."""
    from profmatrix.analysis.exports import runs_with
    from profmatrix.analysis.selection import select_runs
    from profmatrix.render.outputs import run_timelines, write_output
    from profmatrix.render.timeline.svg import timeline_svg

    builds = [name] if other is None else [name, other]
    with open_results(results) as database:
        traced = runs_with(database, "spans")
        runs = []
        for build in builds:
            found = select_runs(database, build, program, profiler)
            if not any(run["run_id"] in traced for run in found):
                print_findings(database, [run["run_id"] for run in found])
                raise InputError(
                    f"build {build!r} has no spans to draw",
                    hint="A timeline needs a trace of kernels, warps or calls.",
                )
            runs += [run for run in found if run["run_id"] in traced]
        if len(runs) > MOST_RUNS:
            raise InputError(
                f"{len(runs)} runs have spans, and one picture holds {MOST_RUNS}",
                hint="Choose with --program and --profiler, or see timelines/ in the results.",
            )
        runs.sort(key=lambda run: (run["program"], run["params"]) if other else ())
        timelines = run_timelines(database, runs)
        print_findings(database, [run["run_id"] for run in runs])
    if not any(timeline.lanes for _, timeline in timelines):
        raise InputError(
            f"no span of {' or '.join(map(repr, builds))} has a start and an end to draw",
            hint="`profmatrix summary` counts them.",
        )
    write_output(output, timeline_svg(timelines, tall=tall))
    if str(output) != "-":
        note(f"Wrote {output}")
