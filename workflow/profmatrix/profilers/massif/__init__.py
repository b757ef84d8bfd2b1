"""Massif: the heap over time, its peak, and who allocated it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.native import compiled
from profmatrix.profilers.common.base import Command, Launch, Options, Tool
from profmatrix.profilers.common.call_trees import tree_tables
from profmatrix.profilers.common.source import Source, sources_under
from profmatrix.profilers.common.valgrind import (
    ValgrindTool,
    is_shell,
    per_process,
    pid_in_name,
    require_dynamic_linking,
)
from profmatrix.profilers.massif.snapshots import Recording, Snapshot, parse
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding
from profmatrix.store.metrics import Metric

PAGES_AS_HEAP = "--pages-as-heap=yes"
MAPPED_FILE = ".mapped"
MAPPED_SHARE = 0.10
POSITION_UNITS = {"i": "instructions", "B": "bytes", "ms": "ms"}


class Massif(ValgrindTool):
    title = "the heap over time, and who allocated its peak"
    tool = "massif"
    primary_metric = "heap_bytes"
    metrics = (
        Metric("peak_heap_bytes", "bytes", "peak heap", gates=True, place=4, split_as="heap_bytes"),
        Metric("heap_bytes", "bytes", "heap"),
        Metric("peak_heap_extra_bytes", "bytes", "peak heap overhead"),
        Metric("peak_total_bytes", "bytes", "peak heap, overhead and stacks"),
    )

    def recognises(self, source: Source) -> bool:
        head = source.head_text
        return head.lstrip().startswith(("desc:", "#")) and bool(re.search(r"\ntime_unit:", head))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        return _tables([parse(source) for source in sources], mapped=0)

    def read_raw(self, raw: Path) -> Iterator[Batch | RunFacts]:
        mapped = max((int(p.read_text() or 0) for p in raw.glob(f"{MAPPED_FILE}.*")), default=0)
        return _tables([parse(source) for source in self.claim(sources_under(raw))], mapped)

    def compile_parts(self, tool: Tool | None, options: Options) -> None:
        _watcher_library()

    def command(self, launch: Launch) -> Command:
        flags = [
            f"--massif-out-file={per_process(launch.raw, self.tool)}",
            "--time-unit=B",
            "--peak-inaccuracy=0",
            "--threshold=0.1",
        ]
        if PAGES_AS_HEAP in launch.options.args:
            return self.wrapped(launch, flags)
        require_dynamic_linking(launch, f"Link it dynamically, or add {PAGES_AS_HEAP} to args.")
        return self.wrapped(launch, flags, _watcher_environment(launch))


def _watcher_library() -> Path:
    flags = ["-shared", "-fPIC", "-Wl,-z,now"]
    return compiled(Path(__file__).with_name("watcher.c"), "libprofmatrix-massif.so", flags)


def _watcher_environment(launch: Launch) -> dict[str, str]:
    library = _watcher_library()
    if re.search(r"[\s:]", str(library)):
        raise InputError(
            "LD_PRELOAD cannot name a path with a space or a colon",
            library,
            hint="Set PROFMATRIX_CACHE to a folder without one.",
        )
    return {
        "LD_PRELOAD": ":".join(filter(None, [launch.env.get("LD_PRELOAD"), str(library)])),
        "PROFMATRIX_MAPPED": str(launch.raw / MAPPED_FILE),
    }


def _tables(recordings: list[Recording], mapped: int) -> Iterator[Batch | RunFacts]:
    if not recordings:
        return
    for recording in recordings:
        yield from batches_of("counters", _counters(recording))
        if recording.cut_at is not None:
            yield finding(
                "truncated",
                f"{recording.path.name}:{recording.cut_at}: the file is cut off; the "
                f"{len(recording.snapshots)} whole snapshots were read, and the peak may be later",
            )
    chosen = max(recordings, key=lambda one: (not _is_wrapper(one), one.peak.total))
    peak = chosen.peak
    yield RunFacts(command=chosen.command.split() or None)
    if len(recordings) > 1:
        yield finding(
            "note", f"the peak is that of one of {len(recordings)} processes: {chosen.command}"
        )

    sizes = {f"peak_{name}": value for name, value in _sizes(chosen, peak).items()}
    is_whole = all(recording.cut_at is None for recording in recordings)
    yield from batches_of(
        "measurements",
        (
            {"round": 0, "metric": name, "unit": "bytes", "value": float(value), "exact": is_whole}
            for name, value in {**sizes, "peak_total_bytes": peak.total}.items()
        ),
    )
    yield from _allocators(chosen)
    if mapped > MAPPED_SHARE * peak.heap:
        yield finding(
            "warning",
            f"the program took {mapped:,} bytes with mmap or sbrk, which are not in the peak of "
            f"{peak.heap:,} bytes. Add {PAGES_AS_HEAP} to massif's args to count them.",
            bytes=mapped,
        )
    elif peak.total == 0:
        yield finding(
            "warning",
            f"massif saw no heap at all. Memory from mmap or a static malloc needs {PAGES_AS_HEAP}",
        )


def _is_wrapper(recording: Recording) -> bool:
    paths = recording.allocations()
    return any(is_shell(module) for path in paths for _, module in path)


def _allocators(recording: Recording) -> Iterator[Batch]:
    peak, detailed = recording.peak, recording.detailed
    if peak.heap and detailed is None:
        yield finding("note", "no snapshot says who allocated the heap: use --detailed-freq=1")
    elif detailed is not None and detailed.heap != peak.heap:
        yield finding(
            "warning",
            f"the peak of {peak.heap:,} bytes has no allocation tree, so the functions are those "
            f"of a snapshot of {detailed.heap:,} bytes. Record with --detailed-freq=1.",
        )
    yield from tree_tables(recording.allocations(), "heap_bytes", "bytes")


def _sizes(recording: Recording, snapshot: Snapshot) -> dict[str, int]:
    stacks = {"stack_bytes": snapshot.stacks} if recording.has_stacks else {}
    return {"heap_bytes": snapshot.heap, "heap_extra_bytes": snapshot.extra, **stacks}


def _counters(recording: Recording) -> Iterator[dict[str, Any]]:
    shared = {"pid": pid_in_name(recording.path), "position_unit": POSITION_UNITS[recording.unit]}
    for snapshot in recording.snapshots:
        time_ns = snapshot.time * 1_000_000 if recording.unit == "ms" else None
        when = {"position": snapshot.time, "time_ns": time_ns}
        for name, value in _sizes(recording, snapshot).items():
            yield {**shared, **when, "name": name, "value": float(value)}
