"""Regions and tasks that a program marks with Intel's ITT calls, for tools other than VTune."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.native import compiled
from profmatrix.profilers.common.base import Launch, Outcome
from profmatrix.store.batches import Batch, finding

SOURCE = Path(__file__).with_name("collector.c")
LOG_FILE = ".itt"
PATH_STEP = 256


def collector_library(valgrind_headers: Path | None = None) -> Path:
    flags = ["-shared", "-fPIC", "-pthread", "-ldl", "-Wl,-z,now"]
    if valgrind_headers is not None:
        flags += ["-DWITH_CALLGRIND", f"-I{valgrind_headers}"]
    return compiled(SOURCE, "libprofmatrix-itt.so", flags)


def environment(
    launch: Launch,
    *,
    perf_control: tuple[Path, Path] | None = None,
    valgrind_headers: Path | None = None,
) -> dict[str, str]:
    """The variables that make ittnotify load our collector.

    Under `start_paused` it switches perf through `perf_control` (the control fifo and the one
    for answers), or callgrind if `valgrind_headers` is given. Otherwise it only logs tasks.
    """
    try:
        library = collector_library(valgrind_headers)
    except InputError:
        if launch.options.start_paused:
            raise
        return {}
    variables = {
        "INTEL_LIBITTNOTIFY64": str(library),
        "INTEL_ITTNOTIFY_GROUPS": "control,structure",
        "PROFMATRIX_ITT_LOG": _padded(launch.raw / LOG_FILE),
    }
    if launch.options.start_paused:
        variables["PROFMATRIX_ITT_PAUSED"] = "1"
    if perf_control is not None:
        variables["PROFMATRIX_ITT_CONTROL"] = str(perf_control[0])
        variables["PROFMATRIX_ITT_ACK"] = str(perf_control[1])
    return variables


def _padded(path: Path) -> str:
    """The same file by a name of steady length: the environment's size moves instruction counts."""
    return "/" * (-len(bytes(path)) % PATH_STEP) + str(path)


def checked(launch: Launch, outcome: Outcome) -> Outcome:
    """`outcome`, as a failure where the regions did not work and the profile would mislead."""
    if not launch.options.start_paused or outcome.exit_code or outcome.timed_out or outcome.failure:
        return outcome
    events = _events(launch.raw)
    if b"unanswered" in events:
        return replace(outcome, failure="perf did not answer when the program resumed or paused it")
    if b"resumed" in events:
        return outcome
    cause = (
        "it did not call __itt_resume()"
        if events
        else "it made no ITT call (it needs ittnotify or profmatrix_itt.h, and dynamic linking)"
    )
    return replace(
        outcome, failure=f"start_paused is set, but the program never resumed profiling: {cause}"
    )


def _events(raw: Path) -> set[bytes]:
    if not (raw / LOG_FILE).exists():
        return set()
    with (raw / LOG_FILE).open("rb") as file:
        return {line.partition(b"\t")[0] for line in file}


def markers(raw: Path) -> Iterator[Batch]:
    """The program's tasks as spans, in ns of CLOCK_MONOTONIC."""
    log = raw / LOG_FILE
    if not log.exists() or log.stat().st_size == 0:
        return
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    from profmatrix.profilers.common.columns import each_distinct

    numbers = dict.fromkeys(["pid", "tid", "start_ns", "end_ns"], pa.int64())
    columns = {"event": pa.string(), **numbers, "category": pa.binary(), "name": pa.binary()}
    too_deep = 0
    try:
        for lines in csv.open_csv(
            log,
            csv.ReadOptions(column_names=list(columns)),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=columns),
        ):
            too_deep += pc.equal(lines["event"], "too-deep").true_count
            tasks = lines.filter(pc.equal(lines["event"], "task"))
            spans = {name: tasks[name] for name in numbers}
            for name in ("category", "name"):
                spans[name] = each_distinct(tasks[name], lambda text: text.decode(errors="replace"))
            yield Batch("spans", pa.table({**spans, "kind": pa.repeat("marker", len(tasks))}))
    except pa.ArrowInvalid as error:
        raise InputError(f"the log of ITT tasks is damaged ({error})", log) from None
    if too_deep:
        yield finding("dropped", f"{too_deep} ITT tasks were nested over 256 deep", count=too_deep)
