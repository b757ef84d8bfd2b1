"""Queries over the ranks of runs: by function or kernel, by rank, and as a heat map."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence

from profmatrix.analysis.queries import query
from profmatrix.analysis.steps import tables as steps
from profmatrix.store.database import Database, Row
from profmatrix.store.schema import Columns

# For runs of several ranks. `kind` is `function`, or the kind of span that stands for their work.
TABLES: dict[str, Columns] = {
    "run_ranks": {"run_id": "VARCHAR", "kind": "VARCHAR", "ranks": "INTEGER[]"}
}


def store_span_ranks(database: Database) -> None:
    """For the runs in the temporary table span_groups."""
    database.execute(
        """INSERT INTO run_ranks
        SELECT run_id, arg_min(kind, list_position(['kernel', 'marker', 'api'], kind)) AS main,
            list_sort(list(DISTINCT rank))
        FROM span_groups WHERE rank IS NOT NULL
        GROUP BY run_id HAVING count(DISTINCT rank) > 1 AND main IS NOT NULL"""
    )


def store_function_ranks(database: Database, run_ids: Sequence[str]) -> None:
    database.execute(
        """INSERT INTO run_ranks SELECT run_id, 'function', list_sort(list(rank))
        FROM (SELECT DISTINCT run_id, rank FROM rank_costs) GROUP BY run_id HAVING count(*) > 1""",
        runs=run_ids,
    )


def ranked_runs(database: Database) -> set[str]:
    return {run_id for (run_id,) in database.execute("SELECT run_id FROM run_ranks").fetchall()}


def define_waiting(database: Database) -> None:
    """The macro is_waiting(name, module)."""
    database.connection.execute(query(__file__, "waiting"))


def load_parts(database: Database, metrics: Mapping[str, str | None]) -> None:
    """Make the temporary tables rank_names, rank_parts and rank_totals.

    `metrics` has, by run, the metric of its functions; None is its primary one.
    """
    define_waiting(database)
    database.connection.execute(query(steps.__file__, "roles"))
    runs = [{"run_id": run_id, "metric": metric} for run_id, metric in metrics.items()]
    _scratch(database, "names", {"runs": json.dumps(runs)})
    _scratch(database, "parts", runs=metrics)
    _scratch(database, "totals")


def rank_rows(database: Database, run_ids: Sequence[str], metric: str | None) -> list[Row]:
    """The rows of `summary --kind rank`."""
    load_parts(database, dict.fromkeys(run_ids, metric))
    rows = database.rows(query(__file__, "summary"), runs=run_ids)
    return [row for row in rows if metric in (None, row["metric"])]


def heat_rows(database: Database, run_ids: Sequence[str], count: int, columns: int) -> list[Row]:
    load_parts(database, dict.fromkeys(run_ids))
    _scratch(database, "summary", runs=run_ids)
    return database.rows(query(__file__, "heat"), {"count": count, "columns": columns})


def _scratch(
    database: Database, name: str, values: Row | None = None, runs: Iterable[str] = ()
) -> None:
    text = f"CREATE OR REPLACE TEMP TABLE rank_{name} AS {query(__file__, name)}"
    database.execute(text, values, runs)
