"""What a campaign prints at its end, and its exit status."""

from __future__ import annotations

from collections.abc import Sequence

from profmatrix.analysis.compare.gate import gate_status
from profmatrix.analysis.compare.table import stored_comparisons
from profmatrix.analysis.load import open_database
from profmatrix.cli.common import note, print_takeover
from profmatrix.render.names import params_label
from profmatrix.render.tables import Column, print_table
from profmatrix.render.verdicts import print_verdicts
from profmatrix.store.database import Database, Row
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import failure_output

_MOST_FAILURES = 10
_STDERR_LINES = 5


def print_outcome(
    folder: ResultsFolder,
    record_id: str,
    only: Sequence[str],
    output_format: str,
    fail_on_regression: bool,
) -> int:
    values = {"record": record_id}

    def selected(query: str) -> list[Row]:
        return [row for row in database.rows(query, values) if not only or row["program"] in only]

    with open_database(folder) as database:
        verdicts = stored_comparisons(database, "record_id = $record", values)
        verdicts = [each for each in verdicts if not only or each.program in only]
        if verdicts:
            print_verdicts(verdicts, output_format)
        else:
            _print_lone_times(selected(_LONE_TIMES), output_format)
        builds = database.rows("FROM builds WHERE record_id = $record AND status <> 'ok'", values)
        for build in builds:
            note(f"build {build['build']} failed: {build['message']}")
        _print_unwatched(database.rows(_UNWATCHED, values))
        failed_runs = _print_troubles(database, selected(_TROUBLED_RUNS))
        print_takeover(database, record_id=record_id)
    note(f"Report: {folder.report}")
    if builds or failed_runs:
        return 1
    return gate_status(verdicts) if fail_on_regression else 0


_LONE_TIMES = """
    SELECT build, program, params, median(value) AS wall_ns, count(*) AS rounds
    FROM campaign_cells JOIN measurements USING (run_id)
    WHERE record_id = $record AND metric = 'wall_ns'
    GROUP BY ALL ORDER BY min(campaign_cells.rowid)"""

_TROUBLED_RUNS = """
    WITH used AS (
        SELECT build, program, params, run_id FROM campaign_cells WHERE record_id = $record
        UNION SELECT baseline_build, program, params, baseline_run
        FROM pairs WHERE record_id = $record
    )
    SELECT used.*, profiler, status, message FROM used JOIN runs USING (run_id)
    WHERE status <> 'ok' ORDER BY program, params, build, profiler"""

_UNWATCHED = """
    SELECT 'build ' || build AS name, message FROM builds
    WHERE record_id = $record AND status = 'ok' AND message IS NOT NULL
    UNION SELECT program, message FROM campaign_cells JOIN findings USING (run_id)
    WHERE record_id = $record AND kind = 'unwatched' ORDER BY ALL"""


def _print_unwatched(rows: list[Row]) -> None:
    for message in dict.fromkeys(row["message"] for row in rows):
        names = [row["name"] for row in rows if row["message"] == message]
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        note(f"note: {', '.join(names[:3])}{more}: {message}")


def _print_lone_times(rows: list[Row], output_format: str) -> None:
    columns = [Column("build"), Column("program"), Column("params", kind="params")]
    columns += [Column("wall_ns", "median time", "duration"), Column("rounds", kind="count")]
    if rows or output_format in ("json", "csv"):
        print_table(rows, columns, output_format)


def _print_troubles(database: Database, runs: list[Row]) -> int:
    """One line for each skipped profiler; failed runs with their stderr. Counts the failed."""
    skipped = {
        (run["profiler"], run["message"]): None for run in runs if run["status"] == "skipped"
    }
    for profiler, message in skipped:
        note(f"{profiler} was skipped: {message}")
    failed = [run for run in runs if run["status"] != "skipped"]
    for run in failed[:_MOST_FAILURES]:
        cell = f"{run['program']} {params_label(run['params'])}".strip()
        note(f"{run['status']}: {cell} in {run['build']}, {run['profiler']}: {run['message']}")
        errors = failure_output(database.folder, run["run_id"], 1000)
        for line in errors.splitlines()[-_STDERR_LINES:]:
            note(f"  | {line}")
    if len(failed) > _MOST_FAILURES:
        note(f"{len(failed) - _MOST_FAILURES} more runs failed; the report lists them.")
    return len(failed)
