"""Joins the sections of .atp files into spans."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from profmatrix.profilers.atp import lines
from profmatrix.profilers.atp.lines import Call, Row
from profmatrix.profilers.atp.sections import Sections
from profmatrix.profilers.common.dropped import untimed_findings
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts, batches_of

_CATEGORIES = {"ocl": "OpenCL", "hsa": "HSA"}


def read_traces(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    """Several files are told apart by `rank`."""
    dropped: Counter[str] = Counter()
    devices: dict[str, str] = {}
    for rank, source in enumerate(sources):
        with source.open_text() as file:
            trace = _Trace(Sections(file, source.path), rank if len(sources) > 1 else None)
            yield from batches_of("spans", trace.spans())
        yield trace.facts()
        dropped += trace.dropped
        devices |= trace.devices
    yield from batches_of(
        "devices",
        (
            {"device": label, "name": name, "type": "CPU" if name == "CPU_Device" else "GPU"}
            for label, name in devices.items()
        ),
    )
    yield from untimed_findings(dropped)


class _Trace:
    def __init__(self, sections: Sections, rank: int | None) -> None:
        self._sections = sections
        self._rank = rank
        self._header = sections.header()
        self._calls: dict[str, dict[int, list[Call]]] = {}  # by API, until its timestamps come
        self._correlation_ids = itertools.count(1)
        self._labels: dict[str, dict[str, str]] = defaultdict(dict)
        self.devices: dict[str, str] = {}  # label: name
        self.dropped: Counter[str] = Counter()

    def facts(self) -> RunFacts:
        command = [self._header.get(key) for key in ("application", "applicationargs")]
        return RunFacts(
            tool_version=self._header.get("profilerversion"),
            command=[part for part in command if part] or None,
        )

    def spans(self) -> Iterator[Row]:
        has_times = False
        try:
            for title in self._sections.titles():
                api, _, content = title.partition(" ")
                if api not in _CATEGORIES:
                    continue
                if content == "api trace":
                    self._read_calls(api)
                elif content in ("timestamp", "kernel timestamp"):
                    has_times = True
                    rows = self._timestamps(api) if content == "timestamp" else self._dispatches()
                    yield from self._timed(rows, api)
        except ValueError as error:
            raise self._sections.error(str(error)) from None
        if not has_times or any(self._calls.values()):
            raise self._sections.error("cut off: the file ends before the calls' timestamps")

    def _timed(self, rows: Iterator[Row], api: str) -> Iterator[Row]:
        for row in rows:
            start, end = row.get("start_ns"), row.get("end_ns")
            if start is None or end is None or end - start < (row["kind"] != "api"):
                self.dropped[row["kind"]] += 1
            else:
                yield row | {"rank": self._rank, "category": _CATEGORIES[api]}

    def _read_calls(self, api: str) -> None:
        distinct: dict[Call, Call] = {}  # so that a call costs one pointer
        threads = self._calls.setdefault(api, {})
        for tid, thread in self._sections.threads():
            if calls := [distinct.setdefault(call, call) for call in map(lines.parse_call, thread)]:
                threads[tid] = calls

    def _timestamps(self, api: str) -> Iterator[Row]:
        for tid, thread in self._sections.threads():
            calls = iter(self._calls.get(api, {}).pop(tid, ()))
            indexes = itertools.count()
            for line in thread:
                fields = lines.timestamp_fields(line)
                span = lines.host_span(fields)
                name = span["name"]
                # A trace that was stopped by a timeout can have more timestamps than calls.
                call = next(calls, None) or Call(name)
                if call.name != name:
                    raise ValueError(f"the API trace has {call.name} at this place, not {name}")
                if api == "ocl":
                    work = lines.opencl_command(name, fields[4:])
                else:
                    work = lines.hsa_copy(name, fields[4:], call)
                self._require_whole_line(call, work)
                origin = {
                    "tid": tid,
                    "call_index": None if name == "clGetEventInfo" else next(indexes),
                    "correlation_id": next(self._correlation_ids) if work else None,
                }
                yield span | origin | {"error": call.error}
                if work:
                    if device := work.get("device"):
                        self.devices[device] = device
                    yield work | origin

    def _dispatches(self) -> Iterator[Row]:
        version = re.findall(r"\d{1,9}", self._header.get("tracefileversion", "3.2"))
        has_queue_index = [int(part) for part in version] >= [3, 2]
        for line in self._sections.entries():
            if dispatch := lines.hsa_dispatch(line, has_queue_index):
                row, handle = dispatch
                yield row | {"device": self._label(row["device"], handle)}

    def _label(self, name: str, handle: str) -> str:
        """The device's name, and a number from the second device of that name on."""
        known = self._labels[name]
        label = known.setdefault(handle, f"{name} #{len(known) + 1}" if known else name)
        self.devices[label] = name
        return label

    def _require_whole_line(self, call: Call, work: Row | None) -> None:
        # A line may stop early only where its call failed.
        needed = "bytes" if work and work["kind"] == "copy" else "name"
        lacks_fields = work is not None and not call.error and work.get(needed) is None
        if not self._sections.line_is_whole(lacks_fields):
            raise ValueError("cut off: the file ends within this line")
