"""profmatrix noise"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import default_config, format_option, note, results_option
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.measure.task import Task


@click.command("noise", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, metavar="[[--] EXE [ARGS]...]", type=click.UNPROCESSED)
@click.option("--config", type=click.Path(path_type=Path), help="Default: campaign.yaml.")
@click.option("--build", help="The config's build to time (default: the baseline).")
@click.option(
    "--only", multiple=True, metavar="PROGRAM", help="Only this program; may be repeated."
)
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e9, min_open=True),
    help="Seconds for a cell in each pairing (default: as a campaign would).",
)
@results_option
@format_option
def command(
    argv: tuple[str, ...],
    config: Path | None,
    build: str | None,
    only: tuple[str, ...],
    budget: float | None,
    results: Path,
    output_format: str,
) -> int:
    """Time a command, or each cell of a config's build, against itself.

    Prints the smallest slowdown that a campaign would find nine times in ten on this machine,
    interleaved and on a shared core, and the pairing that suits.
    """
    from profmatrix.campaign.noise import measure_noise
    from profmatrix.campaign.single import command_side
    from profmatrix.measure.task import Task

    if argv and (config or build or only):
        raise click.UsageError("Give either a command, or --config, --build and --only.")
    if argv:
        cells, pairs = [(Path(argv[0]).name, Task("time", [command_side(argv, None)]))], 1
    else:
        cells, pairs = _configured(config or default_config(), build, only, results)
    if budget:
        cells = [(label, replace(task, budget=budget, repeats=None)) for label, task in cells]
    what = cells[0][0] if len(cells) == 1 else f"each of {len(cells)} cells"
    note(f"Timing {what} against itself.")
    rows = []
    for row in measure_noise(cells, pairs):
        rows.append(row)
        for message in row["notes"]:
            note(f"note: {row['cell']}: {message}")
    _print(rows, output_format)
    return 0 if all(row["status"] == "ok" for row in rows) else 1


def _configured(
    config: Path, build: str | None, only: tuple[str, ...], results: Path
) -> tuple[list[tuple[str, Task]], int]:
    """The build's cells, and the number of pairs that the whole campaign would have."""
    from profmatrix.campaign.planning import sides_of_build
    from profmatrix.config.loader import load_campaign
    from profmatrix.store.folder import ResultsFolder
    from profmatrix.store.locks import writing

    campaign = load_campaign(config)
    build = build or campaign.baseline
    if build not in campaign.builds or not campaign.programs:
        cause = f"there is no build {build!r} with programs to run"
        raise InputError(cause, config, hint=f"Its builds: {', '.join(campaign.builds)}.")
    folder = ResultsFolder.create(results.resolve())
    with writing(folder):
        cells = sides_of_build(campaign, folder, build, only)
    every_cell = sum(1 for program in campaign.programs for _ in campaign.cells(program))
    return cells, every_cell * (len(campaign.builds) - 1)


def _print(rows: list[dict[str, Any]], output_format: str) -> None:
    from profmatrix.render import units
    from profmatrix.render.tables import Column, print_table

    columns = [
        Column("cell"),
        Column("wall_ns", "wall time", "duration"),
        Column("rounds", kind="count"),
        Column("ratio", kind="ratio", priority=3),
        Column("interval", human_only=True, priority=1),
        *(Column(key, data_only=True) for key in ("ci_low", "ci_high", "status")),
    ]
    for row in rows:
        row["interval"] = units.interval(row.get("ci_low"), row.get("ci_high"))
    titles = {"smallest_change": "smallest change", "shared_core_change": "on one core"}
    for key in ("spread", "threshold", *titles):
        for row in rows:
            row[f"{key}_percent"] = row.get(key) and 100 * row[key]
        shown = Column(f"{key}_percent", titles.get(key, key), "percent", human_only=True)
        shown = shown if key in titles else replace(shown, priority=2)
        columns += [Column(key, data_only=True), shown]
    print_table(rows, [*columns, Column("pairing")], output_format)
