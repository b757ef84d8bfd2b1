"""profmatrix status"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import format_option, note, results_option

if TYPE_CHECKING:
    from profmatrix.profilers.common.base import Profiler


@click.command("status")
@results_option
@format_option
def command(results: Path, output_format: str, more_lines: Sequence[tuple[str, str]] = ()) -> None:
    """Show every profiler: whether it can run here, its version, and the fix if not."""
    from profmatrix import profilers
    from profmatrix.builds.builder import HEADER_FOLDERS
    from profmatrix.render.names import visible
    from profmatrix.render.tables import Column, print_table
    from profmatrix.store.folder import ResultsFolder

    rows = [_row(profiler) for profiler in profilers.profilers()]
    in_terminal = output_format == "table"
    columns = [
        *map(Column, ("profiler", "status", "version")),
        Column("found", data_only=True),
        Column("experimental", data_only=True),
        Column("remark", "", human_only=True),
        Column("path", data_only=True),
        Column("fix", data_only=in_terminal),
    ]
    print_table(rows, columns, output_format)

    folder = ResultsFolder(results.absolute())
    lines = [(row["profiler"], row["fix"]) for row in rows if row["fix"] and in_terminal]
    lines += [("header", str(path)) for each in HEADER_FOLDERS for path in each.glob("*.h")]
    runs = len(ResultsFolder.existing(results).run_ids()) if folder.exists() else 0
    lines += [("results", f"{folder.root} ({runs:,} runs)"), *more_lines]
    text = "".join(f"\n{label}: {visible(value)}" for label, value in dict.fromkeys(lines))
    click.echo(text) if in_terminal else note(text.lstrip())


def _row(profiler: Profiler) -> dict[str, Any]:
    from profmatrix.profilers.common.base import Unavailable

    row = {
        "profiler": profiler.name,
        "experimental": profiler.experimental,
        "remark": "experimental" if profiler.experimental else "",
    }
    try:
        tool = profiler.locate()
    except Unavailable as reason:
        return {**row, "status": "not available", "found": False, "fix": str(reason)}
    found = {"version": tool.version, "path": tool.path or None}
    return {**row, **found, "status": "ready", "found": True, "fix": None}
