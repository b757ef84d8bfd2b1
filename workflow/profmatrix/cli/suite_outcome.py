"""What a campaign prints of suites where there are no verdicts to say it."""

from __future__ import annotations

from profmatrix.render.tables import Column, print_table
from profmatrix.store.database import Row

_MOST_LISTED = 60
_MOST_FAILURES = 10

LONE_TIMES = """
    SELECT build, program, params, name, median(value) AS time_ns, count(*) AS rounds
    FROM campaign_cells JOIN measurements USING (run_id)
    WHERE record_id = $record AND metric = 'time_ns' AND name IS NOT NULL AND profiler = 'time'
    GROUP BY ALL ORDER BY min(campaign_cells.rowid), min(measurements.rowid)"""

FAILED_BENCHMARKS = """
    SELECT program, name, min(build) AS build, arg_min(message, build) AS message
    FROM campaign_cells JOIN benchmarks USING (run_id)
    WHERE record_id = $record AND status NOT IN ('ok', 'skipped') AND profiler = 'time'
    GROUP BY program, params, name ORDER BY ALL"""

UNDECLARED_SUITES = """
    SELECT DISTINCT program, message FROM campaign_cells JOIN findings USING (run_id)
    WHERE record_id = $record AND kind = 'harness' ORDER BY ALL"""


def print_lone_suites(rows: list[Row], output_format: str, has_other_table: bool) -> list[str]:
    """Returns notes. CSV and JSON hold one table."""
    is_data = output_format in ("csv", "json")
    shown = rows[: _MOST_LISTED * (not is_data)] if has_other_table or not is_data else rows
    columns = [Column("build"), Column("program"), Column("params", kind="params")]
    columns += [Column("name", "benchmark", "name"), Column("time_ns", "median time", "duration")]
    if shown:
        print_table(shown, [*columns, Column("rounds", kind="count")], output_format)
    hidden = len(rows) - len(shown)
    return [f"note: `summary --kind benchmark` has {hidden:,} more benchmarks"] * (hidden > 0)


def lone_notes(failed: list[Row], undeclared: list[Row]) -> list[str]:
    return [
        *map("failed: {program} {name} in {build}: {message}".format_map, failed[:_MOST_FAILURES]),
        *map("note: {program}: {message}".format_map, undeclared),
    ]
