"""The report's tables of benchmarks: their verdicts, each run's figures, and their history."""

from __future__ import annotations

import itertools
from operator import itemgetter

from profmatrix.analysis.breakdown import summary_rows
from profmatrix.analysis.compare.suites import by_benchmark, leading_row, state_of
from profmatrix.render.report.grid import Cell
from profmatrix.store.database import Database, Row

_MOST_ROWS = 40_000  # of each table
_SENT = """name metric unit baseline candidate ratio ci_low ci_high rounds paired verdict threshold
    gates note culprit culprit_share culprit_source culprit_path culprit_lines culprit_diff"""


def benchmark_tables(
    database: Database, cells: list[Cell], run_ids: list[str]
) -> dict[str, list[Row]]:
    """Past the limit, the worst cells' rows stay. `of` is how many there are."""
    verdicts = []
    for number, cell in enumerate(cells):
        groups = by_benchmark(cell.comparisons)
        for own in groups:
            leading = leading_row(own)
            for each in own:
                row = each.row()
                facts = {"cell": number, "state": state_of(each), "leads": each is leading}
                verdicts.append(
                    {key: row[key] for key in _SENT.split()} | facts | {"of": len(groups)}
                )
    places = {run_id: place for place, run_id in enumerate(run_ids)}
    rows = sorted(summary_rows(database, run_ids, "benchmark"), key=lambda r: places[r["run_id"]])
    figures = []
    for _, group in itertools.groupby(rows, itemgetter("run_id")):
        of_run = list(group)
        figures += [row | {"of": len(of_run)} for row in of_run]
    return {
        "benchmark_verdicts": verdicts[:_MOST_ROWS],
        "benchmark_figures": figures[:_MOST_ROWS],
        "benchmark_history": _history(database) if figures else [],
    }


def _history(database: Database) -> list[Row]:
    """Lines of three builds or more, those with the most steps first."""
    from profmatrix.analysis.benchmark_history import benchmark_history

    if database.rows("SELECT count(*) AS builds FROM builds")[0]["builds"] < 3:
        return []
    by_line = itertools.groupby(
        benchmark_history(database), itemgetter("program", "params", "name")
    )
    lines = [line for _, points in by_line if len(line := list(points)) >= 3]
    lines.sort(key=lambda line: -sum(point["step"] is not None for point in line))
    kept: list[Row] = []
    for line in lines:
        if len(kept) < _MOST_ROWS:
            kept += [{**point, "created_at": f"{point['created_at']:%Y-%m-%d}"} for point in line]
    return kept
