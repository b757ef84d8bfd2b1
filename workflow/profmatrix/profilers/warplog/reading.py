"""Pairs a warp log's starts and ends, a block of records at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.columns import each_distinct, repeated
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.warplog.layout import END, RECORD_BYTES, RECORD_FIELDS, START, own_header
from profmatrix.store.batches import Batch, batches_of, finding

RECORD = np.dtype(RECORD_FIELDS)
RECORDS_PER_BLOCK = 1 << 18
SM_COUNT = 256
OWN_FILE_NAME = re.compile(r"(?P<name>.+)\.(?P<pid>\d{1,10})-\d+\.warplog")


def read_logs(sources: Sequence[Source]) -> Iterator[Batch]:
    """Several logs are told apart by `rank`, and their elapsed times add up."""
    logs = [Log(source, rank if len(sources) > 1 else None) for rank, source in enumerate(sources)]
    for log in logs:
        yield from log.spans()
        yield from log.findings()
        # The timeline's offsets count from the first record, which may have no span.
        shared = {"name": "sm_cycles", "position_unit": "sm", "time_ns": log.first_ns}
        yield from batches_of(
            "counters",
            (shared | {"value": float(n), "position": sm} for sm, n in log.cycles_by_sm.items()),
        )
    devices = sorted({log.device for log in logs})
    yield from batches_of("devices", ({"device": d, "type": d.split()[0]} for d in devices))

    cycles = [cycles for log in logs for cycles in log.cycles_by_sm.values()]
    # A log that stops early would make a slower build look unchanged.
    if cycles and all(log.is_whole for log in logs):
        figures = [
            ("elapsed_ns", "ns", sum(log.elapsed_ns for log in logs)),
            ("max_sm_cycles", "count", max(cycles)),
        ]
        yield from batches_of(
            "measurements",
            ({"round": 0, "metric": m, "unit": u, "value": float(v)} for m, u, v in figures),
        )


class Log:
    """One file. Its figures and findings are known once `spans` has run to its end."""

    def __init__(self, source: Source, rank: int | None) -> None:
        self.source = source
        self.header = own_header(source.head)
        self.device = self.header.device if self.header else "GPU 0"
        self.is_whole = self.header is None or (self.header.closed and not self.header.lost)
        own_name = OWN_FILE_NAME.fullmatch(source.name) if self.header else None
        self._constants: dict[str, str | int | None] = {
            "kind": "warp",
            "name": own_name["name"] if own_name else "warp",
            "device": self.device,
            "rank": rank,
            "pid": int(own_name["pid"]) if own_name else None,
        }
        self._open_starts = np.empty(0, RECORD)
        self._backwards = 0
        self._timer_bounds: list[int] = []
        self._first_clock = np.full(SM_COUNT, np.iinfo(np.uint64).max, np.uint64)
        self._last_clock = np.zeros(SM_COUNT, np.uint64)

    @property
    def first_ns(self) -> int:
        return min(self._timer_bounds, default=0)

    @property
    def elapsed_ns(self) -> int:
        return max(self._timer_bounds, default=0) - self.first_ns

    @property
    def cycles_by_sm(self) -> dict[int, int]:
        seen = np.flatnonzero(self._first_clock <= self._last_clock)
        return {int(sm): int(self._last_clock[sm] - self._first_clock[sm]) for sm in seen}

    def spans(self) -> Iterator[Batch]:
        for offset, records in self._blocks():
            starts, ends = self._paired(offset, records)
            self._widen_bounds(records)
            forwards = (ends["timer"] >= starts["timer"]) & (ends["clock"] >= starts["clock"])
            if not forwards.all():
                self._backwards += int((~forwards).sum())
                starts, ends = starts[forwards], ends[forwards]
            yield Batch("spans", self._table(starts, ends))

    def findings(self) -> Iterator[Batch]:
        name = self.source.name
        if count := len(self._open_starts):
            message = f"{name}: warps that start and have no end in the log: {count}"
            yield finding("dropped", message, count=count)
        if count := self._backwards:
            message = f"{name}: warps that end before they start: {count}"
            yield finding("dropped", message, count=count)
        if self.header and self.header.lost:
            message = (
                f"{name}: the buffer was full, so the newest {self.header.lost} records are lost "
                f"and no elapsed time is compared; give warplog_open a capacity of "
                f"{self.header.capacity + self.header.lost} or more"
            )
            yield finding("truncated", message, count=self.header.lost)
        if self.header and not self.header.closed:
            message = f"{name}: the program ended before warplog_close; no elapsed time is compared"
            yield finding("truncated", message)
        if not self._timer_bounds:
            yield finding("warning", f"{name}: no warp was logged")

    def _blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The records before the log's end, with the offset of each block's first."""
        offset = RECORD_BYTES
        with self.source.open() as file:
            file.read(RECORD_BYTES)
            while data := file.read(RECORDS_PER_BLOCK * RECORD_BYTES):
                records = np.frombuffer(data, RECORD, len(data) // RECORD_BYTES)
                others = np.flatnonzero((records["tag"] != START) & (records["tag"] != END))
                count = int(others[0]) if len(others) else len(records)
                if count:
                    yield offset, records[:count]
                offset += count * RECORD_BYTES
                if rest := data[count * RECORD_BYTES : (count + 1) * RECORD_BYTES]:
                    self._check_end(offset, rest)
                    return

    def _check_end(self, offset: int, record: bytes) -> None:
        if len(record) < RECORD_BYTES:
            size = offset + len(record)
            raise self._error(
                offset, f"a partial record: the size, {size}, is not a multiple of 32"
            )
        # warplog.h stores the tag last, so a killed thread can leave a record without one.
        interrupted = self.header is not None and not self.header.closed and record[0] == 0
        if any(record) and not interrupted:
            raise self._error(offset, f"invalid event tag {record[0]}")

    def _paired(self, offset: int, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Starts and their ends, in the order of the starts; the rest wait for the next block."""
        first_offset = offset - len(self._open_starts) * RECORD_BYTES
        # As plain bytes, numpy moves whole records and not field by field.
        whole = np.concatenate([self._open_starts.view("V32"), block.view("V32")])
        records = whole.view(RECORD)
        if len(late := np.flatnonzero(records["timer"] >> np.uint64(63))):
            place = first_offset + int(late[0]) * RECORD_BYTES
            raise self._error(place, "the global timer is past 2^63 ns")

        order = np.argsort(records["lane"], kind="stable")
        lanes, is_start = records["lane"][order], records["tag"][order] == START
        follows_start = np.concatenate([[False], is_start[:-1] & (lanes[1:] == lanes[:-1])])
        if (out_of_turn := is_start == follows_start).any():
            index = int(order[out_of_turn].min())
            sm, slot = divmod(int(records["lane"][index]), 256)
            if records["tag"][index] == START:
                what = "two starts in a row"
            else:
                what = "an end without a start (two ends in a row, or an end first)"
            place = first_offset + index * RECORD_BYTES
            raise self._error(place, f"{what} on SM {sm}, warp slot {slot}")

        end_positions = np.flatnonzero(~is_start)
        end_of = np.zeros(len(records), np.int64)
        end_of[order[end_positions - 1]] = order[end_positions]
        self._open_starts = whole[(records["tag"] == START) & (end_of == 0)].view(RECORD)
        ended = np.flatnonzero(end_of)
        return whole[ended].view(RECORD), whole[end_of[ended]].view(RECORD)

    def _widen_bounds(self, records: np.ndarray) -> None:
        self._timer_bounds += [int(records["timer"].min()), int(records["timer"].max())]
        sms, clocks = (records["lane"] >> 8).astype(np.intp), records["clock"].copy()
        np.minimum.at(self._first_clock, sms, clocks)
        np.maximum.at(self._last_clock, sms, clocks)

    def _table(self, starts: np.ndarray, ends: np.ndarray) -> pa.Table:
        lanes = pa.array(starts["lane"].astype(np.int32))
        columns = {
            "queue": each_distinct(lanes, lambda lane: f"sm{lane >> 8:02}/w{lane & 255:02}"),
            "sm": (starts["lane"] >> 8).astype(np.int32),
            "warp": (starts["lane"] & 255).astype(np.int32),
            "start_ns": starts["timer"].astype(np.int64),
            "end_ns": ends["timer"].astype(np.int64),
            "start_cycle": starts["clock"].copy(),
            "end_cycle": ends["clock"].copy(),
        }
        for index, axis in enumerate("xyz"):
            columns[f"id_{axis}"] = starts["id"][:, index].astype(np.int64)
        for name, value in self._constants.items():
            if value is not None:
                columns[name] = repeated(value, len(starts))
        return pa.table(columns)

    def _error(self, offset: int, cause: str) -> InputError:
        return InputError(cause, self.source.path, f"offset 0x{offset:06x}")
