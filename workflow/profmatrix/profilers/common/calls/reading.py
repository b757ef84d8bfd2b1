"""The tables of an strace or ltrace run: a span for each call, and each name's totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.calls.count_table import Total
from profmatrix.profilers.common.calls.lines import ABSENT, Integers
from profmatrix.profilers.common.calls.pairing import Halves
from profmatrix.profilers.common.calls.trace import Trace
from profmatrix.profilers.common.demangle import demangle
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

_KINDS = {"strace": "syscall", "ltrace": "libcall"}


class _Callee(NamedTuple):
    name: str
    kind: str
    library: str | None
    raw_name: str | None


def read(sources: Sequence[Source], tool: str) -> Iterator[Batch | RunFacts]:
    totals: dict[_Callee, Total] = {}
    exit_codes = []
    for source in sources:
        trace = Trace(source, tool)
        spans = _Spans(trace, tool)
        for calls in trace.calls():
            if len(calls):
                yield spans.batch(calls)
        tabled = trace.count_table.totals
        if not (spans.totals or tabled or trace.unreturned or trace.family.exit_code is not None):
            raise InputError("it ends before its first whole call", source.path, trace.line_count)
        yield from _findings(trace, spans, tool)
        # Under -C the table repeats the calls above it, but may be the only one to time them.
        for name, total in (tabled if tabled and not spans.is_timed else spans.totals).items():
            callee = _callee(name, tool)._replace(raw_name=None)
            totals.setdefault(callee, Total()).add(total.calls, total.errors, total.ns)
        exit_codes.append(trace.family.exit_code)

    is_timed = all(total.ns is not None for total in totals.values())
    metric = f"{_KINDS[tool]}_ns" if is_timed else "calls"
    if totals:
        yield from _totals(totals, metric, sources[0])
    yield RunFacts(primary_metric=metric, exit_code=exit_codes[0] if len(sources) == 1 else None)


class _Spans:
    """Makes a trace's calls into spans, and keeps their totals."""

    def __init__(self, trace: Trace, tool: str) -> None:
        self._trace = trace
        self._tool = tool
        per_thread_file = re.search(r"\.(\d{2,7})$", trace.source.name)  # strace -ff
        self._default_tid = int(per_thread_file[1]) if per_thread_file else ABSENT
        self._busy_ns: Counter[int] = Counter()
        self.totals: dict[str, Total] = {}
        self.is_timed = False
        self.lacks_starts = False
        self.untimed = 0

    def batch(self, calls: Halves) -> Batch:
        timed = calls["duration_ns"] != ABSENT
        self.is_timed |= bool(timed.any())
        if self.is_timed:
            self.untimed += int((~timed).sum())
            calls = calls.compress(timed)
        tid = np.where(calls["tid"] == ABSENT, self._default_tid, calls["tid"])
        start, duration = calls["time_ns"].copy(), calls["duration_ns"]
        if self.is_timed and (start == ABSENT).any():
            self._lay_end_to_end(start, duration, tid)
        known_names = list(self._trace.names)
        distinct, name = np.unique(calls["name"], return_inverse=True)
        names = [known_names[number] for number in distinct]
        self._add_totals(names, name, calls)
        callees = [_callee(text, self._tool) for text in names]
        columns = {
            "kind": _per_row([callee.kind for callee in callees], name),
            "name": _per_row([callee.name for callee in callees], name),
            "raw_name": _per_row([callee.raw_name for callee in callees], name),
            "category": _per_row([callee.library for callee in callees], name),
            "error": _per_row([error or None for error in self._trace.errors], calls["error"]),
            "pid": self._processes(tid),
            "tid": _nullable(tid),
            "start_ns": _nullable(start),
            "end_ns": pa.array(start + duration, mask=duration == ABSENT),
        }
        return Batch("spans", pa.table(columns))

    def _lay_end_to_end(self, start: Integers, duration: Integers, tid: Integers) -> None:
        self.lacks_starts = True
        rows = np.flatnonzero(start == ABSENT)
        rows = rows[np.argsort(tid[rows], kind="stable")]
        for own in np.split(rows, np.flatnonzero(np.diff(tid[rows])) + 1):
            thread = int(tid[own[0]])
            ends = self._busy_ns[thread] + np.cumsum(duration[own])
            start[own] = ends - duration[own]
            self._busy_ns[thread] = int(ends[-1])

    def _add_totals(self, names: list[str], name: Integers, calls: Halves) -> None:
        counts = np.bincount(name, minlength=len(names))
        errors = np.bincount(name[calls["error"] != 0], minlength=len(names))
        ns = np.zeros(len(names), np.int64)
        np.add.at(ns, name, calls["duration_ns"])
        for index, text in enumerate(names):
            self.totals.setdefault(text, Total()).add(
                int(counts[index]),
                int(errors[index]) if self._tool == "strace" else None,
                int(ns[index]) if self.is_timed else None,
            )

    def _processes(self, tid: Integers) -> pa.Array:
        distinct, thread = np.unique(tid, return_inverse=True)
        known = [self._trace.family.process_of(number) for number in distinct.tolist()]
        return pa.array(known, pa.int64()).take(thread)


@cache
def _callee(text: str, tool: str) -> _Callee:
    if tool == "strace":
        return _Callee(text, "syscall", None, None)
    symbol, _, library = text.partition("@")
    if library == "SYS" or symbol.startswith("SYS_"):
        return _Callee(symbol.removeprefix("SYS_"), "syscall", None, text)
    name = demangle(symbol)
    return _Callee(name, "libcall", library or None, text if name != text else None)


def _per_row(values: list[str | None], index: Integers) -> pa.Array:
    return pa.array(values, pa.string()).dictionary_encode().take(np.ascontiguousarray(index))


def _nullable(numbers: Integers) -> pa.Array:
    return pa.array(numbers, mask=numbers == ABSENT)


def _totals(totals: dict[_Callee, Total], metric: str, source: Source) -> Iterator[Batch]:
    unit = "count" if metric == "calls" else "ns"
    cost = {key: total.calls if unit == "count" else total.ns or 0 for key, total in totals.items()}
    sums = {"calls": ("count", sum(total.calls for total in totals.values()))}
    sums[metric] = (unit, sum(cost.values()))
    if any(not 0 <= value < 2**63 for _, value in sums.values()):
        raise InputError("its times or counts are too large to add up", source.path)
    yield from batches_of(
        "costs",
        (
            {
                "function": callee.name,
                "module": callee.library,
                "metric": metric,
                "unit": unit,
                "self": cost[callee],
                "calls": total.calls,
                "errors": total.errors,
            }
            for callee, total in totals.items()
        ),
    )
    yield from batches_of(
        "measurements",
        (
            {"round": 0, "metric": name, "unit": its_unit, "value": float(value)}
            for name, (its_unit, value) in sums.items()
        ),
    )


def _findings(trace: Trace, spans: _Spans, tool: str) -> Iterator[Batch]:
    file = trace.source.name
    if trace.cut_at:
        message = f"{file}:{trace.cut_at}: it is cut off here; all before this line was read"
        yield finding("truncated", message)
    reasons = {
        "did not return": trace.unreturned,
        "began before the trace": trace.unstarted,
        "had no duration": spans.untimed,
    }
    if count := sum(reasons.values()):
        why = "; ".join(f"{number} {reason}" for reason, number in reasons.items() if number)
        calls = "1 call is" if count == 1 else f"{count} calls are"
        yield finding("dropped", f"{calls} left out of the figures: {why}", count=count)
    if count := trace.foreign_lines:
        place = f"{file}:{trace.first_foreign_line}"
        message = f"{place}: not {tool}'s output, so skipped (such lines: {count})"
        yield finding("warning", message, count=count)
    if spans.lacks_starts:
        yield finding(
            "note", "recorded without -ttt, so each thread's calls are laid end to end from time 0"
        )
    table = trace.count_table
    if table.totals and not (spans.is_timed or table.has_wall_time) and tool == "strace":
        yield finding("note", "the seconds of strace -c are system CPU time, unless -w was given")
    elif spans.totals and not spans.is_timed and not table.totals:
        yield finding("note", "recorded without -T, so calls are counted but not timed")
    if (code := trace.family.exit_code) and code < 0:
        yield finding("warning", f"the traced program was killed by signal {-code}")
