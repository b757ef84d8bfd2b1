"""profmatrix list"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from profmatrix.cli.common import format_option, note, open_results, results_option


@click.command("list")
@results_option
@format_option
def command(results: Path, output_format: str, unstored: Sequence[dict[str, Any]] = ()) -> None:
    """List the stored builds, with their size, date and profilers."""
    from profmatrix.analysis import queries
    from profmatrix.render.tables import Column, print_table
    from profmatrix.store.folder import ResultsFolder

    rows = []
    if ResultsFolder(results).exists():
        with open_results(results) as database:
            rows = database.rows(queries.query(queries.__file__, "build_list"))
    if unstored:
        rows = list({row["build"]: row for row in [*unstored, *rows]}.values())
        rows.sort(key=lambda row: row["build"])
    columns = [
        Column("build"),
        Column("campaign", priority=3),
        Column("commit", data_only=True),
        Column("created_at", "date", "time"),
        Column("size_bytes", "size", "bytes"),
        Column("runs", kind="count", priority=2, missing=""),
        Column("profilers"),
        Column("status"),
    ]
    if rows or output_format in ("json", "csv"):
        print_table(rows, columns, output_format)
    if not rows:
        note(f"There are no builds in {results} yet: `campaign`, `run` and `import` make them.")
