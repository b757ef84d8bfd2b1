"""Reads trace files, one for each rank, without holding any of them whole."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.chrome_trace.events import Events, Row, integer, text_of
from profmatrix.profilers.chrome_trace.json_stream import JsonStream
from profmatrix.profilers.common.dropped import dropped_findings, untimed_findings
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, batches_of, finding

_SPANS_PER_BATCH = 16_384
_SCAN_CHARACTERS = 1 << 20
_SCAN_OVERLAP = 4096
_BASE_TIME = re.compile(r'"baseTimeNanoseconds"\s*:\s*"?(-?\d{1,19})"?\s*[,}]')
_RANK = re.compile(r'"distributedInfo"\s*:\s*\{[^{}]{0,2000}?"rank"\s*:\s*"?(\d{1,9})\b')


def read_traces(sources: Sequence[Source]) -> Iterator[Batch]:
    """Of several files, those that name no rank get the lowest free ones."""
    scanned = [_scan(source) for source in sources]
    named = {rank for _, rank in scanned}
    spare_ranks = (rank for rank in itertools.count() if rank not in named)
    dropped: Counter[str] = Counter()
    untimed: Counter[str] = Counter()
    devices: dict[str, Row] = {}
    for source, (base_ns, rank) in zip(sources, scanned, strict=True):
        if rank is None and len(sources) > 1:
            rank = next(spare_ranks)
        trace = _Trace(source, base_ns, rank)
        yield from trace.batches()
        dropped += trace.events.dropped + trace.events.unfinished()
        untimed += trace.events.untimed
        devices |= {device["device"]: device for device in trace.devices}
    yield from batches_of("devices", devices.values())
    yield from untimed_findings(untimed)
    yield from dropped_findings(dropped)


def _scan(source: Source) -> tuple[int, int | None]:
    """The clock's origin and the rank. Every span needs them, and they can come after the events.

    Searching the text takes a small share of the time that parsing it twice would.
    """
    base = rank = None
    with source.open_text() as file:
        text = ""
        while not (base and rank) and (chunk := file.read(_SCAN_CHARACTERS)):
            text = text[-_SCAN_OVERLAP:] + chunk
            base, rank = base or _BASE_TIME.search(text), rank or _RANK.search(text)
    return int(base[1]) if base else 0, int(rank[1]) if rank else None


class _Trace:
    def __init__(self, source: Source, base_ns: int, rank: int | None) -> None:
        self._source = source
        self._rank = rank
        self.events = Events(base_ns)
        self.devices: list[Row] = []

    def batches(self) -> Iterator[Batch]:
        is_empty = True
        with self._source.open_text() as file:
            spans = self._spans(JsonStream(file, self._source.path))
            while rows := list(itertools.islice(spans, _SPANS_PER_BATCH)):
                is_empty = False
                # A kernel's own `pid` is its device; its process is the one that made the calls.
                pids = self.events.caller_pids
                shared = {"rank": self._rank, "pid": next(iter(pids)) if len(pids) == 1 else None}
                yield from batches_of("spans", (shared | row for row in rows))
        if is_empty:
            yield finding("warning", f"{self._source.path.name} holds no timed events")

    def _spans(self, stream: JsonStream) -> Iterator[Row]:
        for event in self._events(stream):
            try:
                row = self.events.span(event)
            except ValueError as error:
                raise stream.error(f"in the event that ends here, {error}") from None
            if row is not None:
                yield row
        if stream.peek():
            raise stream.error("more text follows the end of the trace")

    def _events(self, stream: JsonStream) -> Iterator[Any]:
        if stream.peek() == "[":
            # The format lets a bare array go without its closing bracket.
            yield from stream.items(may_stay_open=True)
            return
        has_events = False
        for key in stream.keys():  # noqa: SIM118
            if key == "traceEvents":
                has_events = True
                yield from stream.items()
                continue
            value = stream.value()
            if key == "deviceProperties" and isinstance(value, list):
                self.devices = [_device(entry) for entry in value if isinstance(entry, dict)]
        if not has_events:
            raise InputError("this JSON object has no traceEvents", self._source.path, 1)


def _device(properties: Row) -> Row:
    row = {
        "device": f"GPU {text_of(properties.get('id'))}",
        "name": text_of(properties.get("name")),
        "type": "GPU",
        "compute_units": integer(properties.get("numSms"), 1 << 31),
    }
    with suppress(ValueError):
        row["attributes"] = json.dumps(properties, default=float, allow_nan=False)
    return row
