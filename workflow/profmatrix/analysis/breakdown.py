"""Where a run's time goes: by span name, function, whole-run figure, device or SM."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from profmatrix.analysis.kinds import CALL_KINDS, KINDS, OWN_TABLES, TRACE_TABLES
from profmatrix.analysis.queries import query
from profmatrix.analysis.ranks.spread import rank_rows
from profmatrix.analysis.steps.views import view_rows
from profmatrix.analysis.summaries import find_origins
from profmatrix.store.database import Database, Row

LONGEST = query(__file__, "longest_spans")
LONGEST_PER_LANE = query(__file__, "longest_per_lane")
_IN_RUNS = """run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))"""
_ORDER = {"device": "rank, length(device), device", "sm": "sm"}


def kinds_by_run(database: Database, run_ids: Iterable[str]) -> dict[str, list[str]]:
    """The kinds of rows that each run has, its main one first."""
    others = (f"SELECT run_id, '{kind}' FROM {table}" for kind, table in OWN_TABLES.items())
    every = " UNION ALL ".join(["SELECT run_id, kind FROM span_summaries", *others])
    found = defaultdict(set)
    for run_id, kind in database.execute(
        f"SELECT DISTINCT run_id, kind FROM ({every}) WHERE {_IN_RUNS}", _runs(run_ids)
    ).fetchall():
        found[run_id].add(kind)
    return {run_id: [kind for kind in KINDS if kind in has] for run_id, has in found.items()}


def metrics_of(database: Database, run_ids: Iterable[str]) -> list[Row]:
    """`run_id, kind, metric` for each metric of the runs' functions, then of their measurements."""
    return database.rows(
        f"""SELECT run_id, kind, metric FROM (
            SELECT run_id, 'function' AS kind, metric, rowid AS position FROM costs
            UNION ALL SELECT run_id, 'rank', metric, costs.rowid
                FROM costs JOIN run_ranks USING (run_id) WHERE kind = 'function'
            UNION ALL SELECT run_id, 'rank', kind || '_ns', 0
                FROM run_ranks WHERE kind <> 'function'
            UNION ALL SELECT run_id, if(name IS NULL, 'measurement', 'benchmark'), metric, rowid
            FROM measurements)
        WHERE {_IN_RUNS} GROUP BY run_id, kind, metric ORDER BY kind, min(position)""",
        _runs(run_ids),
    )


def summary_rows(
    database: Database,
    run_ids: Iterable[str],
    kind: str,
    metric: str | None = None,
    by: str | None = None,
) -> list[Row]:
    """The runs' rows of one of KINDS, each with `run_id`; within a run, the largest first."""
    if kind in TRACE_TABLES:
        return view_rows(database, run_ids, kind, by)
    if kind == "rank":
        return rank_rows(database, list(run_ids), metric)
    runs = _runs(run_ids)
    if kind in ("function", "measurement", "benchmark"):
        name = "cost_summary" if kind == "function" else f"{kind}_summary"
        return database.rows(query(__file__, name), {**runs, "metric": metric})
    if kind in OWN_TABLES:
        return database.rows(
            f"FROM {OWN_TABLES[kind]} WHERE {_IN_RUNS} ORDER BY {_ORDER[kind]}", runs
        )
    return database.rows(
        f"""FROM span_summaries WHERE kind = $kind AND {_IN_RUNS}
        ORDER BY total_ns DESC NULLS FIRST, name, device""",
        {**runs, "kind": kind},
    )


def top_spans(database: Database, run_ids: Sequence[str], kind: str, count: int) -> list[Row]:
    """The `count` longest spans of one kind in all of the runs together, longest first."""
    return _longest(database, run_ids, "FROM spans WHERE kind = $kind", count=count, kind=kind)


def top_spans_of_each(database: Database, run_ids: Sequence[str], count: int) -> list[Row]:
    """The `count` longest of each run and kind, in one scan: a query costs more than a trace."""
    ids = f"WITH source AS (SELECT *, kind AS lane FROM spans) {LONGEST_PER_LANE}"
    database.execute(f"CREATE OR REPLACE TEMP TABLE ids AS {ids}", {"count": count}, run_ids)
    chosen = "FROM spans SEMI JOIN ids USING (run_id, span_id)"
    return _longest(database, run_ids, chosen, count=None)


def _longest(database: Database, run_ids: Sequence[str], source: str, **values: Any) -> list[Row]:
    longest = f"WITH source AS ({source}) {LONGEST}"
    database.execute(f"CREATE OR REPLACE TEMP TABLE longest AS {longest}", values, run_ids)
    kinds = {kind for has in kinds_by_run(database, run_ids).values() for kind in has}
    find_origins(database, run_ids, "SELECT run_id, span_id FROM longest", bool(kinds & CALL_KINDS))
    return database.rows(
        "FROM longest JOIN span_origins USING (run_id, span_id) ORDER BY longest.rowid"
    )


def _runs(run_ids: Iterable[str]) -> dict[str, str]:
    """One JSON text binds far faster than a long list."""
    return {"runs": json.dumps(list(dict.fromkeys(run_ids)))}
