"""Makes one run out of the profiles of several ranks."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.store.batches import Batch, RunFacts, arrow_type, batches_of
from profmatrix.store.database import Row, connect
from profmatrix.store.metrics import Declarations
from profmatrix.store.schema import READER_TABLES

_SPAN_IDS_PER_RANK = 1 << 40
_MOST_HELD_ROWS = 200_000  # beyond their sums so far
_REMARKS = ("note", "warning")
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
    ranks: Iterable[tuple[int, Iterable[Batch | RunFacts]]], metrics: Declarations
) -> Iterator[Batch | RunFacts]:
    held: dict[str, list[pa.Table]] = defaultdict(list)
    unsummed: Counter[str] = Counter()
    remarks: dict[str, dict[int, Row]] = defaultdict(dict)
    with connect() as connection:

        def summed(table: str) -> pa.Table:
            rows = pa.concat_tables(held[table])
            if table == "measurements":
                declared = map(metrics.find, rows["metric"].to_pylist(), rows["unit"].to_pylist())
                ways = pa.array([metric.over_ranks for metric in declared], pa.string())
                rows = rows.append_column("over_ranks", ways)
            connection.register("rows", rows)
            return pa.table(connection.sql(_MERGES[table]))

        for rank, batch in ((rank, batch) for rank, batches in ranks for batch in batches):
            if isinstance(batch, RunFacts):
                yield batch
                continue
            table, rows = batch.table, pa.table(batch.data)
            if table == "costs":
                shared = [name for name in rows.column_names if name in READER_TABLES["rank_costs"]]
                yield Batch("rank_costs", _of_rank(rows.select(shared), "rank_costs", rank))
            if table == "findings" and len(rows) == 1 and rows["kind"][0].as_py() in _REMARKS:
                (remark,) = rows.to_pylist()
                remarks[re.sub(r"\d+", "", remark["message"])].setdefault(rank, remark)
            elif table in _MERGES:
                held[table].append(_with_all_columns(rows, table))
                unsummed[table] += len(rows)
                if unsummed[table] > _MOST_HELD_ROWS and table != "measurements":
                    held[table], unsummed[table] = [_with_all_columns(summed(table), table)], 0
            else:
                yield Batch(table, _of_rank(rows, table, rank))
        for table in held:
            yield Batch(table, summed(table))
    yield from batches_of("findings", map(_said_once, remarks.values()))


def _said_once(by_rank: dict[int, Row]) -> Row:
    """Remarks that differ only in their figures."""
    rank, remark = next(iter(by_rank.items()))
    others = f" (and likewise {len(by_rank) - 1:,} more)" if len(by_rank) > 1 else ""
    return {**remark, "message": f"rank {rank}{others}: {remark['message']}"}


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
