"""Steps, operators, collectives and gaps as `summary` and the report show them."""

from __future__ import annotations

import json
from collections.abc import Iterable

from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row


def view_rows(
    database: Database, run_ids: Iterable[str], kind: str, by: str | None = None
) -> list[Row]:
    """`kind` is one of TRACE_TABLES, and `by` is `shape` or `module`, for operators."""
    values: Row = {"runs": json.dumps(list(run_ids))}
    if kind == "operator":
        values |= {"by_shape": by == "shape", "by_module": by == "module"}
    return database.rows(query(__file__, f"{kind}_view"), values)
