"""profmatrix merge"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import note, open_results, results_option

_MOST_NAMED = 10


@click.command("merge")
@click.argument(
    "folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path)
)
@click.option("--prefix", metavar="P", help="Builds arrive as P-NAME.")
@results_option
def command(folders: tuple[Path, ...], prefix: str | None, results: Path) -> None:
    """Copy the results in other folders into this one.

    It is safe to repeat, and then brings only what is new.
    """
    from profmatrix.store.merging import merge_folders

    arrivals = merge_folders(results, folders, prefix)
    for arrival in arrivals:
        names = arrival.builds
        listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
        runs = f"{arrival.runs:,} run{'s' * (arrival.runs != 1)}"
        note(f"{arrival.source.root}: " + (f"{runs} of {listed}." if names else "nothing new."))
        for fault, count in arrival.faults.items():
            note(f"warning: {count:,} {fault}")
    with open_results(results) as database:
        if database.folder.report.exists():
            from profmatrix.render.outputs import render_all

            render_all(database)
