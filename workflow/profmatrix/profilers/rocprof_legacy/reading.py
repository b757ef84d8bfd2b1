"""Spans and counters from rocprof v1 and v2."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.amd.events import Events
from profmatrix.profilers.common.amd.origins import Origin, place_origins
from profmatrix.profilers.common.amd.rocprof_v1 import COPY_NAME, NO_KERNELS
from profmatrix.profilers.common.columns import (
    Columns,
    as_text,
    columns_of,
    each_distinct,
    flags,
    has_fifteen_digits,
    kernel_names,
    named,
    repeated,
    rows_where,
)
from profmatrix.profilers.common.delimited import Column, Header, key, read_batches
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.sqlite import SqliteFile, is_sqlite, open_sqlite
from profmatrix.profilers.rocprof_legacy.files import header_of
from profmatrix.store.batches import Batch, batches_of, finding
from profmatrix.store.schema import quoted_name

# Our name for a column, and its keys in v1 and v2.
_SPELLINGS = {
    "name": "kernelname kernel_name name",
    "device": "gpu_id dev_id",
    "queue": "queue_id",
    "stream": "stream_id",
    "dispatch_id": "index dispatch_id",
    "correlation_id": "correlation_id",
    "pid": "pid",
    "tid": "tid",
    "grid_x": "grd grid_size",
    "workgroup_x": "wgr workgroup_size",
    "lds_bytes": "lds lds_per_workgroup",
    "scratch_bytes": "scr scratch_per_workitem",
    "registers": "vgpr arch_vgpr",
    "accum_registers": "accum_vgpr",
    "scalar_registers": "sgpr",
    "start_ns": "beginns start_timestamp",
    "end_ns": "endns end_timestamp",
}
_OURS = {
    theirs.replace("_", ""): ours for ours, keys in _SPELLINGS.items() for theirs in keys.split()
}
_UNUSED = {"", "queueindex", "wavesize", "fbar", "sig", "obj"}
_UNUSED |= {"dispatchns", "completens", "durationns"}
_SAMPLE_ROWS = 20
_COUNTER = "counter "  # before a counter's name, to keep it apart from ours
_KINDS = {"OPS": "kernel", "COPY": "copy", "HIP": "api", "HSA": "api", "rocTX": "marker"}


@dataclass(frozen=True)
class _Part:
    """A CSV file, or a table of a database."""

    origin: Origin
    kind: str
    category: str | None
    columns: dict[str, str]  # ours: the file's
    tables: Iterable[pa.Table]

    @property
    def counters(self) -> frozenset[str]:
        return frozenset(name for name in self.columns if name.startswith(_COUNTER))


def read_run(sources: Sequence[Source]) -> Iterator[Batch]:
    with ExitStack() as stack:
        parts: list[_Part] = []
        for source in filter(is_sqlite, sources):
            parts += _database_parts(source, stack.enter_context(open_sqlite(source)))
        # Beside a database, the CSV file is a dump of its dispatches.
        dumped = {part.origin.source.stem for part in parts if part.kind == "kernel"}
        for source in sources:
            if (header := header_of(source)) and source.stem not in dumped:
                parts.append(_csv_part(header))
        if not parts:
            raise _no_events(sources[0])
        parts.sort(key=lambda part: len(part.counters))
        _mark_extra_passes(parts)
        events = Events([part.origin for part in parts])
        devices: set[str] = set()
        for part in parts:
            yield from _read_part(part, events, devices)
    if not events.rows:
        raise _no_events(sources[0])
    yield from batches_of("devices", ({"device": name, "type": "GPU"} for name in sorted(devices)))
    yield from events.findings()


def _mark_extra_passes(parts: Sequence[_Part]) -> None:
    """Ranks record the same counters; files with other counters are other executions."""
    place_origins([part.origin for part in parts])
    timed = [part for part in parts if part.kind == "kernel" and "start_ns" in part.columns]
    for part in parts:
        if timed and part.kind == "kernel":
            part.origin.is_extra_pass |= part.counters != timed[0].counters


def _our_names(names: Iterable[str], *, has_counters: bool) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name in names:
        letters = key(name).replace("_", "")
        if letters in _OURS:
            columns.setdefault(_OURS[letters], name)
        elif has_counters and letters not in _UNUSED:
            columns[_COUNTER + name] = name
    return columns


def _csv_part(header: Header) -> _Part:
    remarks = _text_columns(header)
    names = _our_names(header.names, has_counters=True)
    names = {n: theirs for n, theirs in names.items() if n in _SPELLINGS or theirs not in remarks}
    columns = {}
    for ours, theirs in names.items():
        if ours.startswith(_COUNTER):
            columns[ours] = Column(theirs, "decimal")
        elif ours == "name":
            columns[ours] = Column(theirs, required=True)
        else:
            columns[ours] = Column(theirs, "time" if ours.endswith("_ns") else "integer")
    origin = _origin(header.source, "kernel")
    return _Part(origin, "kernel", None, names, read_batches(header, columns))


def _text_columns(header: Header) -> set[str]:
    """Those with words but no number in their first rows, such as added remarks."""
    lines = header.source.head_text.split("\n")[header.line : header.line + _SAMPLE_ROWS]
    words, numbers = set(), set()
    for row in csv.reader(lines, delimiter=header.separator, skipinitialspace=True):
        for name, cell in zip(header.names, row, strict=False):
            if re.match(r"[-+.\d]|n/?a|inf", cell, re.IGNORECASE):
                numbers.add(name)
            elif cell:
                words.add(name)
    return words - numbers


def _database_parts(source: Source, database: SqliteFile) -> Iterator[_Part]:
    for table in database.tables:
        kind = "kernel" if table in ("KERN", "A") else _KINDS.get(table)
        if kind is None or not database.has_rows(table):
            continue
        names = _our_names(database.columns(table), has_counters=table not in _KINDS)
        if "name" not in names:
            raise InputError("the column Name is missing", source.path, f"table {table}")
        if table in _KINDS and "dispatch_id" in names:  # there, Index joins a call to its work
            names["correlation_id"] = names.pop("dispatch_id")
        types = {
            ours: float if ours.startswith(_COUNTER) else str if ours == "name" else int
            for ours in names
        }
        selected = ", ".join(
            f"CAST({quoted_name(theirs)} AS REAL)" if types[ours] is float else quoted_name(theirs)
            for ours, theirs in names.items()
        )
        tables = database.batches(f"SELECT {selected} FROM {quoted_name(table)}", table, types)
        origin = _origin(source, kind)
        origin.is_extra_pass = table not in _KINDS and database.has_rows("OPS")  # it lists them too
        category = {"api": f"{table}_API", "marker": "MARKER_API"}.get(kind)
        yield _Part(origin, kind, category, names, tables)


def _origin(source: Source, kind: str) -> Origin:
    return Origin(source, source.stem.name, "trace", frozenset({kind}))


def _read_part(part: _Part, events: Events, devices: set[str]) -> Iterator[Batch]:
    origin, barriers = part.origin, 0
    for index, table in enumerate(part.tables):
        spans = columns_of(table)
        times = [spans[name] for name in ("start_ns", "end_ns") if name in spans]
        if index == 0 and times and has_fifteen_digits(*times):
            name = origin.source.path.name
            message = f"{name}: every timestamp ends in 0; a spreadsheet may have rounded them"
            yield finding("warning", message)
        spans["name"] = named(spans["name"])
        if part.category:
            spans["category"] = repeated(part.category, table.num_rows)
        if "queue" in spans:
            spans["queue"] = as_text(spans["queue"])
        if "device" in spans:
            spans["device"] = each_distinct(spans["device"], _label)
            devices.update(spans["device"].dictionary.to_pylist())
        if part.kind != "kernel":
            yield from events.add(origin, part.kind, spans)
            continue
        if is_sqlite(origin.source) and not part.counters:
            is_copy = flags(spans["name"], lambda name: bool(COPY_NAME.fullmatch(name)))
            is_barrier = flags(spans["name"], lambda name: name in NO_KERNELS)
            barriers += int(is_barrier.sum())
            if is_copy.any():
                yield from events.add(origin, "copy", rows_where(spans, is_copy))
            spans = rows_where(spans, ~is_copy & ~is_barrier)
        yield from _kernels(origin, spans, events)
    if barriers:
        yield finding("dropped", f"{barriers} barrier packets are no kernels", count=barriers)


def _kernels(origin: Origin, spans: Columns, events: Events) -> Iterator[Batch]:
    counters = {name: spans.pop(name) for name in list(spans) if name.startswith(_COUNTER)}
    spans |= kernel_names(spans["name"])
    ids = yield from events.add(origin, "kernel", spans, has_counters=bool(counters))
    for name, values in counters.items():
        names = repeated(name.removeprefix(_COUNTER), len(ids))
        yield from events.add_counters(origin, ids, names, values)


def _label(gpu_id: int | None) -> str | None:
    return None if gpu_id is None else f"GPU {gpu_id}"


def _no_events(source: Source) -> InputError:
    if is_sqlite(source):
        return InputError("the trace holds no events", source.path, "table KERN")
    if header := header_of(source):
        return InputError("the trace holds no events", source.path, header.line)
    return InputError(
        "this is the tool's summary of a trace, and holds no events",
        source.path,
        1,
        hint="Import the folder, or the results.csv or results.db beside this file.",
    )
