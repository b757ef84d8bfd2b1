"""Reads trace files, one for each rank, without holding the text of any."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.chrome_trace.events import Row, integer, text_of
from profmatrix.profilers.chrome_trace.scanning import Scanner
from profmatrix.profilers.chrome_trace.spans import Spans
from profmatrix.profilers.common.dropped import dropped_findings, untimed_findings
from profmatrix.profilers.common.json_stream import JsonStream, open_json
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, batches_of, finding

_NO_DEVICE_WORK = "the trace holds no device work: no kernel and no copy was recorded"


def read_traces(sources: Sequence[Source]) -> Iterator[Batch]:
    """Of several files, those that name no rank get the lowest free ones."""
    dropped: Counter[str] = Counter()
    untimed: Counter[str] = Counter()
    devices: dict[str, Row] = {}
    named, unranked, is_on_host = set(), [], []
    for source in sources:
        trace = _Trace(source)
        if trace.rank is None and len(sources) > 1:
            unranked.append(trace.spans)
        else:
            named.add(trace.rank)
            yield from trace.spans.batches(trace.rank)
        yield from trace.findings()
        dropped += trace.spans.dropped
        untimed += trace.spans.untimed
        devices |= {device["device"]: device for device in trace.devices}
        if not trace.spans.is_empty:
            is_on_host.append(not trace.spans.has_device_work)
    spare_ranks = (rank for rank in itertools.count() if rank not in named)
    for spans, rank in zip(unranked, spare_ranks, strict=False):
        yield from spans.batches(rank)
    yield from batches_of("devices", devices.values())
    if is_on_host and all(is_on_host):
        yield finding("warning", _NO_DEVICE_WORK)
    yield from untimed_findings(untimed)
    yield from dropped_findings(dropped)


class _Trace:
    """The clock's origin, the rank and the lanes' names can all come after the events."""

    def __init__(self, source: Source) -> None:
        self._path = source.path
        self._base_ns = 0
        self.rank: int | None = None
        self.devices: list[Row] = []
        with open_json(source) as stream, closing(Scanner()) as scanner:
            for event in self._odd_events(stream, scanner):
                try:
                    scanner.add(event)
                except ValueError as error:
                    raise stream.error(f"in the event that ends here, {error}") from None
            if stream.peek():
                raise stream.error("more text follows the end of the trace")
            self._unescaped = stream.unescaped
            try:
                self.spans = Spans(scanner, self._base_ns)
            except OverflowError as error:
                raise InputError(str(error), source.path, 1) from None

    def findings(self) -> Iterator[Batch]:
        if self.spans.is_empty:
            yield finding("warning", f"{self._path.name} holds no timed events")
        if self._unescaped:
            text = "events whose quotes or backslashes are not escaped were read as they stand"
            yield finding("note", f"{self._path.name}: {text}: {self._unescaped}")

    def _odd_events(self, stream: JsonStream, scanner: Scanner) -> Iterator[Any]:
        if stream.peek() == "[":
            # The format lets a bare array go without its closing bracket.
            yield from stream.items(scanner.scan, may_stay_open=True)
            return
        has_events = False
        for key in stream.keys():  # noqa: SIM118
            if key == "traceEvents":
                has_events = True
                yield from stream.items(scanner.scan)
                continue
            value = stream.value()
            if key == "deviceProperties" and isinstance(value, list):
                self.devices = [_device(entry) for entry in value if isinstance(entry, dict)]
            elif key == "baseTimeNanoseconds":
                self._base_ns = integer(value) or 0
            elif key == "distributedInfo" and isinstance(value, dict):
                rank = integer(value.get("rank"), 1 << 31)
                self.rank = None if rank is None or rank < 0 else rank
        if not has_events:
            raise InputError("this JSON object has no traceEvents", self._path, 1)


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
