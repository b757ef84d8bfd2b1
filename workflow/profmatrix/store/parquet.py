"""Writes a run's batches as Parquet files named TABLE-N.parquet."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from profmatrix.store.batches import Batch, arrow_type
from profmatrix.store.schema import BULK_TABLES

_ROWS_PER_GROUP = 120_000
_MOST_WAITING_BYTES = 48 << 20
# Queries pick rows by these. Statistics of the rest would cost a quarter of the writing.
_WITH_STATISTICS = ("run_id", "kind", "span_id", "start_ns", "end_ns", "metric")


class _File:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        integers = [field.name for field in schema if pa.types.is_integer(field.type)]
        # Times and ids rise in small steps; a dictionary of them is larger and three times slower.
        self.writer = pq.ParquetWriter(
            path,
            schema,
            store_schema=False,
            use_dictionary=[
                f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
                for field in schema
                if field.name not in integers
            ],
            column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
            dictionary_pagesize_limit=_MOST_WAITING_BYTES,
            write_statistics=[name for name in schema.names if name in _WITH_STATISTICS],
            write_batch_size=8192,
        )
        self.waiting: list[pa.Table] = []
        self.rows = self.bytes = 0

    def take_waiting(self) -> list[pa.Table]:
        tables, self.waiting, self.rows, self.bytes = self.waiting, [], 0, 0
        return tables

    def write_group(self, tables: list[pa.Table]) -> None:
        if len(tables) > 1:
            # With differing dictionaries, Parquet would spell out every row's text.
            self.writer.write_table(pa.concat_tables(tables).unify_dictionaries())
        elif tables:
            self.writer.write_table(tables[0])


class TableWriter:
    """Streams batches to disk: one file for each set of columns, so absent ones cost nothing.

    Spans without `span_id` are numbered from 0; a reader numbers all of its spans or none.
    Full row groups are written by a second thread while the reader goes on.
    """

    def __init__(self, folder: Path, run_id: str) -> None:
        self._folder = folder
        self._run_id = run_id
        self._files: dict[tuple[str, pa.Schema], _File] = {}
        self._thread = ThreadPoolExecutor(1)  # starts with the first full group
        self._writing: Future[None] | None = None
        self.rows: dict[str, int] = {}

    def __enter__(self) -> TableWriter:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with ExitStack() as closing:
            for file in self._files.values():
                closing.callback(file.writer.close)
            self._thread.shutdown()
            if error_type is None:
                self._wait()
                for file in self._files.values():
                    file.write_group(file.take_waiting())
        if self._writing is not None:  # DuckDB comes next, and cannot use what Arrow keeps
            pa.default_memory_pool().release_unused()

    def write(self, batch: Batch) -> None:
        count = batch.data.num_rows
        if count == 0:
            return
        written = self.rows.get(batch.table, 0)
        columns = {
            name: _conformed(batch.data[name], arrow_type(batch.table, name))
            for name in sorted(batch.data.column_names)
        }
        if batch.table == "spans" and "span_id" not in columns:
            columns["span_id"] = pa.array(np.arange(written, written + count, dtype=np.int64))
        columns["run_id"] = pa.DictionaryArray.from_arrays(
            np.zeros(count, np.int32), [self._run_id]
        )
        table = pa.table(columns)
        if batch.table in BULK_TABLES and not any(c.null_count for c in columns.values()):
            # Columns that cannot hold a NULL are written a quarter faster.
            required = pa.schema(field.with_nullable(False) for field in table.schema)
            table = pa.Table.from_arrays(table.columns, schema=required)
        self.rows[batch.table] = written + count

        file = self._file(batch.table, table.schema)
        file.waiting.append(table)
        file.rows += count
        file.bytes += table.get_total_buffer_size()
        if file.rows >= _ROWS_PER_GROUP:
            self._start_writing(file)
        elif sum(other.bytes for other in self._files.values()) > _MOST_WAITING_BYTES:
            self._start_writing(max(self._files.values(), key=lambda other: other.bytes))

    def _start_writing(self, file: _File) -> None:
        self._wait()
        self._writing = self._thread.submit(file.write_group, file.take_waiting())

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _file(self, table: str, schema: pa.Schema) -> _File:
        shape = (table, schema)
        if shape not in self._files:
            self._files[shape] = _File(self._folder / f"{table}-{len(self._files)}.parquet", schema)
        return self._files[shape]


def _conformed(column: pa.Array | pa.ChunkedArray, wanted: pa.DataType) -> pa.Array:
    if column.type == wanted:
        return column
    if pa.types.is_dictionary(column.type) and column.type.value_type == wanted:
        # Narrower indexes could overflow when dictionaries are joined.
        wide = pa.dictionary(pa.int32(), wanted)
        return column if column.type == wide else column.cast(wide)
    return column.cast(wanted)
