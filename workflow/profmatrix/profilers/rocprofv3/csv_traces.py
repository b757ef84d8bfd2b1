"""Spans and counters from rocprofv3's CSV files."""

from __future__ import annotations

import csv
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.amd.events import Events
from profmatrix.profilers.common.amd.key_index import ABSENT, KeyIndex, keys_of
from profmatrix.profilers.common.amd.origins import Origin
from profmatrix.profilers.common.columns import (
    Columns,
    as_text,
    columns_of,
    each_distinct,
    has_fifteen_digits,
    is_number,
    kernel_names,
    numbers,
    repeated,
)
from profmatrix.profilers.common.delimited import Column, Header, read_batches
from profmatrix.profilers.rocprofv3.agents import AgentNames
from profmatrix.profilers.rocprofv3.spans import calls_and_markers, copy_devices, scratch_attributes
from profmatrix.store.batches import Batch, finding

# Our name for a column, and the names that it has had.
_TEXTS = {
    "guid": ["Guid"],
    "category": ["Domain", "Kind"],
    "name": ["Kernel_Name", "Function", "Direction", "Operation"],
    "device": ["Agent_Id", "Destination_Agent_Id"],
    "source_device": ["Source_Agent_Id"],
    "alloc_flags": ["Alloc_Flags"],
    "counter": ["Counter_Name"],
}
_INTEGERS = {
    "queue": ["Queue_Id"],
    "stream": ["Stream_Id"],
    "pid": ["Process_Id"],
    "tid": ["Thread_Id"],
    "dispatch_id": ["Dispatch_Id"],
    "kernel_id": ["Kernel_Id"],
    "correlation_id": ["Correlation_Id"],
    "lds_bytes": ["LDS_Block_Size", "Group_Segment_Size"],
    "scratch_bytes": ["Scratch_Size", "Private_Segment_Size"],
    "registers": ["VGPR_Count", "Arch_VGPR_Count"],
    "accum_registers": ["Accum_VGPR_Count"],
    "scalar_registers": ["SGPR_Count"],
    "grid_x": ["Grid_Size_X", "Grid_Size"],
    "grid_y": ["Grid_Size_Y"],
    "grid_z": ["Grid_Size_Z"],
    "workgroup_x": ["Workgroup_Size_X", "Workgroup_Size"],
    "workgroup_y": ["Workgroup_Size_Y"],
    "workgroup_z": ["Workgroup_Size_Z"],
    "bytes": ["Allocation_Size", "Bytes", "Size"],
}
_SPELLINGS: dict[Literal["text", "integer", "time", "address", "decimal"], dict[str, list[str]]] = {
    "text": _TEXTS,
    "integer": _INTEGERS,
    "time": {"start_ns": ["Start_Timestamp"], "end_ns": ["End_Timestamp"]},
    "address": {"address": ["Address"]},
    "decimal": {"value": ["Counter_Value"]},
}


class ProcessFiles:
    """The files that share a folder and a prefix. API calls come first, and counters last."""

    def __init__(self, events: Events, agents: AgentNames, has_counters: bool) -> None:
        self._events = events
        self._agents = agents
        self._has_counters = has_counters
        self._pids: dict[str | None, set[int]] = defaultdict(set)  # by GUID
        self._dispatches = KeyIndex()

    def settle_numbering(self, files: Sequence[tuple[str, Header]]) -> Iterator[Batch]:
        if not self._agents.numberings_differ:
            return
        used: dict[bool, set[str]] = defaultdict(set)
        for content, header in files:
            wanted = {n: c for n, c in _columns(header, content).items() if n.endswith("device")}
            for table in read_batches(header, wanted) if wanted else ():
                for column in columns_of(table).values():
                    used[content in ("kernel", "counters")].update(column.dictionary.to_pylist())
        if not self._agents.choose_numbering(used[True], used[False]):
            message = "`Agent N` may be the absolute or the relative index; it is read as relative"
            yield finding("note", message)

    def read(self, origin: Origin, content: str, header: Header) -> Iterator[Batch]:
        tables = read_batches(header, _columns(header, content))
        for index, table in enumerate(
            _whole_dispatches(tables) if content == "counters" else tables
        ):
            spans = columns_of(table)
            if index == 0:
                self._inspect_start(origin, header, spans)
            self._complete(spans)
            if content == "api":
                for kind, rows in calls_and_markers(spans):
                    yield from self._events.add(origin, kind, rows)
            elif content == "counters":
                yield from self._counters(origin, spans)
            elif content == "kernel":
                spans |= kernel_names(spans["name"])
                wanted = self._has_counters
                ids = yield from self._events.add(origin, content, spans, has_counters=wanted)
                if wanted:
                    self._dispatches.add(_dispatch_keys(spans), ids)
            else:
                if content == "copy":
                    spans |= copy_devices(spans["name"], spans["source_device"], spans["device"])
                elif "alloc_flags" in spans:
                    spans["attributes"] = scratch_attributes(spans.pop("alloc_flags"))
                yield from self._events.add(origin, content, spans)

    def _inspect_start(self, origin: Origin, header: Header, spans: Columns) -> None:
        times = [spans[name] for name in ("start_ns", "end_ns") if name in spans]
        if times and '"' not in header.text and has_fifteen_digits(*times):  # the tool quotes
            raise InputError(
                "the timestamps have lost their last digits: a spreadsheet rounded them to 15",
                header.source.path,
                header.line + 1,
                hint="Import the file as the tool wrote it.",
            )
        # The default prefix is the process id, which is also the id of its main thread.
        if not self._pids and "pid" not in spans and "tid" in spans:
            tids = map(str, np.unique(numbers(spans["tid"], -1)).tolist())
            if origin.prefix in tids:
                self._pids[None].add(int(origin.prefix))

    def _complete(self, spans: Columns) -> None:
        if "queue" in spans:
            spans["queue"] = as_text(spans["queue"])
        for name in spans.keys() & {"device", "source_device"}:
            spans[name] = each_distinct(spans[name], self._agents.label)
        guids = spans.get("guid")
        # Only API calls and counters name their process, yet a launch is joined by it.
        if "pid" in spans:
            pids, first_rows = np.unique(numbers(spans["pid"], -1), return_index=True)
            for pid, row in zip(pids.tolist(), first_rows.tolist(), strict=True):
                if pid >= 0:
                    self._pids[guids[row].as_py() if guids else None].add(pid)
        elif guids:
            spans["pid"] = each_distinct(guids, self._pid_of, pa.int64())
        elif (pid := self._pid_of(None)) is not None:
            spans["pid"] = repeated(pid, len(spans["name"]))

    def _pid_of(self, guid: str | None) -> int | None:
        pids = self._pids.get(guid, set()) if guid else set().union(*self._pids.values())
        return next(iter(pids)) if len(pids) == 1 else None

    def _counters(self, origin: Origin, rows: Columns) -> Iterator[Batch]:
        names, values = rows.pop("counter"), rows.pop("value")
        keys, first_rows, dispatch_of_row = np.unique(
            _dispatch_keys(rows), return_index=True, return_inverse=True
        )
        ids = self._dispatches.find(keys)
        new = np.flatnonzero(ids == ABSENT)
        new = new[np.argsort(first_rows[new])]
        if len(new):
            spans = {name: column.take(first_rows[new]) for name, column in rows.items()}
            spans |= kernel_names(spans["name"])
            ids[new] = yield from self._events.add(origin, "kernel", spans, has_counters=True)
            self._dispatches.add(keys[new], ids[new])

        # Some releases write a row for each instance of a counter.
        valid = np.flatnonzero(is_number(values))
        pairs = ids[dispatch_of_row] * len(names.dictionary) + numbers(names.indices)
        _, firsts, pair_of_row = np.unique(pairs[valid], return_index=True, return_inverse=True)
        sums = pa.array(np.bincount(pair_of_row, numbers(values)[valid]), pa.float64())
        kept = valid[firsts]
        span_ids = ids[dispatch_of_row[kept]]
        yield from self._events.add_counters(origin, span_ids, names.take(kept), sums)


def first_counters(header: Header) -> frozenset[str]:
    """The names of the first dispatch's counters. What is wrong with a row is left to `read`."""
    names = [header.find(name) for name in ("Dispatch_Id", "Counter_Name")]
    places = [header.names.index(name) for name in names if name]
    if len(places) < len(names):
        return frozenset()
    with header.source.open_text() as file, suppress(csv.Error):
        lines = itertools.islice(file, header.line, None)
        rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        whole = (row for row in rows if len(row) > max(places) and row[places[1]])
        for _, first in itertools.groupby(whole, lambda row: row[places[0]]):
            return frozenset(row[places[1]] for row in first)
    return frozenset()


def _columns(header: Header, content: str) -> dict[str, Column]:
    columns = {
        ours: Column(name, kind, required=ours in ("name", "counter"))
        for kind, known in _SPELLINGS.items()
        for ours, spellings in known.items()
        if (name := header.find(*spellings))
    }
    if content == "counters" and (name := header.find("Pid")) and "pid" in columns:
        columns["guid"] = Column(name)  # so `rocpd convert` heads it
    if content != "counters":
        columns.pop("counter", None)
        columns.pop("value", None)
    needed = ("counter", "value") if content == "counters" else ("start_ns", "end_ns")
    for kind, known in _SPELLINGS.items():
        for ours in known.keys() & {"name", *needed}:
            columns.setdefault(ours, Column(known[ours][0], kind))  # to be reported as missing
    return columns


def _dispatch_keys(spans: Columns) -> np.ndarray:
    dispatches = spans.get("dispatch_id", spans.get("correlation_id", spans.get("start_ns")))
    guids = each_distinct(spans["guid"], hash, pa.int64()) if "guid" in spans else None
    return keys_of(dispatches, spans.get("tid"), guids)


def _whole_dispatches(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, cut so that the last dispatch of one table does not go on in the next."""
    held = None
    for table in tables:
        if held is not None:
            table = pa.concat_tables([held, table]).unify_dictionaries().combine_chunks()
        ids = numbers(columns_of(table)["dispatch_id"])
        others = np.flatnonzero(ids != ids[-1])
        cut = int(others[-1]) + 1 if len(others) else 0
        held = table.slice(cut)
        if cut:
            yield table.slice(0, cut)
    if held is not None:
        yield held
