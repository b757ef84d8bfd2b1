"""Small operations on Arrow columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.symbols import UNKNOWN

Columns = dict[str, pa.Array]


def columns_of(table: pa.Table) -> Columns:
    return {
        name: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def rows_where(columns: Columns, wanted: np.ndarray) -> Columns:
    if wanted.all():
        return dict(columns)
    mask = pa.array(wanted)
    return {name: column.filter(mask) for name, column in columns.items()}


def numbers(column: pa.Array, missing: int = 0) -> np.ndarray:
    return np.asarray((column.fill_null(missing) if column.null_count else column).to_numpy())


def repeated(value: str | int, count: int) -> pa.Array:
    if isinstance(value, int):
        return pa.array(np.full(count, value, np.int64))
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [value])


def each_distinct(
    column: pa.Array, convert: Callable[..., Any], result: pa.DataType | None = None
) -> pa.Array:
    """`convert` of every row, called once for each distinct value; text unless `result` says."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    originals, positions = encoded.dictionary.to_pylist(), encoded.indices
    if positions.null_count:
        positions = positions.fill_null(len(originals))
        originals.append(None)
    values = pa.array([convert(value) for value in originals], result or pa.string())
    return (values if result else values.dictionary_encode()).take(positions)


def as_text(ids: pa.Array) -> pa.Array:
    return each_distinct(ids, lambda id_: None if id_ is None else str(id_))


def is_number(values: pa.Array) -> np.ndarray:
    """False for NULL, and for what a derived counter gives when it divides by zero."""
    return np.asarray(np.isfinite(values.to_numpy(zero_copy_only=False)))


def flags(column: pa.Array, test: Callable[[str], bool]) -> np.ndarray:
    found = each_distinct(column, lambda text: test(text or ""), pa.bool_())
    return np.asarray(found.to_numpy(zero_copy_only=False))


def choose(first_where: np.ndarray, first: pa.Array, second: pa.Array) -> pa.Array:
    """Text from one column or the other."""
    texts = (column.cast(pa.string()) for column in (first, second))
    return pc.if_else(first_where, *texts).dictionary_encode()


def named(names: pa.Array) -> pa.Array:
    return each_distinct(names, lambda name: name or UNKNOWN) if names.null_count else names


def kernel_names(names: pa.Array) -> Columns:
    """`name`, and `raw_name` where any differs from it."""
    names = named(names)
    raw_names = each_distinct(names, lambda raw: None if demangle(raw) == raw else raw)
    columns = {"name": each_distinct(names, demangle)}
    return columns if raw_names.null_count == len(names) else {**columns, "raw_name": raw_names}


def has_fifteen_digits(*times: pa.Array) -> bool:
    """Whether long timestamps look cut to the 15 digits that a spreadsheet keeps."""
    values = np.concatenate([numbers(column) for column in times])
    values = values[values > 0]
    if len(values) < 4 or values.min() < 10**15:
        return False
    step = 10 ** (len(str(values.min())) - 15)
    return not (values % step).any() and bool((values % (10 * step)).any())
