"""Reads a workload folder into `spans`, `counters` and `devices`."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from profmatrix.amd_gpus import gpu, is_radeon
from profmatrix.errors import InputError
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.rocprof_compute import folders
from profmatrix.profilers.rocprof_compute.counter_file import CounterFile, counter_name
from profmatrix.profilers.rocprof_compute.dispatches import (
    ACCUMULATOR,
    Dispatch,
    counter_rows,
    read_long,
    read_wide,
)
from profmatrix.profilers.rocprof_compute.system import (
    System,
    read_ceilings,
    read_system,
    system_warnings,
)
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

_NO_KERNEL = "Check that the program launches a kernel, and any kernel or dispatch filter."


def read_workload(folder: Path) -> Iterator[Batch | RunFacts]:
    system = read_system(_required(folder, folders.SYSTEM_FILE))
    files = _counter_files(folder)
    file = files[0]
    dispatches: list[Dispatch] = []
    yield from read_long(files, dispatches) if file.is_long else read_wide(file, dispatches)
    if not dispatches:
        cause = "it holds no dispatch: no kernel ran, or the file is cut off"
        raise InputError(cause, file.source.path, hint=_NO_KERNEL)
    for name in folders.LEVEL_PASSES:
        if source := folders.find_file(folder, f"{name}.csv"):
            yield from _level_pass(name, CounterFile(source), dispatches)

    yield from batches_of("spans", (d.span(span_id) for span_id, d in enumerate(dispatches)))
    if roofs := folders.find_file(folder, folders.ROOF_FILE):
        try:
            system["ceilings"] = read_ceilings(roofs)
        except InputError as error:  # the counters are whole without it
            place = f", line {error.place}" if error.place else ""
            message = f"{roofs.name}{place}: {error.cause}; the data sheet's roofs are used instead"
            yield finding("warning", message)
    yield from _devices(folder, system, dispatches)
    yield from (finding("warning", message) for message in system_warnings(system))
    yield from _findings(files, dispatches)
    command = system.get("command")
    yield RunFacts(
        host=system.get("hostname") or None,
        cpu=system.get("cpu_model") or None,
        command=command.split() if command else None,
    )


def _counter_files(folder: Path) -> list[CounterFile]:
    sources = folders.counter_files(folder) or [_required(folder, folders.COUNTER_FILE)]
    files = [CounterFile(source) for source in sources]
    if any(not file.is_long and file.source.name != folders.COUNTER_FILE for file in files):
        raise InputError(
            "the file is missing, and the passes have no column Counter_Name",
            folder / folders.COUNTER_FILE,
            hint="`rocprof-compute analyze` joins such passes into this file.",
        )
    return files


def _required(folder: Path, name: str) -> Source:
    if source := folders.find_file(folder, name):
        return source
    if name == folders.COUNTER_FILE and folders.ran_no_kernel(folder):
        cause = "the file is missing because no kernel ran: the passes hold only headers"
        raise InputError(cause, folder / name, hint=_NO_KERNEL)
    raise InputError("the file is missing", folder / name, hint="Copy the whole workload folder.")


def _level_pass(level: str, file: CounterFile, dispatches: list[Dispatch]) -> Iterator[Batch]:
    """The accumulator becomes LEVEL_ACCUM, as in the long form, and the others LEVEL:COUNTER."""
    if file.is_long:
        return
    columns = file.counters
    tables = list(file.tables(columns))
    kernels = [name for table in tables for name in table["name"].to_pylist()]
    span_ids = _matching_spans(kernels, dispatches)
    if columns and tables:
        names = [
            f"{level}_ACCUM" if name == ACCUMULATOR else f"{level}:{name}"
            for name in map(counter_name, columns)
        ]
        wide = pa.concat_tables(table.select(columns) for table in tables)
        yield counter_rows(file, wide, names, span_ids)
    if len(kernels) != len(dispatches) or (span_ids < 0).any():
        yield finding(
            "warning",
            f"{file.source.name} has {len(kernels)} dispatches and {folders.COUNTER_FILE} has "
            f"{len(dispatches)}, of which {(span_ids >= 0).sum()} match: a file is cut off, or "
            "the program launched other kernels in each pass",
        )
    yield from _unfinished(file)


def _matching_spans(kernels: list[str], dispatches: list[Dispatch]) -> np.ndarray:
    """A kernel's nth launch in one pass is its nth in another; -1 for a row with no partner."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for span_id, dispatch in enumerate(dispatches):
        waiting[demangle(dispatch.name)].append(span_id)
    queues = (waiting[demangle(kernel)] for kernel in kernels)
    span_ids = np.array([queue.popleft() if queue else -1 for queue in queues], np.int64)
    if len(kernels) == len(dispatches) and (span_ids < 0).any():
        # Some releases shorten the names in one file and not in the other.
        pairs = {(kernel, d.name) for kernel, d in zip(kernels, dispatches, strict=True)}
        if len(pairs) == len(set(kernels)):
            return np.arange(len(kernels))
    return span_ids


def _devices(folder: Path, system: System, dispatches: list[Dispatch]) -> Iterator[Batch]:
    units = system["cu_per_gpu"]
    series = "Radeon" if is_radeon(system["gpu_arch"]) else gpu(system["gpu_arch"]).series
    row = {
        "name": system.get("gpu_model") or series,
        "type": "GPU",
        "architecture": system["gpu_arch"],
        "compute_units": round(units) if units else None,
        "attributes": json.dumps({**system, "workload_folder": str(folder.absolute())}),
    }
    devices = dict.fromkeys(dispatch.device for dispatch in dispatches)
    return batches_of("devices", ({**row, "device": device} for device in devices))


def _findings(files: list[CounterFile], dispatches: list[Dispatch]) -> Iterator[Batch]:
    name = "the passes" if files[1:] else files[0].source.name
    if blank_rows := sum(file.blank_rows for file in files):
        message = f"{blank_rows} rows of {name} name no kernel, so they are no dispatches"
        yield finding("dropped", message, count=blank_rows)
    untimed = [dispatch for dispatch in dispatches if dispatch.duration is None]
    rounded = sum(dispatch.times_were_rounded for dispatch in untimed)
    causes = {"a spreadsheet rounded their times": rounded}
    causes["their times are missing, or the end is not after the start"] = len(untimed) - rounded
    for cause, count in causes.items():
        if count:
            message = f"{count} dispatches in {name} have counters but no duration: {cause}"
            yield finding("warning", message, count=count)
    if files[0].is_long and len({dispatch.durations.total() for dispatch in dispatches}) > 1:
        yield finding(
            "warning",
            f"the dispatches in {name} differ in their counters: a file is cut off, or iteration "
            "multiplexing spread them; a metric uses only the dispatches that have all it needs",
        )
    for file in files:
        yield from _unfinished(file)


def _unfinished(file: CounterFile) -> Iterator[Batch]:
    if not file.ends_with_newline():
        message = f"{file.source.name} ends without a line end, so its last value may be cut off"
        yield finding("truncated", message)
