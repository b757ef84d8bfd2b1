"""profmatrix summary"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from profmatrix.analysis.kinds import KINDS
from profmatrix.cli.common import (
    format_option,
    note,
    open_results,
    print_findings,
    run_options,
    say_which_round,
)
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.store.database import Database, Row

_FUNCTIONS_IN_TABLE = 25
_ROWS_IN_TABLE = {"function": _FUNCTIONS_IN_TABLE, "rank": _FUNCTIONS_IN_TABLE, "benchmark": 200}
_RUNS_IN_TABLE = 500
_OF_ALL_ROUNDS = ("measurement", "benchmark")
_GAPS_UNDER_STEPS = 5
# What a terminal shows under a kind's table when no --kind was given.
_SHOWN_BELOW = {"kernel": ("device",), "copy": ("device",), "warp": ("sm", "measurement")}
_SHOWN_WITH = {"step": ("collective", "gap")}  # the same under a --kind


@click.command("summary")
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(KINDS, case_sensitive=False),
    help="What a row is. By default each run's main kind: kernels, if there are any.",
)
@click.option(
    "--by",
    type=click.Choice(("shape", "module"), case_sensitive=False),
    help="Split operators by their arguments' shapes, or by the module that calls them.",
)
@click.option("--metric", help="Functions by this metric, or just this measurement.")
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    help=f"Rows for each run (default: all; in a terminal table, {_FUNCTIONS_IN_TABLE} functions).",
)
@run_options
@format_option
def command(
    name: str,
    kind: str | None,
    by: str | None,
    metric: str | None,
    count: int | None,
    program: str | None,
    profiler: str | None,
    results: Path,
    output_format: str,
) -> None:
    """Show where the time of the build NAME goes.

    A trace gives a row per name and device, a CPU profile a row per function, and a timing a row
    per metric.
    """
    from profmatrix.analysis.breakdown import kinds_by_run, summary_rows
    from profmatrix.analysis.selection import select_runs
    from profmatrix.render.trace_columns import remarks_on

    if by is not None and (kind := kind or "operator") != "operator":
        raise InputError("--by splits operators only", hint="Give --kind operator.")
    with open_results(results) as database:
        cells = select_runs(database, name, program, profiler)
        all_run_ids = [cell["run_id"] for cell in cells]
        if output_format == "table" and len(cells) > _RUNS_IN_TABLE:
            note(
                f"note: these are the first {_RUNS_IN_TABLE} of {len(cells):,} runs; "
                "--program and --profiler narrow them, and --format csv has all"
            )
            cells = cells[:_RUNS_IN_TABLE]
        run_ids = all_run_ids[: len(cells)]
        kinds = kinds_by_run(database, run_ids)
        if metric is not None:
            kinds = _kinds_with_metric(database, run_ids, kind, metric)
        elif kind is not None and not any(kind in has for has in kinds.values()):
            note(f"note: {name} has no rows of kind {kind}")
        sections = _sections(kinds, kind, with_extras=output_format == "table" and not metric)
        tables = {}
        for section, runs in sections.items():
            limit = count or (_ROWS_IN_TABLE.get(section) if output_format == "table" else None)
            rows = summary_rows(database, runs, section, metric, by)
            if section == "gap" and kind == "step":
                rows = rows[:_GAPS_UNDER_STEPS]
            tables[section] = _by_cell(cells, rows, limit)
        _print({section: rows for section, (rows, _) in tables.items()}, kind, output_format)
        for section, (rows, _) in tables.items():
            for text in remarks_on(section, rows, by):
                note(f"note: {text}")

        traced = (runs for section, runs in sections.items() if section not in _OF_ALL_ROUNDS)
        say_which_round(database, set().union(*traced))
        if count is None and (left_out := sum(more for _, more in tables.values())):
            what = "more rows" if "benchmark" in tables else "smaller functions"
            note(f"note: {left_out:,} {what} are not shown; -n sets how many are")
        others = [k for k in KINDS if k not in sections and any(k in has for has in kinds.values())]
        if others and (not sections or (kind is None and output_format == "table")):
            note(f"note: --kind also takes {', '.join(others)} here")
        if not kinds:
            note(f"note: {name} has no spans, costs or measurements")
        print_findings(database, all_run_ids)


def _kinds_with_metric(
    database: Database, run_ids: Sequence[str], kind: str | None, metric: str
) -> dict[str, list[str]]:
    from profmatrix.analysis.breakdown import metrics_of

    known = [row for row in metrics_of(database, run_ids) if kind in (None, row["kind"])]
    kinds = defaultdict(list)
    for row in known:
        if row["metric"] == metric:
            kinds[row["run_id"]].append(row["kind"])
    if not kinds:
        names = ", ".join(dict.fromkeys(row["metric"] for row in known))
        raise InputError(
            f"there is no metric {metric!r} here",
            hint=f"There is: {names}." if names else "--metric is for functions and measurements.",
        )
    return kinds


def _sections(
    kinds: Mapping[str, list[str]], wanted: str | None, with_extras: bool
) -> dict[str, list[str]]:
    """The runs to show under each kind."""
    if wanted is not None:
        runs = [run_id for run_id, has in kinds.items() if wanted in has]
        shown = (wanted, *(_SHOWN_WITH.get(wanted, ()) if with_extras else ()))
        found = {kind: [run_id for run_id in runs if kind in kinds[run_id]] for kind in shown}
        return {kind: runs for kind, runs in found.items() if runs}
    sections = defaultdict(list)
    for run_id, has in kinds.items():
        extras = _SHOWN_BELOW.get(has[0], ()) if with_extras else ()
        for kind in {has[0], *extras}.intersection(has):
            sections[kind].append(run_id)
    return {kind: sections[kind] for kind in KINDS if kind in sections}


def _by_cell(cells: Sequence[Row], rows: Sequence[Row], limit: int | None) -> tuple[list[Row], int]:
    """Each cell's rows under its program, params and profiler; and how many `limit` left out."""
    by_run = defaultdict(list)
    for row in rows:
        by_run[row["run_id"]].append(row)
    kept = [{**cell, **row} for cell in cells for row in by_run[cell["run_id"]][:limit]]
    return kept, sum(len(by_run[cell["run_id"]]) for cell in cells) - len(kept)


def _print(tables: Mapping[str, list[Row]], kind: str | None, output_format: str) -> None:
    from profmatrix.render.summary_columns import RUN, columns_of, for_people, telling_run_columns
    from profmatrix.render.tables import format_table, print_table, print_text

    every_row = [row for rows in tables.values() for row in rows]
    if output_format in ("csv", "json"):
        shapes = (columns_of(section) for section in tables or [kind or "kernel"])
        columns = {column.key: column for shape in (*shapes, RUN) for column in shape}
        print_table(every_row, list(columns.values()), output_format)
        return
    labels = telling_run_columns(every_row)
    texts = (
        format_table(*for_people(rows, [*labels, *columns_of(section)]), output_format)
        for section, rows in tables.items()
    )
    print_text("\n".join(texts))
