"""Spans and counters from rocprofv3's JSON. Its host, command line and paths are passed over."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.amd.events import Events
from profmatrix.profilers.common.amd.origins import Origin
from profmatrix.profilers.common.columns import Columns, columns_of, kernel_names
from profmatrix.profilers.common.json_stream import JsonStream, open_json
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.rocprofv3.agents import Agent, agent_of_database
from profmatrix.profilers.rocprofv3.files import JSON_KEY
from profmatrix.profilers.rocprofv3.spans import calls_and_markers, copy_devices
from profmatrix.store.batches import Batch, batches_of, finding

Record = dict[str, Any]

KINDS = frozenset({"kernel", "copy", "alloc", "api", "marker"})
_AGENT_TYPES = {1: "CPU", 2: "GPU"}
_RECORDS_IN_A_BATCH = 16_384
_OF_RECORDS = ("callback_records", "buffer_records")


class JsonTrace:
    """The tool writes the tables that records refer to before the records."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._tables: Record = {}
        self._counted: set[int] = set()  # the dispatches that came with counters
        self.agents: dict[int, Agent] = {}
        self.first_counters: frozenset[str] = frozenset()
        with self._parts() as parts:
            for name, records in parts:
                if name == "counter_collection" and (first := next(records, None)):
                    self.first_counters = frozenset(self._counter_values(first))
                break

    def read(self, origin: Origin, events: Events) -> Iterator[Batch]:
        unread: Counter[str] = Counter()
        with self._parts() as parts:
            for name, records in parts:
                while chunk := list(itertools.islice(records, _RECORDS_IN_A_BATCH)):
                    if name == "counter_collection":
                        yield from self._counters(origin, events, chunk)
                    elif name == "kernel_dispatch":
                        new = [
                            r
                            for r in chunk
                            if r["dispatch_info"].get("dispatch_id") not in self._counted
                        ]
                        if new:
                            yield from events.add(origin, "kernel", self._kernels(new))
                    elif name.endswith("_api"):
                        for kind, spans in calls_and_markers(_columns(chunk, self._call)):
                            yield from events.add(origin, kind, spans)
                    elif name == "memory_copy":
                        spans = _columns(chunk, self._copy)
                        spans |= copy_devices(
                            spans["name"], spans["source_device"], spans["device"]
                        )
                        yield from events.add(origin, "copy", spans)
                    elif name in ("memory_allocation", "scratch_memory"):
                        yield from events.add(origin, "alloc", _columns(chunk, self._allocation))
                    else:
                        unread[name] += len(chunk)
        for name, count in unread.items():
            yield finding("ignored", f"{count} records of {name} are not read", count=count)

    @contextmanager
    def _parts(self) -> Iterator[Iterator[tuple[str, Iterator[Record]]]]:
        with open_json(self._source) as stream:
            try:
                yield self._walk(stream)
            except (KeyError, IndexError) as error:
                raise stream.error(f"a record before this place lacks {error}") from None
            except (TypeError, AttributeError, ValueError, OverflowError) as error:
                raise stream.error(f"a record before this place is damaged ({error})") from None

    def _walk(self, stream: JsonStream) -> Iterator[tuple[str, Iterator[Record]]]:
        for top in stream.keys():  # noqa: SIM118
            if top != JSON_KEY:
                stream.value()
                continue
            for _ in stream.elements():
                self._tables, self._counted = {}, set()
                for key in stream.keys():  # noqa: SIM118
                    if key not in _OF_RECORDS:
                        self._keep(key, stream.value())
                        continue
                    if "kernel_symbols" not in self._tables:
                        raise InputError(
                            "the records come before kernel_symbols: the keys have been sorted",
                            self._source.path,
                            hint="Import the file as the tool wrote it.",
                        )
                    for name in stream.keys():  # noqa: SIM118
                        yield name, (stream.value() for _ in stream.elements())

    def _keep(self, key: str, value: Any) -> None:
        if key == "metadata":
            self._tables["pid"] = value.get("pid")
        elif key == "agents":
            seen: Counter[int] = Counter()
            for agent in sorted(value, key=lambda agent: agent["node_id"]):
                self.agents.setdefault(_id(agent["id"]), _agent(agent, seen[agent["type"]]))
                seen[agent["type"]] += 1
        elif key == "kernel_symbols":
            self._tables[key] = {symbol["kernel_id"]: symbol for symbol in value}
        elif key == "counters":
            self._tables[key] = {_id(counter["id"]): counter["name"] for counter in value}
        elif key == "strings":
            self._tables["kinds"] = value["buffer_records"]
            self._tables["messages"] = {e["key"]: e["value"] for e in value.get("marker_api", ())}

    def _span(self, record: Record) -> Record:
        kind = self._tables["kinds"][record["kind"]] if "kind" in record else {}
        names, operation = kind.get("operations", ()), record.get("operation", -1)
        return {
            "name": names[operation] if 0 <= operation < len(names) else "[unknown]",
            "category": kind.get("kind", "KERNEL_DISPATCH"),
            "pid": self._tables.get("pid"),
            "tid": record.get("thread_id"),
            "correlation_id": record["correlation_id"]["internal"],
            "start_ns": record.get("start_timestamp"),
            "end_ns": record.get("end_timestamp"),
            "stream": _id(record.get("stream_id")),
        }

    def _call(self, record: Record) -> Record:
        span = self._span(record)
        if span["category"].startswith("MARKER"):
            span["name"] = self._tables["messages"].get(span["correlation_id"]) or span["name"]
        return span

    def _copy(self, record: Record) -> Record:
        return self._span(record) | {
            "device": self._label(record["dst_agent_id"]),
            "source_device": self._label(record["src_agent_id"]),
            "bytes": record.get("bytes"),
        }

    def _allocation(self, record: Record) -> Record:
        sizes = {"bytes": record.get("allocation_size")}
        return self._span(record) | sizes | {"device": self._label(record.get("agent_id"))}

    def _kernel(self, record: Record) -> Record:
        info = record["dispatch_info"]
        symbol = self._tables["kernel_symbols"].get(info["kernel_id"], {})
        sizes = ("grid", "workgroup")
        return self._span(record) | {
            "name": symbol.get("formatted_kernel_name") or symbol.get("kernel_name"),
            "device": self._label(info["agent_id"]),
            "queue": str(_id(info["queue_id"])),
            "kernel_id": info["kernel_id"],
            "dispatch_id": info.get("dispatch_id"),
            "lds_bytes": info.get("group_segment_size"),
            "scratch_bytes": info.get("private_segment_size"),
            "registers": symbol.get("arch_vgpr_count"),
            "accum_registers": symbol.get("accum_vgpr_count"),
            "scalar_registers": symbol.get("sgpr_count"),
            **{f"{size}_{axis}": info[f"{size}_size"][axis] for size in sizes for axis in "xyz"},
        }

    def _kernels(self, records: list[Record]) -> Columns:
        spans = _columns(records, self._kernel)
        return spans | kernel_names(spans["name"])

    def _counters(self, origin: Origin, events: Events, records: list[Record]) -> Iterator[Batch]:
        dispatches = [record | record["dispatch_data"] for record in records]
        self._counted.update(each["dispatch_info"]["dispatch_id"] for each in dispatches)
        ids = yield from events.add(origin, "kernel", self._kernels(dispatches), has_counters=True)
        sums = list(map(self._counter_values, records))
        names = pa.array([name for own in sums for name in own], pa.string()).dictionary_encode()
        values = pa.array([value for own in sums for value in own.values()], pa.float64())
        yield from events.add_counters(origin, np.repeat(ids, list(map(len, sums))), names, values)

    def _counter_values(self, record: Record) -> dict[str, float]:
        """A counter has a value for each of its instances."""
        sums: dict[str, float] = {}
        for entry in record["records"]:
            name = self._tables["counters"][_id(entry["counter_id"])]
            sums[name] = sums.get(name, 0) + float(entry["value"])
        return sums

    def _label(self, agent: Record | None) -> str | None:
        found = self.agents.get(_id(agent))
        return found.label if found else None


def _id(value: Any) -> Any:
    return value["handle"] if isinstance(value, dict) else value


def _agent(given: Record, within_type: int) -> Agent:
    return agent_of_database(
        {
            "id": int(given["node_id"]),
            "type": _AGENT_TYPES.get(given["type"]),
            "logical_index": given.get("logical_node_id"),
            "type_index": given.get("logical_node_type_id", within_type),
            "extdata": json.dumps(given, default=float),
        }
    )


def _columns(records: list[Record], row_of: Callable[[Record], Record]) -> Columns:
    (batch,) = batches_of("spans", map(row_of, records))
    return columns_of(batch.data)
