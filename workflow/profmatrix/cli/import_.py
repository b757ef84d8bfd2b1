"""profmatrix import"""

from __future__ import annotations

import time
from pathlib import Path

import click

from profmatrix.cli.common import note, open_results, print_findings, print_takeover, results_option

_SECONDS_BETWEEN_REPORTS = 1.0


class _RowCounter:
    """Says how far a long import has come."""

    def __init__(self) -> None:
        self.rows = 0
        self._reported_at = time.monotonic()

    def add(self, count: int) -> None:
        self.rows += count
        if time.monotonic() - self._reported_at > _SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            note(f"importing: {self.rows:,} rows so far")


@click.command("import")
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--step",
    metavar="RANGE",
    help="The NVTX, ROCTx or other range that marks a step; a number may follow, and * matches.",
)
@results_option
def command(name: str, paths: tuple[Path, ...], step: str | None, results: Path) -> int:
    """Read files or folders that a profiler wrote elsewhere, as a build called NAME.

    The format is told from the content. The files are converted, not copied, and never written.
    A build of that name is replaced, unless the files record a failure or hold no data.
    """
    from profmatrix.analysis.steps.views import view_rows
    from profmatrix.campaign.importing import NotReplaced, import_build

    counter = _RowCounter()
    try:
        runs = import_build(results, name, paths, counter.add, step)
    except NotReplaced as refusal:
        note(str(refusal))
        return 1
    with open_results(results) as database:
        print_findings(database, [run.run_id for run in runs], advice=False)
        print_takeover(database, build=name)
        if step and not view_rows(database, [run.run_id for run in runs], "step"):
            hint = f"`profmatrix summary {name} --kind marker` lists the ranges"
            note(f"warning: no range is called {step!r}, so there are no steps; {hint}")
    note(f"{name}: imported {counter.rows:,} rows ({', '.join(run.profiler for run in runs)})")
    return 0
