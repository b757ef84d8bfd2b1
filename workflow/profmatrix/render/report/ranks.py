"""The report's heat maps of ranks."""

from __future__ import annotations

from profmatrix.analysis.ranks.spread import heat_rows, ranked_runs
from profmatrix.store.database import Database, Row

_MOST_RUNS, _PARTS, _COLUMNS = 100, 10, 64


def rank_tables(database: Database, run_ids: list[str]) -> dict[str, list[Row]]:
    """Of the first runs that have ranks; `ranked_runs` names them all."""
    known = ranked_runs(database)
    ranked = [run_id for run_id in run_ids if run_id in known]
    return {
        "rank_heat": heat_rows(database, ranked[:_MOST_RUNS], _PARTS, _COLUMNS) if ranked else [],
        "ranked_runs": [{"run_id": run_id} for run_id in ranked],
    }
