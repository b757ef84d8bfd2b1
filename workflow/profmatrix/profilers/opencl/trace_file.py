"""One process's .cltrace file: its texts, its queues, and its commands in blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.opencl import layout
from profmatrix.store.batches import ROWS_PER_BATCH

COMMAND = np.dtype(layout.COMMAND_FIELDS)
DEVICE_TYPES = {4: "GPU", 2: "CPU", 8: "Accelerator"}  # by the bits of cl_device_type


@dataclass(frozen=True, order=True)
class Device:
    platform: str
    type: str
    position: int  # among those of its type on its platform
    name: str
    driver: str
    compute_units: int


@dataclass(frozen=True)
class Queue:
    context: int
    device: Device


class TraceFile:
    """Making one reads the file once, for what its commands refer to."""

    def __init__(self, source: Source) -> None:
        self.source = source
        if len(source.head) < layout.RECORD_BYTES:
            raise self._cut_off(len(source.head))
        _, self.pid, self.opened_ns, self.lost = layout.HEADER.unpack_from(source.head)
        if self.pid >> 32:
            raise InputError("the header is damaged", source.path, "offset 0x000010")

        pieces: dict[int, bytearray] = defaultdict(bytearray)
        gaps: dict[int, list[int]] = defaultdict(list)
        for offset, block in self._blocks():
            for record in block[block["state"] == layout.TEXT]:
                length, text_id, text = layout.TEXT_PIECE.unpack(record.tobytes())
                pieces[text_id] += text[:length]
            self._check(offset, block, list(pieces))
            for queue_id in np.unique(block["queue"][block["state"] >= layout.ENTERED]).tolist():
                gaps[queue_id] += _clock_gaps(select(block, block["queue"] == queue_id))
        self.texts = {key: text.decode(errors="replace") for key, text in pieces.items()}
        self.queues = {key: self._queue(key) for key in sorted(gaps) if key}
        self.clock_gaps = {key: gaps[key] for key in self.queues}

    def commands(self) -> Iterator[np.ndarray]:
        for _, block in self._blocks():
            if len(commands := select(block, block["state"] >= layout.ENTERED)):
                yield commands

    def _blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        offset = layout.RECORD_BYTES
        with self.source.open() as file:
            file.read(offset)
            while data := file.read(ROWS_PER_BATCH * layout.RECORD_BYTES):
                yield offset, np.frombuffer(data, COMMAND, len(data) // layout.RECORD_BYTES)
                offset += len(data)
        if offset % layout.CHUNK_BYTES:
            raise self._cut_off(offset)

    def _check(self, offset: int, block: np.ndarray, text_ids: list[int]) -> None:
        known = np.isin(block["call"], text_ids)
        for field in ("kernel", "queue"):
            known &= np.isin(block[field], [0, *text_ids])
        damaged = (block["state"] > layout.FINISHED) | ((block["state"] >= layout.ENTERED) & ~known)
        if damaged.any():
            place = offset + int(damaged.argmax()) * layout.RECORD_BYTES
            raise InputError("this record is damaged", self.source.path, f"offset 0x{place:06x}")

    def _queue(self, text_id: int) -> Queue:
        try:
            *numbers, platform, driver, name = self.texts[text_id].split("\x1f", 6)
            context, type_bits, position, units = (int(np.uint32(number)) for number in numbers)
        except (ValueError, OverflowError):
            cause = "the description of a queue is damaged"
            raise InputError(cause, self.source.path, f"text {text_id}") from None
        kind = next((kind for bit, kind in DEVICE_TYPES.items() if type_bits & bit), "Device")
        return Queue(context, Device(platform, kind, position, name.strip(), driver, units))

    def _cut_off(self, size: int) -> InputError:
        cause = f"the file is cut off: its size is no multiple of {layout.CHUNK_BYTES:,} bytes"
        return InputError(cause, self.source.path, f"offset 0x{size:06x}")


def select(records: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`records[wanted]`, moved as plain bytes and not field by field."""
    return records.view(f"V{layout.RECORD_BYTES}")[wanted].view(COMMAND)


def is_timed(records: np.ndarray) -> np.ndarray:
    # Subtracted, not compared: a device's unsigned clock may use its top bit.
    return (records["state"] == layout.FINISHED) & (records["end"] - records["start"] > 0)


def _clock_gaps(records: np.ndarray) -> list[int]:
    """The least to add to the device's clock so that no command is queued before its call.

    A list of one, or empty where no command has times.
    """
    timed = select(records, is_timed(records))
    has_queue_time = (timed["queued"] != 0) & (timed["start"] - timed["queued"] >= 0)
    queued = np.where(has_queue_time, timed["queued"], timed["start"])
    return [int((timed["call_start"] - queued).max())] if len(timed) else []
