"""What a reader yields: rows of one table, in Arrow form."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from profmatrix.store.metrics import Metric
from profmatrix.store.schema import READER_TABLES

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_PER_BATCH = 65_536


@dataclass(frozen=True)
class Batch:
    """Any of the table's columns but `run_id`. Text may be dictionary-encoded."""

    table: str
    data: pa.Table | pa.RecordBatch


@dataclass(frozen=True)
class RunFacts:
    """What the files say about their run; None where they do not."""

    tool_version: str | None = None
    host: str | None = None
    cpu: str | None = None
    command: list[str] | None = None
    exit_code: int | None = None
    primary_metric: str | None = None
    failure: str | None = None  # the recorded program failed, and how
    metrics: tuple[Metric, ...] | None = None  # declared by the files, ahead of their reader's


@cache
def arrow_type(table: str, column: str) -> pa.DataType:
    import pyarrow as pa

    return {
        "VARCHAR": pa.string(),
        "VARCHAR[]": pa.list_(pa.string()),
        "BIGINT": pa.int64(),
        "UBIGINT": pa.uint64(),
        "INTEGER": pa.int32(),
        "DOUBLE": pa.float64(),
        "BOOLEAN": pa.bool_(),
    }[READER_TABLES[table][column]]


def batches_of(table: str, rows: Iterable[Mapping[str, Any]]) -> Iterator[Batch]:
    """Batches from dicts, for formats that have to be parsed a line at a time."""
    import pyarrow as pa

    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, ROWS_PER_BATCH)):
        names = sorted(set().union(*chunk))
        schema = pa.schema([(name, arrow_type(table, name)) for name in names])
        yield Batch(table, pa.Table.from_pylist(chunk, schema))


def finding(kind: str, message: str, **columns: Any) -> Batch:
    """One row of `findings`. Dropped rows are `finding("dropped", why, count=n)`."""
    return next(batches_of("findings", [{"kind": kind, "message": message, **columns}]))
