"""The summary tables of traces: per name, per device and per SM, made once for each run."""

from __future__ import annotations

import json
from collections.abc import Sequence

from profmatrix.analysis.kinds import CALL_KINDS
from profmatrix.analysis.queries import query
from profmatrix.analysis.ranks import spread
from profmatrix.analysis.steps import tables as steps
from profmatrix.store.database import Database
from profmatrix.store.loading import insert_rows
from profmatrix.store.schema import Columns

_RUNS_PER_SCAN = 200

TABLES: dict[str, Columns] = {
    "span_summaries": {
        **dict.fromkeys(("run_id", "kind", "name", "device"), "VARCHAR"),
        "calls": "BIGINT",
        "total_ns": "BIGINT",
        "mean_ns": "DOUBLE",
        "min_ns": "BIGINT",
        "max_ns": "BIGINT",
        "stddev_ns": "DOUBLE",
        "percent": "DOUBLE",
        "all_devices_ns": "BIGINT",
        "all_devices_percent": "DOUBLE",
        "errors": "BIGINT",
        "bytes": "BIGINT",
        "bytes_per_second": "DOUBLE",
        **dict.fromkeys(("min_span_id", "min_tid", "min_call_index"), "BIGINT"),
        **dict.fromkeys(("max_span_id", "max_tid", "max_call_index"), "BIGINT"),
    },
    "device_summaries": {
        "run_id": "VARCHAR",
        "rank": "INTEGER",
        "device": "VARCHAR",
        **dict.fromkeys(("start_ns", "elapsed_ns", "busy_ns", "idle_ns"), "BIGINT"),
        "busy_percent": "DOUBLE",
        **dict.fromkeys(("kernels", "kernel_ns", "copies", "copy_ns", "copy_bytes"), "BIGINT"),
        "copy_bytes_per_second": "DOUBLE",
        "launches": "BIGINT",
        "launch_delay_mean_ns": "DOUBLE",
        "launch_delay_min_ns": "BIGINT",
        "launch_delay_max_ns": "BIGINT",
    },
    "sm_summaries": {"run_id": "VARCHAR", "sm": "INTEGER", "warps": "BIGINT", "cycles": "UBIGINT"},
    **steps.TABLES,
    **spread.TABLES,
}


def store_summaries(database: Database, run_ids: list[str]) -> None:
    """Fill TABLES (each has run_id) for these newly loaded runs."""
    with_spans = database.connection.execute(
        "SELECT DISTINCT run_id FROM internal.parquet_files WHERE table_name = 'spans'"
    ).fetchall()
    traces = sorted({run_id for (run_id,) in with_spans}.intersection(run_ids))
    for start in range(0, len(traces), _RUNS_PER_SCAN):
        _store(database, traces[start : start + _RUNS_PER_SCAN])
    totals = f"INSERT INTO span_summaries BY NAME {query(__file__, 'total_summaries')}"
    database.execute(totals, {"runs": json.dumps(run_ids)})
    spread.store_function_ranks(database, run_ids)


def find_origins(database: Database, run_ids: Sequence[str], picked: str, has_calls: bool) -> None:
    """Make the temporary table span_origins: `tid` and `call_index` by `run_id` and `span_id`.

    `picked` is a query for the run_id and span_id of a few spans.
    """
    database.execute(f"CREATE OR REPLACE TEMP TABLE picked_spans AS {picked}")
    database.execute(
        f"CREATE OR REPLACE TEMP TABLE span_origins AS {query(__file__, 'span_origins')}",
        {"derive": has_calls},
        run_ids,
    )


def _store(database: Database, run_ids: list[str]) -> None:
    _scratch(database, "span_groups", query(__file__, "span_groups"), run_ids)
    kinds = {row["kind"] for row in database.rows("SELECT DISTINCT kind FROM span_groups")}
    _store_names(database, run_ids, bool(kinds & CALL_KINDS))
    spread.store_span_ranks(database)
    if kinds & {"kernel", "copy"}:
        from profmatrix.analysis.devices import device_rows

        devices = device_rows(database, run_ids)
        insert_rows(database, "device_summaries", TABLES["device_summaries"], devices)
    if kinds & {"kernel", "marker"}:
        steps.store_steps(database)
    if "warp" in kinds:
        database.execute(
            f"INSERT INTO sm_summaries BY NAME {query(__file__, 'sm_summaries')}", runs=run_ids
        )


def _store_names(database: Database, run_ids: list[str], has_calls: bool) -> None:
    _scratch(database, "new_summaries", query(__file__, "span_summaries"), run_ids)
    extremes = "SELECT run_id, unnest([min_span_id, max_span_id]) AS span_id FROM new_summaries"
    find_origins(database, run_ids, extremes, has_calls)
    # With inner joins, DuckDB may pair `low` with `high` first, by their run alone.
    database.execute(
        """INSERT INTO span_summaries BY NAME
        SELECT new.*, low.tid AS min_tid, low.call_index AS min_call_index,
               high.tid AS max_tid, high.call_index AS max_call_index
        FROM new_summaries AS new
        LEFT JOIN span_origins AS low ON low.run_id = new.run_id AND low.span_id = min_span_id
        LEFT JOIN span_origins AS high ON high.run_id = new.run_id AND high.span_id = max_span_id
        ORDER BY new.run_id, kind, total_ns DESC, name, device"""
    )


def _scratch(database: Database, table: str, select: str, run_ids: list[str]) -> None:
    database.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {select}", runs=run_ids)
