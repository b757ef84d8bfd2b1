"""Collects a counter file's dispatches as spans, and their counters as rows."""

from __future__ import annotations

import json
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.demangle import span_names
from profmatrix.profilers.rocprof_compute.counter_file import (
    SPAN_NUMBERS,
    CounterFile,
    counter_name,
)
from profmatrix.store.batches import Batch

ACCUMULATOR = "SQ_ACCUM_PREV_HIRES"
_LONG_FORM_KEY = ("dispatch_id", "name", "grid_x", "workgroup_x", "lds_bytes")
_ROWS_PER_BATCH = 1 << 20


@dataclass
class Dispatch:
    numbers: dict[str, int | None]
    name: str
    start: int | float | None = None
    # The long form times each pass; the tool takes the median over the counters' rows.
    durations: Counter[int | float] = field(default_factory=Counter)
    times_were_rounded: bool = False

    @cached_property
    def duration(self) -> float | None:
        median = statistics.median(self.durations.elements()) if self.durations else 0
        return median if median > 0 else None

    def span(self, span_id: int) -> dict[str, Any]:
        numbers, duration = self.numbers, self.duration
        row = {
            **{column: value for column, value in numbers.items() if column != "gpu"},
            "span_id": span_id,
            "kind": "kernel",
            **span_names(self.name),
            "device": self.device,
            "queue": None if numbers.get("queue") is None else str(numbers["queue"]),
        }
        if duration is not None and self.start is not None:
            start = round(self.start)
            length = max(round(self.start - start + duration), 1)
            row |= {"start_ns": start, "end_ns": start + length}
            if duration != length:
                row["attributes"] = json.dumps({"duration_ns": duration})
        return row

    @property
    def device(self) -> str:
        return f"GPU {self.numbers.get('gpu') or 0}"


def read_wide(file: CounterFile, dispatches: list[Dispatch]) -> Iterator[Batch]:
    """Appends to `dispatches`. Joined passes' accumulators no longer say what they sum."""
    columns = [name for name in file.counters if not counter_name(name).startswith(ACCUMULATOR)]
    for table in file.tables(columns):
        span_ids = np.arange(len(dispatches), len(dispatches) + table.num_rows)
        others = sorted(set(table.column_names).difference(columns))
        for row in table.select(others).to_pylist():
            dispatches.append(_dispatch(file, row))
            _add_pass(file, dispatches[-1], row, 1)
        if columns:
            names = [counter_name(name) for name in columns]
            yield counter_rows(file, table.select(columns), names, span_ids)


def counter_rows(
    file: CounterFile, wide: pa.Table, names: Sequence[str], span_ids: np.ndarray
) -> Batch:
    """One counter's rows lie together, which packs well and lets a query skip the others."""
    values = pa.concat_arrays([chunk for column in wide.columns for chunk in column.chunks])
    positions = np.repeat(np.arange(len(names), dtype=np.int32), wide.num_rows)
    return _batch(np.tile(span_ids, len(names)), positions, names, file.checked_counts(values))


def read_long(files: Sequence[CounterFile], dispatches: list[Dispatch]) -> Iterator[Batch]:
    """Appends to `dispatches`, and numbers them from 0 as the tool's analysis does."""
    known: dict[tuple[Any, ...], int] = {}
    names: dict[str, int] = {}
    cell_parts, value_parts = [], []
    for file, table in ((each, table) for each in files for table in each.tables([])):
        starts = _pass_starts(table)
        lengths = np.diff(starts, append=table.num_rows)
        span_ids = []
        for row, length in zip(table.take(starts).to_pylist(), lengths.tolist(), strict=True):
            span_id = known.setdefault(tuple(map(row.get, _LONG_FORM_KEY)), len(known))
            if span_id == len(dispatches):
                dispatches.append(_dispatch(file, row))
            _add_pass(file, dispatches[span_id], row, length)
            span_ids.append(span_id)
        counters = table["counter"].chunk(0)
        spelt = map(counter_name, counters.dictionary.to_pylist())
        numbers = np.array([names.setdefault(name, len(names)) for name in spelt], np.int64)
        cell_parts.append(numbers[counters.indices.to_numpy()] << 32 | np.repeat(span_ids, lengths))
        value_parts.append(file.checked_counts(table["value"].chunk(0)))
    if not dispatches:
        return
    in_order = sorted(dispatches, key=lambda dispatch: dispatch.numbers.get("dispatch_id") or 0)
    for number, dispatch in enumerate(in_order):
        dispatch.numbers["dispatch_id"] = number

    # Where two passes hold one counter, the later one counts.
    values = pa.concat_arrays(value_parts)
    cells, from_the_end = np.unique(np.concatenate(cell_parts)[::-1], return_index=True)
    for at in range(0, len(cells), _ROWS_PER_BATCH):
        part = cells[at : at + _ROWS_PER_BATCH]
        chosen = values.take(len(values) - 1 - from_the_end[at : at + _ROWS_PER_BATCH])
        yield _batch(part & 0xFFFFFFFF, (part >> 32).astype(np.int32), list(names), chosen)


def _pass_starts(table: pa.Table) -> np.ndarray:
    """The rows at which another dispatch, or another pass, begins."""
    changed = np.zeros(table.num_rows, bool)
    changed[0] = True
    for name in {*_LONG_FORM_KEY, "start", "end"}.intersection(table.schema.names):
        column = table[name].chunk(0)
        plain = column.indices if pa.types.is_dictionary(column.type) else column
        numbers = pc.fill_null(plain, -1).to_numpy()
        changed[1:] |= numbers[1:] != numbers[:-1]
    return np.flatnonzero(changed)


def _dispatch(file: CounterFile, row: dict[str, Any]) -> Dispatch:
    numbers: dict[str, int | None] = {}
    for name in SPAN_NUMBERS.keys() & row.keys():
        value = row[name]
        if value is None or math.isnan(value):
            numbers[name] = None
        elif abs(value) < (2**31 if name.endswith("registers") else 2**63):
            numbers[name] = round(value)
        else:
            raise InputError(f"{SPAN_NUMBERS[name][0]} {value:g} is out of range", file.source.path)
    return Dispatch(numbers, row["name"])


def _add_pass(file: CounterFile, dispatch: Dispatch, row: dict[str, Any], weight: int) -> None:
    start, end = file.time(row.get("start")), file.time(row.get("end"))
    if start is None or end is None:
        return
    if math.isnan(start) or math.isnan(end):
        dispatch.times_were_rounded = True
        return
    if dispatch.start is None:
        dispatch.start = start
    dispatch.durations[end - start] += weight


def _batch(
    span_ids: np.ndarray, positions: np.ndarray, names: Sequence[str], values: pa.Array
) -> Batch:
    name = pa.DictionaryArray.from_arrays(positions, pa.array(names, pa.string()))
    table = pa.table({"span_id": span_ids, "name": name, "value": values})
    keep = pc.and_(values.is_valid(), pa.array(span_ids >= 0))
    return Batch("counters", table.filter(keep))
