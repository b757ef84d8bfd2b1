"""Memcheck: invalid memory use and leaks, as findings that can be matched between builds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Command, Launch
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.symbols import unnamed_warning
from profmatrix.profilers.common.valgrind import (
    ValgrindTool,
    is_shell,
    per_process,
    require_dynamic_linking,
)
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding
from profmatrix.store.files import file_tail
from profmatrix.store.metrics import EVENTS, Metric

if TYPE_CHECKING:
    from profmatrix.profilers.memcheck.report import Error, Report

XML = re.compile(r"<valgrindoutput>.{0,500}<protocoltool>\s*memcheck", re.DOTALL)
TEXT_LOG = re.compile(r"\s*==\d+== Memcheck, a memory error detector")
NOT_ERRORS = ("Leak_StillReachable", "Leak_IndirectlyLost")


class Memcheck(ValgrindTool):
    title = "memory errors and leaks (memcheck's XML)"
    tool = "memcheck"
    primary_metric = "errors"
    metrics = (
        Metric("errors", gates=True, noise=EVENTS, role="errors", place=5),
        Metric("leaked_bytes", "bytes", "leaked memory"),
    )
    has_log = False  # with --log-file, a forked child writes into its parent's XML

    def recognises(self, source: Source) -> bool:
        head = source.head_text
        return bool(XML.search(head) or (source.named and TEXT_LOG.match(head)))

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        from profmatrix.profilers.memcheck.report import parse

        for source in sources:
            if TEXT_LOG.match(source.head_text):
                raise InputError(
                    "this is memcheck's text log, and only its XML can be read",
                    source.path,
                    1,
                    hint="Record with --leak-check=full --xml=yes --xml-file=FILE.",
                )
        if sources:
            yield from _tables([parse(source) for source in sources])

    def command(self, launch: Launch) -> Command:
        require_dynamic_linking(launch, "Link it dynamically.")
        output = per_process(launch.raw, self.tool)
        flags = ["--leak-check=full", "--xml=yes", f"--xml-file={output}.xml", "--num-callers=24"]
        return self.wrapped(launch, flags)

    def is_written(self, path: Path) -> bool:
        return "</valgrindoutput>" in file_tail(path)


def _tables(reports: list[Report]) -> Iterator[Batch | RunFacts]:
    first = reports[0]
    yield RunFacts(tool_version=first.version, command=first.command or None)
    if len(reports) == 1 and first.fatal_signal is not None:
        failure = f"the program was killed by signal {first.fatal_signal}"
        yield RunFacts(exit_code=-first.fatal_signal, failure=failure)
    for report in reports:
        if report.cut_at is not None:
            yield finding(
                "truncated",
                f"{report.path.name}:{report.cut_at}: the file is cut off; the errors up to here "
                "were read, but leaks and the number of repeats come only at its end",
            )

    hidden_by = next(filter(None, (report.leaks_hidden_by for report in reports)), None)
    if hidden_by:
        yield finding("warning", f"{hidden_by} keeps leaks out of the XML, so none are counted")

    errors = _distinct(reports)
    if reachable := sum(error.leaked_bytes or 0 for error in errors if error.kind in NOT_ERRORS):
        message = f"{reachable:,} bytes are still reachable or indirectly lost; these are no errors"
        yield finding("note", message, bytes=reachable)
    errors = [error for error in errors if error.kind not in NOT_ERRORS]
    if len(reports) > 1:
        own = [error for error in errors if not any(is_shell(f.module) for f in error.frames)]
        if count := len(errors) - len(own):
            yield finding("dropped", f"{count} errors are the wrapping shell's own", count=count)
        errors = own

    yield from batches_of("findings", _findings(errors))
    yield from _costs(errors)
    totals = {
        ("errors", "count"): sum(error.count for error in errors),
        ("leaked_bytes", "bytes"): sum(error.leaked_bytes or 0 for error in errors),
    }
    is_whole = all(report.cut_at is None for report in reports)
    yield from batches_of(
        "measurements",
        (
            {"round": 0, "metric": metric, "unit": unit, "value": float(value), "exact": is_whole}
            for (metric, unit), value in totals.items()
            if (is_whole and not hidden_by) or metric == "errors"
        ),
    )


def _distinct(reports: list[Report]) -> list[Error]:
    """A forked child reports its parent's leaks again; each place counts in one process only."""
    places: dict[tuple[Any, ...], list[Error]] = {}
    for report in reports:
        in_process: dict[tuple[Any, ...], list[Error]] = {}
        for error in report.errors.values():
            place = (*report.command, error.kind, *error.frames)
            in_process.setdefault(place, []).append(error)
        for place, errors in in_process.items():
            places[place] = max(places.get(place, []), errors, key=_weight)
    return [error for errors in places.values() for error in errors]


def _weight(errors: list[Error]) -> tuple[int, int]:
    return sum(error.count for error in errors), sum(error.leaked_bytes or 0 for error in errors)


def _findings(errors: list[Error]) -> Iterator[dict[str, Any]]:
    alike: dict[str, list[Error]] = {}
    for error in errors:
        alike.setdefault(error.signature, []).append(error)
    for signature, group in alike.items():
        error = max(group, key=lambda one: _weight([one]))
        count, leaked = _weight(group)
        is_leak = error.leaked_bytes is not None
        others = f", and {len(group) - 1} more like it" if len(group) > 1 else ""
        yield {
            "kind": "leak" if is_leak else "error",
            "message": f"{error.message}, in {error.own_frames[0]}{others}",
            "count": count,
            "function": error.own_frames[0].function,
            "bytes": leaked if is_leak else None,
            "signature": signature,
            "detail": error.detail,
        }


def _costs(errors: list[Error]) -> Iterator[Batch]:
    counts: Counter[tuple[str, str | None]] = Counter()
    for error in errors:
        frame = error.own_frames[0]
        counts[frame.function, frame.module] += error.count
    yield from batches_of(
        "costs",
        (
            {"function": name, "module": module, "metric": "errors", "unit": "count", "self": count}
            for (name, module), count in counts.items()
        ),
    )
    yield from unnamed_warning((*function, count) for function, count in counts.items())
