"""Makes one run out of the profiles of several ranks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.store.batches import Batch, arrow_type
from profmatrix.store.database import connect
from profmatrix.store.metrics import Declarations
from profmatrix.store.schema import READER_TABLES

_SPAN_IDS_PER_RANK = 1 << 40
_MERGES = {
    "costs": """SELECT function, module, metric, unit, min(file) AS file, sum(self) AS self,
        sum(inclusive) AS inclusive, sum(calls) AS calls, sum(samples) AS samples,
        sum(errors) AS errors FROM rows GROUP BY ALL""",
    "line_costs": """SELECT function, module, file, line, metric, sum(self) AS self
        FROM rows GROUP BY ALL""",
    "call_edges": """SELECT caller, caller_module, callee, callee_module, metric,
        sum(calls) AS calls, sum(inclusive) AS inclusive FROM rows GROUP BY ALL""",
    "call_sites": """SELECT caller, callee, file, line, metric, sum(inclusive) AS inclusive
        FROM rows GROUP BY ALL""",
    "measurements": """SELECT round, metric, unit, bool_and(exact) AS exact,
        min(running_share) AS running_share,
        CASE over_ranks WHEN 'mean' THEN avg(value) WHEN 'max' THEN max(value)
             ELSE sum(value) END AS value
        FROM rows GROUP BY round, metric, unit, over_ranks""",
    "devices": "SELECT DISTINCT ON (device) * EXCLUDE (run_id) FROM rows",
}


def merged_ranks(
    ranks: Iterable[tuple[int, Iterable[Batch]]], metrics: Declarations
) -> Iterator[Batch]:
    held: dict[str, list[pa.Table]] = defaultdict(list)
    for rank, batches in ranks:
        for batch in batches:
            rows = pa.table(batch.data)
            if batch.table == "costs":
                shared = [name for name in rows.column_names if name in READER_TABLES["rank_costs"]]
                yield Batch("rank_costs", _of_rank(rows.select(shared), "rank_costs", rank))
            if batch.table in _MERGES:
                held[batch.table].append(_with_all_columns(rows, batch.table))
            else:
                yield Batch(batch.table, _of_rank(rows, batch.table, rank))
    with connect() as connection:
        for table, parts in held.items():
            rows = pa.concat_tables(parts)
            if table == "measurements":
                declared = map(metrics.find, rows["metric"].to_pylist(), rows["unit"].to_pylist())
                ways = pa.array([metric.over_ranks for metric in declared], pa.string())
                rows = rows.append_column("over_ranks", ways)
            connection.register("rows", rows)
            yield Batch(table, pa.table(connection.sql(_MERGES[table])))


def _of_rank(rows: pa.Table, table: str, rank: int) -> pa.Table:
    columns = {name: rows[name] for name in rows.column_names}
    if "rank" in READER_TABLES[table]:
        columns["rank"] = pa.repeat(rank, rows.num_rows)
    if "span_id" in columns:
        columns["span_id"] = pc.add(rows["span_id"].cast(pa.int64()), rank * _SPAN_IDS_PER_RANK)
    return pa.table(columns)


def _with_all_columns(rows: pa.Table, table: str) -> pa.Table:
    return pa.table(
        {
            name: rows[name].cast(arrow_type(table, name))
            if name in rows.column_names
            else pa.nulls(rows.num_rows, arrow_type(table, name))
            for name in READER_TABLES[table]
        }
    )
