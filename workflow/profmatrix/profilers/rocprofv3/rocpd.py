"""Spans and counters from a rocpd database.

Its views join row by row and are slow, so the big tables are scanned and the small ones looked up.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.amd.events import Events
from profmatrix.profilers.common.amd.key_index import KeyIndex, keys_of
from profmatrix.profilers.common.amd.origins import Origin
from profmatrix.profilers.common.columns import (
    Columns,
    as_text,
    choose,
    columns_of,
    each_distinct,
    flags,
    kernel_names,
    named,
    repeated,
)
from profmatrix.profilers.common.parallel import map_in_threads
from profmatrix.profilers.common.sqlite import SqliteFile
from profmatrix.profilers.rocprofv3.agents import Agent, agent_of_database
from profmatrix.profilers.rocprofv3.spans import (
    calls_and_markers,
    copy_devices,
    marker_rows,
    scratch_attributes,
)
from profmatrix.store.batches import Batch, finding
from profmatrix.store.schema import quoted_name

_KNOWN_VERSIONS = re.compile(r"3(\.0(\.\d+)?)?")
_DISPATCHES = "rocpd_kernel_dispatch"
_TEXTS = frozenset({"message", "operation", "level", "alloc_flags"})

# Our name for a column, and its expression over the scanned table `t` and its event `e`.
_EVENT = {"correlation_id": "e.stack_id", "category": "e.category_id"}
_SPAN = {"pid": "t.pid", "tid": "t.tid", "start_ns": "t.start", "end_ns": 't."end"', **_EVENT}
_LANE = {"queue": "t.queue_id", "stream": "t.stream_id"}
_MESSAGE = """CASE WHEN e.extdata <> '{}' AND json_valid(e.extdata)
    THEN json_extract(e.extdata, '$.message') END"""
_KERNEL = {
    **_SPAN,
    **_LANE,
    "device": "t.agent_id",
    "kernel_id": "t.kernel_id",
    "dispatch_id": "t.dispatch_id",
    "scratch_bytes": "t.private_segment_size",
    "lds_bytes": "t.group_segment_size",
    **{
        f"{size}_{axis}": f"t.{size}_size_{axis}"
        for size in ("grid", "workgroup")
        for axis in "xyz"
    },
    "region": "t.region_name_id",
}
_COPY = {
    **_SPAN,
    **_LANE,
    "name": "t.name_id",
    "device": "t.dst_agent_id",
    "source_device": "t.src_agent_id",
    "address": "t.dst_address",
    "bytes": "t.size",
    "region": "t.region_name_id",
}
_ALLOCATION = {
    **_SPAN,
    **_LANE,
    "device": "t.agent_id",
    "address": "t.address",
    "bytes": "t.size",
    "level": "t.level",
    "operation": """CASE t.level WHEN 'SCRATCH' THEN 'SCRATCH_MEMORY_'
        ELSE 'MEMORY_ALLOCATION_' END || t.type""",
    "alloc_flags": "CASE WHEN json_valid(t.extdata) THEN json_extract(t.extdata, '$.flags') END",
}
_REGION = {**_SPAN, "name": "t.name_id", "message": _MESSAGE}
_SAMPLE = {**_EVENT, "track": "t.track_id", "start_ns": "t.timestamp", "message": _MESSAGE}


def processes_in(database: SqliteFile) -> list[RocpdProcess]:
    """Each process has its own set of tables; a merged database has several."""
    suffixes = [t.removeprefix(_DISPATCHES) for t in database.tables if t.startswith(_DISPATCHES)]
    if not suffixes:
        version = RocpdProcess(database, "").metadata.get("schema_version", "unknown")
        raise InputError(
            f"not from rocprofv3: its schema version is {version}, and it lacks this table",
            database.path,
            f"table {_DISPATCHES}",
        )
    return [RocpdProcess(database, suffix) for suffix in suffixes]


class RocpdProcess:
    def __init__(self, database: SqliteFile, suffix: str) -> None:
        self._database = database
        self._suffix = suffix
        self._small_tables: dict[tuple[str, str], dict[int, Any]] = {}

    @cached_property
    def metadata(self) -> dict[str, str]:
        name = "rocpd_metadata" + self._suffix
        if not {"tag", "value"} <= set(self._database.columns(name)):
            return {}
        rows = self._database.rows(f"SELECT tag, value FROM {quoted_name(name)}", "rocpd_metadata")
        return {row["tag"]: str(row["value"]) for row in rows}

    @cached_property
    def agents(self) -> dict[int, Agent]:
        return {row["id"]: agent_of_database(row) for row in self._rows("info_agent", "*")}

    @property
    def host(self) -> str | None:
        return next(iter(self._values("info_node", "hostname").values()), None)

    @property
    def command(self) -> str | None:
        return next(iter(self._values("info_process", "command").values()), None)

    @property
    def kinds(self) -> frozenset[str]:
        others = frozenset({"api", "marker", "copy", "alloc"})
        return others | {"kernel"} if self._has_rows("kernel_dispatch") else others

    @property
    def first_counters(self) -> frozenset[str]:
        """The names of the first dispatch's counters."""
        if not (self._has_rows("kernel_dispatch") and self._has_rows("pmc_event")):
            return frozenset()
        first = f"SELECT min(event_id) FROM {self._table('kernel_dispatch')}"
        rows = self._rows("pmc_event", "DISTINCT pmc_id", f"WHERE event_id = ({first})")
        names = self._values("info_pmc", "name")
        return frozenset(filter(None, (names.get(row["pmc_id"]) for row in rows)))

    @property
    def unknown_version(self) -> str | None:
        """Words for a schema that this reader has not met."""
        version = self.metadata.get("schema_version", "none")
        if _KNOWN_VERSIONS.fullmatch(version):
            return None
        return f"rocpd schema version {version[:40]} is not known (3 is)"

    def read(self, origin: Origin, events: Events) -> Iterator[Batch]:
        if self.unknown_version:
            message = f"{origin.source.path.name}: {self.unknown_version}; it is read as version 3"
            yield finding("warning", message)
        yield from self._kernels(origin, events)
        for spans in self._scan("region", _REGION):
            spans["name"] = self._names(spans, self._text(spans["name"], "string", "string"))
            for kind, rows in calls_and_markers(spans):
                yield from events.add(origin, kind, rows)
        for spans in self._scan("sample", _SAMPLE):
            yield from events.add(origin, "marker", self._instants(spans))
        for spans in self._scan("memory_copy", _COPY):
            spans["name"] = named(self._text(spans["name"], "string", "string"))
            spans |= copy_devices(spans["name"], spans["source_device"], spans["device"])
            yield from events.add(origin, "copy", spans)
        for spans in self._scan("memory_allocate", _ALLOCATION):
            spans["name"] = named(spans.pop("operation"))
            spans["attributes"] = scratch_attributes(spans.pop("alloc_flags"))
            spans["category"] = each_distinct(
                spans.pop("level"),
                lambda level: "SCRATCH_MEMORY" if level == "SCRATCH" else "MEMORY_ALLOCATION",
            )
            yield from events.add(origin, "alloc", spans)

    def _kernels(self, origin: Origin, events: Events) -> Iterator[Batch]:
        has_counters = self._has_rows("pmc_event")
        span_of_event = KeyIndex()
        columns = {**_KERNEL, "event": "t.event_id"} if has_counters else _KERNEL
        symbols = "info_kernel_symbol"
        display_names = self._values(symbols, "coalesce(nullif(display_name, ''), kernel_name)")
        for spans in self._scan("kernel_dispatch", columns):
            kernels = spans["kernel_id"].dictionary_encode()
            spans |= kernel_names(each_distinct(kernels, display_names.get))
            spans["registers"] = self._number(kernels, symbols, "arch_vgpr_count")
            spans["accum_registers"] = self._number(kernels, symbols, "accum_vgpr_count")
            spans["scalar_registers"] = self._number(kernels, symbols, "sgpr_count")
            event_ids = spans.pop("event", None)
            ids = yield from events.add(origin, "kernel", spans, has_counters=has_counters)
            if has_counters:
                span_of_event.add(keys_of(event_ids), ids)
        if not has_counters:
            return
        query = f"""SELECT event_id, name, sum(value) FROM {self._table("pmc_event")} t
            JOIN {self._table("info_pmc")} p ON p.id = t.pmc_id
            WHERE name IS NOT NULL GROUP BY event_id, name"""
        types = {"event": int, "name": str, "value": float}
        for table in self._database.batches(query, "rocpd_pmc_event", types):
            rows = columns_of(table)
            ids = span_of_event.find(keys_of(rows["event"]))
            names = rows["name"].dictionary_encode()
            yield from events.add_counters(origin, ids, names, rows["value"])

    def _instants(self, spans: Columns) -> Columns:
        tracks = spans.pop("track")
        pids, tids, names = (self._number(tracks, "track", c) for c in ("pid", "tid", "name_id"))
        spans["pid"] = self._number(pids, "info_process", "pid")
        spans["tid"] = self._number(tids, "info_thread", "tid")
        spans["name"] = self._names(spans, self._text(names, "string", "string"))
        spans["end_ns"] = spans["start_ns"]
        return spans

    def _names(self, spans: Columns, own: pa.Array) -> pa.Array:
        """A marker goes by its message, where it has one."""
        messages = spans.pop("message")
        if messages.null_count < len(messages):
            own = choose(marker_rows(spans["category"]) & flags(messages, bool), messages, own)
        return named(own)

    def _scan(self, table: str, columns: Mapping[str, str]) -> Iterator[Columns]:
        """The table's rows with their events, and with the ids that all tables have resolved."""
        if not self._has_rows(table):
            return
        query = f"""SELECT {", ".join(columns.values())} FROM {self._table(table)} t
            LEFT JOIN {self._table("event")} e ON e.id = t.event_id"""
        types = {name: str if name in _TEXTS else int for name in columns}

        def read(ids: tuple[int, int]) -> list[pa.Table]:
            part = f"{query} WHERE t.rowid BETWEEN {ids[0]} AND {ids[1]}"
            return list(self._database.batches(part, f"rocpd_{table}", types))

        for parts in map_in_threads(
            read, self._database.row_ranges(f"rocpd_{table}{self._suffix}")
        ):
            for part in parts:
                yield self._resolved(columns_of(part))

    def _resolved(self, spans: Columns) -> Columns:
        labels = {id_: agent.label for id_, agent in self.agents.items()}
        resolvers: dict[str, Callable[[pa.Array], pa.Array]] = {
            "pid": lambda ids: self._number(ids, "info_process", "pid"),
            "tid": lambda ids: self._number(ids, "info_thread", "tid"),
            "category": lambda ids: self._text(ids, "string", "string"),
            "region": lambda ids: self._text(ids, "string", "string"),
            "device": lambda ids: each_distinct(ids, labels.get),
            "source_device": lambda ids: each_distinct(ids, labels.get),
            "queue": as_text,
            "address": lambda signed: signed.view(pa.uint64()),
        }
        for name in spans.keys() & resolvers.keys():
            spans[name] = resolvers[name](spans[name])
        if guid := self.metadata.get("guid"):
            spans["guid"] = repeated(guid, len(spans["start_ns"]))
        return spans

    def _text(self, ids: pa.Array, table: str, column: str) -> pa.Array:
        values = self._values(table, column)
        return each_distinct(ids, lambda id_: values.get(id_) or None)

    def _number(self, ids: pa.Array, table: str, column: str) -> pa.Array:
        values = self._values(table, column, "INTEGER")
        return each_distinct(ids, values.get, pa.int64())

    def _values(self, table: str, column: str, kind: str = "TEXT") -> dict[int, Any]:
        if (table, column) not in self._small_tables:
            rows = self._rows(table, f"id, CAST({column} AS {kind}) AS value")
            self._small_tables[table, column] = {row["id"]: row["value"] for row in rows}
        return self._small_tables[table, column]

    def _has_rows(self, table: str) -> bool:
        return bool(self._rows(table, "1", "LIMIT 1"))

    def _rows(self, table: str, columns: str, rest: str = "") -> list[dict[str, Any]]:
        query = f"SELECT {columns} FROM {self._table(table)} {rest}"
        return self._database.rows(query, f"rocpd_{table}")

    def _table(self, table: str) -> str:
        return quoted_name(f"rocpd_{table}{self._suffix}")
