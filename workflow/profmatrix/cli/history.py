"""profmatrix history"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import format_option, note, open_results, results_option
from profmatrix.errors import InputError, choices

_MOST_BENCHMARKS = 10


@click.command("history")
@click.argument("program")
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="Show only the cells that this config has today.",
)
@results_option
@format_option
def command(program: str, config: Path | None, results: Path, output_format: str) -> None:
    """Follow PROGRAM's wall time across all builds that campaigns have timed.

    Ratios are chained from paired rounds, so a change of machine is no step. A suite has a line
    for each benchmark, and PROGRAM may name one; imported suites are the program `imported`.
    """
    from profmatrix.analysis.benchmark_history import benchmark_history
    from profmatrix.analysis.history import history
    from profmatrix.render.tables import Column, print_table
    from profmatrix.render.units import interval

    with open_results(results) as database:
        rows = history(database, program) or benchmark_history(database, program)
        if not rows:
            known = [row["program"] for row in database.rows("SELECT DISTINCT program FROM pairs")]
            hint = None if program in known else choices(program, known)
            raise InputError(f"no campaign has timed a program called {program!r}", hint=hint)
    if config:
        from profmatrix.config.loader import load_campaign

        campaign = load_campaign(config)
        if program not in campaign.programs:
            hint = choices(program, list(campaign.programs))
            raise InputError(f"there is no program called {program!r}", config, hint=hint)
        wanted = {cell.params_json for cell in campaign.cells(program)}
        rows = [row for row in rows if row["params"] in wanted]

    steady = _steady_benchmarks(rows) if output_format in ("table", "md") else set()
    rows = [row for row in rows if row["name"] not in steady]
    machines = {row["machine"] for row in rows}
    lines = {(row["params"], row["machine"], row["series"]) for row in rows}
    has_series = len(lines) > len({line[:2] for line in lines})
    columns = [
        Column("program", data_only=True),
        Column("params", kind="params", data_only=all(row["params"] == "{}" for row in rows)),
        Column("machine", kind="name", data_only=len(machines) == 1),
        Column("name", "benchmark", "name", data_only=not any(row["name"] for row in rows)),
        Column("series", kind="count", data_only=not has_series),
        Column("build"),
        *(Column(key, data_only=True) for key in ("commit", "created_at")),
        Column("wall_ns", "time", "duration", priority=1),
        Column("ratio", kind="ratio"),
        *(Column(key, data_only=True) for key in ("ci_low", "ci_high")),
        Column("interval", human_only=True, priority=2),
        Column("step"),
        Column("range", "somewhere in", data_only=not any(row["range"] for row in rows)),
        Column("subject", priority=3, data_only=not any(row["subject"] for row in rows)),
        *(Column(key, data_only=True) for key in ("step_ratio", "skipped")),
    ]
    for row in rows:
        is_exact = row["ci_low"] == row["ci_high"]
        row["interval"] = "" if is_exact else interval(row["ci_low"], row["ci_high"])
        row["wall_ns"] = row["value"]
    if rows or not steady:
        print_table(rows, columns, output_format)
    if steady:
        note(f"note: {len(steady):,} benchmarks have no step, and are only in --format csv")
    for span, skipped in {row["range"]: row["skipped"] for row in rows if row["range"]}.items():
        names = ", ".join(commit[:10] for commit in skipped.split())
        note(f"note: the step may be any commit of {span}, as {names} did not build or run")
    if len(machines) > 1:
        note("note: each machine has a line of its own, which starts at a ratio of 1")
    if has_series:
        note("note: no pair joins two series, so each starts again at a ratio of 1")


def _steady_benchmarks(rows: list[dict]) -> set[str]:
    """Of a suite that is too large to list."""
    names = {row["name"] for row in rows}
    stepping = {row["name"] for row in rows if row["step"]}
    return names - stepping if len(names) > _MOST_BENCHMARKS else set()
