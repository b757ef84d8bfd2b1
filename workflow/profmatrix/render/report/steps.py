"""The report's tables of steps, operators, collectives and idle gaps."""

from __future__ import annotations

from collections import defaultdict

from profmatrix.analysis.steps.views import view_rows
from profmatrix.store.database import Database, Row

_VIEWS = {
    "steps": ("step", None),
    "operators": ("operator", None),
    "operators_by_shape": ("operator", "shape"),
    "operators_by_module": ("operator", "module"),
    "collectives": ("collective", None),
    "idle_gaps": ("gap", None),
}
_ROWS_IN_ALL, _MOST_ROWS, _FEWEST_ROWS = 5000, 500, 10  # of one table; of one run in it


def step_tables(database: Database, run_ids: list[str]) -> dict[str, list[Row]]:
    """Each run's first rows. `of` is how many it has."""
    tables = {}
    for table, (kind, by) in _VIEWS.items():
        by_run = defaultdict(list)
        for row in view_rows(database, run_ids, kind, by):
            by_run[row["run_id"]].append(row)
        most = max(min(_ROWS_IN_ALL // (len(by_run) or 1), _MOST_ROWS), _FEWEST_ROWS)
        tables[table] = [row | {"of": len(rows)} for rows in by_run.values() for row in rows[:most]]
    return tables
