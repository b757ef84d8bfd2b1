"""What a campaign prints at its end, and its exit status."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.gate import Gap
from profmatrix.analysis.compare.table import stored_comparisons
from profmatrix.analysis.load import open_database
from profmatrix.analysis.sweeps.points import load_fields
from profmatrix.analysis.sweeps.table import Sweep, sweep_of
from profmatrix.campaign.importing import IMPORTED_PROGRAM
from profmatrix.campaign.request import Request
from profmatrix.cli import suite_outcome as suites
from profmatrix.cli.common import note, print_takeover
from profmatrix.cli.finding import advise_repeating
from profmatrix.cli.gating import close_gate
from profmatrix.config.suites import suite_notes
from profmatrix.render.names import params_label
from profmatrix.render.sweeps import conclusions, print_sweeps
from profmatrix.render.verdicts import print_notes, print_verdicts
from profmatrix.store.database import Database, Row
from profmatrix.store.runs import failure_output

_MOST_FAILURES = 10
_STDERR_LINES = 5


def print_outcome(request: Request, record_id: str, output_format: str) -> int:
    values = {"record": record_id}

    def selected(query: str) -> list[Row]:
        return [row for row in database.rows(query, values) if request.includes(row["program"])]

    with open_database(request.folder) as database:
        verdicts = stored_comparisons(database, "record_id = $record", values)
        verdicts = [each for each in verdicts if request.includes(each.program)]
        sweeps = _sweeps(database, request, record_id, only_raced=bool(verdicts))
        lone = [] if verdicts else selected(suites.LONE_TIMES)
        if verdicts:
            print_verdicts(verdicts, output_format)
        elif sweeps or (output_format in ("json", "csv") and not lone):
            print_sweeps(sweeps, output_format, with_wall_time=True)
        of_suites = suites.print_lone_suites(lone, output_format, bool(sweeps))
        ended = selected(suites.FAILED_BENCHMARKS)
        of_suites += (
            [] if verdicts else suites.lone_notes(ended, selected(suites.UNDECLARED_SUITES))
        )
        builds = database.rows("FROM builds WHERE record_id = $record AND status <> 'ok'", values)
        runs = selected(_TROUBLED_RUNS)
        notes = [
            *(f"note: {text}" for text in request.campaign.notes),
            *(f"build {build['build']} failed: {build['message']}" for build in builds),
            *_unwatched(database.rows(_UNWATCHED, values)),
            *_troubles(database, runs),
            *(f"note: {text}" for text in suite_notes(request.campaign)),
            *of_suites,
            *(text for sweep in sweeps for text in conclusions(sweep)),
        ]
        print_notes(notes, output_format)
        print_takeover(database, record_id=record_id)
        note(f"Report: {request.folder.report}")
        advise_repeating(database, verdicts, output_format, by_program=True)
    failed = len(builds) + sum(run["status"] != "skipped" for run in runs) + len(ended)
    gaps = () if failed else _cells_without_rows(request, verdicts)
    return close_gate(verdicts, request.gate, output_format, gaps, failed)


def _cells_without_rows(request: Request, verdicts: Sequence[Comparison]) -> Iterator[Gap]:
    """Imports beside a baseline that is built are there to be looked at, and are not missed."""
    campaign = request.campaign
    wanted = [
        (build, cell.program, cell.params_json)
        for program in filter(request.includes, campaign.programs)
        for cell in campaign.cells(program)
        for build in campaign.builds
    ]
    if campaign.baseline in campaign.imports and not request.only:
        wanted += [(build, IMPORTED_PROGRAM, "{}") for build in campaign.imports]
    wanted = [cell for cell in wanted if cell[0] != campaign.baseline]
    if not wanted:
        yield Gap(f"there is no build to compare with {campaign.baseline}")
    compared = {(row.candidate_build, row.program, row.params) for row in verdicts}
    for cell in wanted:
        if cell not in compared:
            yield Gap(f"nothing was measured that {campaign.baseline} has too", *cell)


_TROUBLED_RUNS = """
    WITH used AS (
        SELECT build, program, params, run_id FROM campaign_cells WHERE record_id = $record
        UNION SELECT build, program, params, run_id FROM sweep_cells WHERE record_id = $record
        UNION SELECT baseline_build, program, params, baseline_run
        FROM pairs WHERE record_id = $record
    )
    SELECT build, program, params, profiler, status, message, min(run_id) AS run_id
    FROM used JOIN runs USING (run_id) WHERE status <> 'ok'
    GROUP BY ALL ORDER BY program, params, build, profiler"""

_UNWATCHED = """
    SELECT 'build ' || build AS name, message FROM builds
    WHERE record_id = $record AND status = 'ok' AND message IS NOT NULL
    UNION SELECT program, message FROM campaign_cells JOIN findings USING (run_id)
    WHERE record_id = $record AND kind = 'unwatched' ORDER BY ALL"""


def _unwatched(rows: list[Row]) -> Iterator[str]:
    for message in dict.fromkeys(row["message"] for row in rows):
        names = [row["name"] for row in rows if row["message"] == message]
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        yield f"note: {', '.join(names[:3])}{more}: {message}"


def _sweeps(database: Database, request: Request, record_id: str, only_raced: bool) -> list[Sweep]:
    table = "sweep_cells" if only_raced else "campaign_cells"
    query = f"SELECT DISTINCT program FROM {table} WHERE record_id = $record"
    measured = {row["program"] for row in database.rows(query, {"record": record_id})}
    measured -= {name for name, each in request.campaign.programs.items() if each.harness}
    fields = load_fields(database, record_id, list(filter(request.includes, measured)))
    return [sweep_of(database, field) for field in fields if field.points]


def _troubles(database: Database, runs: list[Row]) -> Iterator[str]:
    """One line for each skipped profiler; failed runs with their stderr."""
    skipped = {
        (run["profiler"], run["message"]): None for run in runs if run["status"] == "skipped"
    }
    for profiler, message in skipped:
        yield f"{profiler} was skipped: {message}"
    failed = [run for run in runs if run["status"] != "skipped"]
    for run in failed[:_MOST_FAILURES]:
        cell = f"{run['program']} {params_label(run['params'])}".strip()
        what = f"{run['status']}: {cell} in {run['build']}, {run['profiler']}: {run['message']}"
        errors = failure_output(database.folder, run["run_id"], 1000)
        yield "\n  | ".join([what, *errors.splitlines()[-_STDERR_LINES:]])
    if len(failed) > _MOST_FAILURES:
        yield f"{len(failed) - _MOST_FAILURES} more runs failed; the report lists them."
