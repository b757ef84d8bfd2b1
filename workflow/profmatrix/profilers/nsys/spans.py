"""An export's kernels, copies, calls and NVTX ranges as spans."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from profmatrix.errors import InputError
from profmatrix.profilers.common.columns import Columns, as_text, each_distinct, repeated
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.sqlite import SqliteFile
from profmatrix.profilers.nsys import tables
from profmatrix.profilers.nsys.devices import Devices, all_rows
from profmatrix.store.batches import Batch

# Spelt as `nsys stats` spells them, by copyKind.
_DIRECTIONS = ["", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"]
COPY_NAMES = {
    **{kind: f"[CUDA memcpy {name}]" for kind, name in enumerate(_DIRECTIONS) if name},
    11: "[CUDA Unified Memory memcpy HtoD]",
    12: "[CUDA Unified Memory memcpy DtoH]",
    13: "[CUDA Unified Memory memcpy DtoD]",
}
PEER_COPY = 10
API_VERSION = re.compile(r"_v\d{4,5}$")  # cudaMalloc_v3020, but cuMemAlloc_v2 is a real name
NOT_FAILURES = (0, 600)  # 600: a query's "not ready yet"
NVTX_MARK, NVTX_DOMAIN, NVTX_RANGES = 34, 75, (59, 60, 70, 71)
ON_DEVICE = ("deviceId", "contextId", "streamId", "correlationId", "globalPid")
ID_BITS = 24  # a global id is ..., pid, tid
ID_MASK = (1 << ID_BITS) - 1


class SpanReader:
    def __init__(
        self, database: SqliteFile, devices: Devices, dropped: Counter[str], rank: int | None
    ) -> None:
        self._database = database
        self._devices = devices
        self._dropped = dropped
        self._rank = rank
        self._strings: dict[int, str] = {}
        # Times count from the capture's start; ranks line up only on the common clock.
        origins = [row.get("utcEpochNs") for row in all_rows(database, tables.START_TIME)]
        self._origin = origins[0] if origins and isinstance(origins[0], int) else 0

    def spans(self) -> Iterator[Batch]:
        for table, kind, category, read in (
            (tables.KERNELS, "kernel", "CUDA", self._kernels),
            (tables.COPIES, "copy", "CUDA", self._copies),
            (tables.FILLS, "copy", "CUDA", self._fills),
            (tables.CALLS, "api", "CUDA", self._calls),
            (tables.MARKERS, "marker", "NVTX", self._markers),
        ):
            try:
                for rows, columns in read() if table in self._database.tables else ():
                    columns["start_ns"] = pc.add_checked(rows["start"], self._origin)
                    columns["end_ns"] = pc.add_checked(rows["end"], self._origin)
                    columns["kind"] = repeated(kind, len(rows))
                    columns["category"] = repeated(category, len(rows))
                    if self._rank is not None:
                        columns["rank"] = pa.repeat(self._rank, len(rows))
                    yield Batch("spans", pa.table(columns))
            except pa.ArrowInvalid as error:
                cause = f"a value is out of range ({error})"
                raise InputError(cause, self._database.path, f"table {table}") from None

    def _kernels(self) -> Iterator[tuple[pa.Table, Columns]]:
        sizes = [f"{size}{axis}" for size in ("grid", "block") for axis in "XYZ"]
        memory = ["staticSharedMemory", "dynamicSharedMemory", "localMemoryPerThread"]
        names = tables.STRING_COLUMNS[tables.KERNELS]
        wanted = [*ON_DEVICE, *names, *sizes, *memory, "registersPerThread"]
        for rows in self._timed(tables.KERNELS, "kernels", wanted, shortest=1):
            name_ids = pc.coalesce(*(rows[name] for name in names))
            strings = self._look_up(name_ids, rows["mangledName"])
            columns = {
                **self._place(rows),
                "name": each_distinct(
                    name_ids, lambda key, s=strings: demangle(s.get(key, "[unknown]"))
                ),
                "raw_name": each_distinct(
                    _null_where(pc.equal(rows["mangledName"], name_ids), rows["mangledName"]),
                    strings.get,
                ),
                "lds_bytes": pc.add_checked(rows[memory[0]], rows[memory[1]].fill_null(0)),
                "scratch_bytes": rows["localMemoryPerThread"],
                "registers": rows["registersPerThread"].cast(pa.int32()),
            }
            for axis in "XYZ":
                block = rows[f"block{axis}"]
                columns[f"workgroup_{axis.lower()}"] = block
                columns[f"grid_{axis.lower()}"] = pc.multiply_checked(rows[f"grid{axis}"], block)
            yield rows, columns

    def _copies(self) -> Iterator[tuple[pa.Table, Columns]]:
        wanted = [*ON_DEVICE, "bytes", "copyKind", "srcDeviceId"]
        for rows in self._timed(tables.COPIES, "copies", wanted, shortest=1):
            names = each_distinct(
                rows["copyKind"], lambda kind: COPY_NAMES.get(kind, "[CUDA memcpy]")
            )
            peers = _null_where(pc.not_equal(rows["copyKind"], PEER_COPY), rows["srcDeviceId"])
            columns = {"name": names, "source_device": self._labels(rows, peers)}
            yield rows, {**self._place(rows), **columns, "bytes": rows["bytes"]}

    def _fills(self) -> Iterator[tuple[pa.Table, Columns]]:
        for rows in self._timed(tables.FILLS, "copies", [*ON_DEVICE, "bytes"], shortest=1):
            names = repeated("[CUDA memset]", len(rows))
            yield rows, {**self._place(rows), "name": names, "bytes": rows["bytes"]}

    def _calls(self) -> Iterator[tuple[pa.Table, Columns]]:
        wanted = ["globalTid", "correlationId", "nameId", "returnValue"]
        for rows in self._timed(tables.CALLS, "API calls", wanted):
            strings = self._look_up(rows["nameId"])
            names = each_distinct(
                rows["nameId"], lambda key, s=strings: API_VERSION.sub("", s.get(key, "[unknown]"))
            )
            errors = each_distinct(
                rows["returnValue"].fill_null(0),
                lambda code: None if code in NOT_FAILURES else f"CUDA error {code}",
            )
            columns = {"name": names, "error": errors, "correlation_id": rows["correlationId"]}
            yield rows, {**_thread(rows), **columns}

    def _markers(self) -> Iterator[tuple[pa.Table, Columns]]:
        wanted = {"globalTid": int, "domainId": int, "textId": int, "text": str}
        domains: dict[int, str] = {}
        for rows in self._select(tables.MARKERS, wanted, f"eventType = {NVTX_DOMAIN}"):
            keys, names = _domain_keys(rows).to_pylist(), self._marker_texts(rows).to_pylist()
            domains.update(zip(keys, names, strict=True))

        times = {"start": int, "end": int, "eventType": int}
        where = f"eventType IN {(NVTX_MARK, *NVTX_RANGES)}"
        for found in self._select(tables.MARKERS, {**times, **wanted}, where):
            ends = pc.if_else(pc.equal(found["eventType"], NVTX_MARK), found["start"], found["end"])
            rows = self._with_times(found.set_column(1, "end", ends), "NVTX ranges", shortest=0)
            domain = each_distinct(_domain_keys(rows), domains.get).cast(pa.string())
            texts = self._marker_texts(rows)
            names = pc.coalesce(pc.binary_join_element_wise(domain, texts, ":"), texts)
            yield rows, {**_thread(rows), "name": names}

    def _marker_texts(self, rows: pa.Table) -> pa.Array:
        registered = each_distinct(rows["textId"], self._look_up(rows["textId"]).get).cast(
            pa.string()
        )
        return pc.coalesce(rows["text"], registered, "[unnamed]")

    def _labels(self, rows: pa.Table, cuda_numbers: pa.Array) -> pa.Array:
        return each_distinct(
            _joined(_pids(rows["globalPid"]), cuda_numbers),
            lambda key: key if key is None else self._devices.label(*divmod(key, 1 << 32)),
        )

    def _place(self, rows: pa.Table) -> Columns:
        return {
            "pid": _pids(rows["globalPid"]),
            "device": self._labels(rows, rows["deviceId"]),
            "queue": as_text(rows["streamId"]),
            "stream": rows["streamId"],
            "context": as_text(rows["contextId"]),
            "correlation_id": rows["correlationId"],
        }

    def _timed(
        self, table: str, noun: str, numbers: Sequence[str], shortest: int = 0
    ) -> Iterator[pa.Table]:
        for rows in self._select(table, dict.fromkeys(["start", "end", *numbers], int)):
            yield self._with_times(rows, noun, shortest)

    def _with_times(self, rows: pa.Table, noun: str, shortest: int) -> pa.Table:
        lengths = pc.subtract_checked(rows["end"], rows["start"])
        usable = pc.greater_equal(lengths, shortest).fill_null(False)
        kept = rows if pc.all(usable).as_py() else rows.filter(usable)
        limit = "at or before" if shortest else "before"
        self._dropped[f"{noun} that have no end, or end {limit} their start"] += len(rows) - len(
            kept
        )
        return kept

    def _select(
        self, table: str, types: Mapping[str, type], where: str = "1"
    ) -> Iterator[pa.Table]:
        """By name, since releases add columns; one that this release lacks is NULL."""
        present = self._database.columns(table)
        if missing := {"start", "end"}.difference(present):
            cause = f"the column {min(missing)} is missing"
            raise InputError(cause, self._database.path, f"table {table}")
        found = {name: kind for name, kind in types.items() if name in present}
        query = f"SELECT {', '.join(f'[{name}]' for name in found)} FROM {table} WHERE {where}"
        for rows in self._database.batches(query, table, found):
            for name in types.keys() - found.keys():
                empty = pa.nulls(len(rows), pa.int64() if types[name] is int else pa.string())
                rows = rows.append_column(name, empty)
            yield rows

    def _look_up(self, *id_columns: pa.Array) -> dict[int, str]:
        """Only the strings in use are loaded: the others include the program's environment."""
        ids = {key for column in id_columns for key in column.unique().drop_null().to_pylist()}
        if unknown := ids - self._strings.keys():
            listed = ",".join(map(str, unknown))
            query = f"SELECT id, value FROM {tables.STRINGS} WHERE id IN ({listed})"
            rows = self._database.rows(f"{query} AND value IS NOT NULL", tables.STRINGS)
            self._strings.update((row["id"], str(row["value"])) for row in rows)
        return self._strings


def _null_where(condition: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(condition, None, values)


def _pids(global_ids: pa.Array) -> pa.Array:
    return pc.bit_wise_and(pc.shift_right(global_ids, ID_BITS), ID_MASK)


def _thread(rows: pa.Table) -> Columns:
    return {"pid": _pids(rows["globalTid"]), "tid": pc.bit_wise_and(rows["globalTid"], ID_MASK)}


def _joined(pids: pa.Array, numbers: pa.Array) -> pa.Array:
    """One key for a number that is unique only in its process."""
    return pc.bit_wise_or(pc.shift_left(pids.fill_null(0), 32), pc.bit_wise_and(numbers, 2**32 - 1))


def _domain_keys(rows: pa.Table) -> pa.Array:
    return _joined(_pids(rows["globalTid"]), rows["domainId"].fill_null(0))
