"""Spans from the .cltrace files of all of a run's processes."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from profmatrix.profilers.common.columns import each_distinct, repeated
from profmatrix.profilers.common.dropped import dropped_findings
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.opencl import layout
from profmatrix.profilers.opencl.error_codes import error_name
from profmatrix.profilers.opencl.trace_file import Device, TraceFile, is_timed, select
from profmatrix.store.batches import Batch, batches_of, finding

# A device's clock that is this little ahead of the calls is the host's own clock.
SAME_CLOCK_NS = 100_000


def read_traces(sources: Sequence[Source]) -> Iterator[Batch]:
    traces = sorted(map(TraceFile, sources), key=lambda trace: trace.opened_ns)
    run = RunTraces(traces)
    for trace in traces:
        yield from run.spans(trace)
    yield from run.devices()
    yield from run.findings()


class RunTraces:
    """Numbers queues, contexts and calls across processes, and counts what has no span."""

    def __init__(self, traces: Sequence[TraceFile]) -> None:
        gaps: dict[Device, list[int]] = {}
        for trace in traces:
            for queue_id, queue in trace.queues.items():
                gaps.setdefault(queue.device, []).extend(trace.clock_gaps[queue_id])
        self._labels = _device_labels(sorted(gaps))
        # One shift for each device, so that its commands keep their lengths and their order.
        largest = {device: max(values, default=0) for device, values in gaps.items()}
        self._shifts = {d: 0 if -SAME_CLOCK_NS < gap <= 0 else gap for d, gap in largest.items()}
        self._queue_count = self._context_count = self._call_count = 0
        self._dropped: Counter[str] = Counter()
        self._dropped["calls made after the trace could not grow"] = sum(t.lost for t in traces)
        self._has_files = bool(traces)

    def spans(self, trace: TraceFile) -> Iterator[Batch]:
        queues = trace.queues
        contexts = sorted({queue.context for queue in queues.values()})
        lanes = {
            "device": {key: self._labels[queue.device] for key, queue in queues.items()},
            "queue": {key: str(number) for number, key in enumerate(queues, self._queue_count)},
            "context": {
                key: str(self._context_count + contexts.index(queue.context))
                for key, queue in queues.items()
            },
        }
        self._queue_count += len(queues)
        self._context_count += len(contexts)
        shifts = np.zeros(max(queues, default=0) + 1, np.int64)
        shifts[list(queues)] = [self._shifts[queue.device] for queue in queues.values()]

        for records in trace.commands():
            numbers = np.arange(len(records), dtype=np.int64) + self._call_count + 1
            self._call_count += len(records)
            self._count_dropped(trace, records)
            returned, timed = records["state"] >= layout.RETURNED, is_timed(records)
            yield _calls(trace, select(records, returned), numbers[returned])
            yield _device_work(trace, select(records, timed), numbers[timed], lanes, shifts)

    def devices(self) -> Iterator[Batch]:
        rows = (
            {
                "device": label,
                "name": device.name,
                "type": device.type,
                "compute_units": device.compute_units % 2**31 or None,
                "attributes": json.dumps({"platform": device.platform, "driver": device.driver}),
            }
            for device, label in self._labels.items()
        )
        return batches_of("devices", rows)

    def findings(self) -> Iterator[Batch]:
        yield from dropped_findings(self._dropped)
        if self._has_files and not self._call_count:
            yield finding("warning", "the program loaded OpenCL and enqueued no kernel or transfer")

    def _count_dropped(self, trace: TraceFile, records: np.ndarray) -> None:
        state, refused = records["state"], records["call_status"] != 0
        broke = (state == layout.FINISHED) & (records["device_status"] != 0)
        for wanted, field, words in (
            (refused, "call_status", "failed enqueue calls"),
            (broke, "device_status", "commands that failed on the device"),
        ):
            failures = np.column_stack([records[f][wanted] for f in ("call", "kernel", field)])
            for (call, kernel, code), count in zip(
                *np.unique(failures, axis=0, return_counts=True), strict=True
            ):
                subject = f" of {trace.texts[kernel]}" if kernel else ""
                cause = f"{trace.texts[call]}{subject} gave {error_name(int(code))}"
                self._dropped[f"{words} ({cause})"] += int(count)
        for wanted, words in (
            (state == layout.ENTERED, "enqueue calls that had not returned when the process ended"),
            (
                (state == layout.RETURNED) & ~refused,
                "commands that had not finished when the process ended",
            ),
            (
                (state == layout.FINISHED) & ~broke & ~is_timed(records),
                "commands that have no device times, or end at or before their start",
            ),
        ):
            self._dropped[words] += int(wanted.sum())


def _device_labels(devices: Sequence[Device]) -> dict[Device, str]:
    """`GPU 1` is its platform's second GPU; where that is taken, it gets the next free number."""
    labels: dict[Device, str] = {}
    for device in devices:
        number = device.position
        while f"{device.type} {number}" in labels.values():
            number += 1
        labels[device] = f"{device.type} {number}"
    return labels


def _calls(trace: TraceFile, records: np.ndarray, numbers: np.ndarray) -> Batch:
    codes = np.unique(records["call_status"]).tolist()
    columns = {
        "kind": repeated("api", len(records)),
        "name": _texts(records["call"], trace.texts),
        "error": _texts(records["call_status"], {code: error_name(code) for code in codes if code}),
        "start_ns": records["call_start"].copy(),
        "end_ns": records["call_end"].copy(),
    }
    return Batch("spans", pa.table({**columns, **_caller(trace, records, numbers)}))


def _device_work(
    trace: TraceFile,
    records: np.ndarray,
    numbers: np.ndarray,
    lanes: Mapping[str, Mapping[int, str]],
    shifts: np.ndarray,
) -> Batch:
    is_kernel = records["kernel"] != 0
    names = {key: trace.texts[key] for key in np.unique(records["kernel"][is_kernel]).tolist()}
    for key in np.unique(records["call"][~is_kernel]).tolist():
        names[key] = trace.texts[key].removeprefix("clEnqueue")
    shift = shifts[records["queue"]]
    columns = {
        "kind": _texts(is_kernel.astype(np.int32), {0: "copy", 1: "kernel"}),
        "name": _texts(np.where(is_kernel, records["kernel"], records["call"]), names),
        "start_ns": records["start"] + shift,
        "end_ns": records["end"] + shift,
        "bytes": _null_for_zero(records["bytes"]),
    }
    for column, labels in lanes.items():
        columns[column] = _texts(records["queue"], labels)
    for index, axis in enumerate("xyz"):
        columns[f"grid_{axis}"] = _null_for_zero(records["global_size"][:, index])
        columns[f"workgroup_{axis}"] = _null_for_zero(records["local_size"][:, index])
    return Batch("spans", pa.table({**columns, **_caller(trace, records, numbers)}))


def _caller(trace: TraceFile, records: np.ndarray, numbers: np.ndarray) -> dict[str, pa.Array]:
    return {
        "category": repeated("OpenCL", len(records)),
        "pid": np.full(len(records), trace.pid, np.int64),
        "tid": records["tid"].astype(np.int64),
        "call_index": records["call_index"].copy(),
        "correlation_id": numbers,
    }


def _texts(keys: np.ndarray, texts: Mapping[int, str]) -> pa.Array:
    """Each key's text, or NULL, dictionary-encoded."""
    return each_distinct(pa.array(np.ascontiguousarray(keys)), texts.get)


def _null_for_zero(values: np.ndarray) -> pa.Array:
    return pa.array(values.astype(np.int64), mask=values == 0)
