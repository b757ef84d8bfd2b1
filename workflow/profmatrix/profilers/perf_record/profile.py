"""Sums samples into costs, stacks and call edges, and says where they cannot be trusted."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.frames import frame_of_symbol, functions_of
from profmatrix.profilers.common.hybrid import placement_warning, time_shares
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.perf_record.script import UNKNOWN, Frame, Sample, Script
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

# A stack that holds one of these was unwound to where its thread began.
_THREAD_START = re.compile(
    r"main|_start|__libc_start_main\w*(@.*)?|start_thread|(__GI_)?(__)?clone3?|_dl_start\w*"
    r"|_dl_(sysdep_start|init)|runtime\.goexit.*|ret_from_fork\w*|\w*startup_64\w*|start_secondary"
)
_WORRYING_SHARE = 0.1
_FEW_SAMPLES = 100


class _Event:
    """The samples of one event; equal ones are held once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.counts: Counter[Sample] = Counter()
        self.weights: Counter[Sample] = Counter()
        self.has_periods = True

    def add(self, sample: Sample) -> None:
        key = sample._replace(period=None)
        self.counts[key] += 1
        self.weights[key] += 1 if sample.period is None else sample.period
        self.has_periods &= sample.period is not None

    def rename(self, frames: dict[Frame, Frame]) -> None:
        counts, weights = self.counts, self.weights
        self.counts, self.weights = Counter(), Counter()
        for sample, count in counts.items():
            renamed = sample._replace(
                frames=tuple(map(frames.get, sample.frames, sample.frames)),
                leaf=frames.get(sample.leaf, sample.leaf),
            )
            self.counts[renamed] += count
            self.weights[renamed] += weights[sample]

    @property
    def unit(self) -> str:
        is_time = self.has_periods and self.name.startswith(("cpu-clock", "task-clock"))
        return "ns" if is_time else "count"


def read(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    events: dict[str, _Event] = {}
    facts: dict[str, str] = {}
    for source in sources:
        script = Script(source)
        sample = None
        for sample in script.samples():
            if sample.event not in events:
                events[sample.event] = _Event(sample.event)
            events[sample.event].add(sample)
        if sample is None:
            raise InputError("it ends before its first whole sample", source.path, script.cut_at)
        facts |= script.facts
        yield from _damage(script)
    if not events:
        return
    interpreted = _interpreted(events.values())
    for event in events.values():
        if interpreted:
            event.rename(interpreted)
        if event.weights.total() >= 2**63:
            raise InputError(f"the periods of {event.name} are too large to add", sources[0].path)
        yield from batches_of("costs", _costs(event))
        yield from batches_of("stacks", _stacks(event))
        yield from batches_of("call_edges", _edges(event))
        yield from _measurement(event.name, event.unit, event.weights.total())
    primary = max(events.values(), key=lambda event: event.counts.total())
    yield from _placement(primary)
    yield from _cut_short(primary)
    yield from _missing_symbols(primary)
    if (count := primary.counts.total()) < _FEW_SAMPLES:
        yield finding("note", f"only {count} samples, so the shares are rough", count=count)
    yield RunFacts(
        tool_version=facts.get("perf version"),
        host=facts.get("hostname"),
        cpu=facts.get("cpudesc"),
        primary_metric=primary.name,
    )


def _interpreted(events: Iterable[_Event]) -> dict[Frame, Frame]:
    """Functions of JavaScript and Python, whose symbols hold a folder, a line and a tier."""
    seen = set().union(*(sample.frames for event in events for sample in event.counts))
    parsed = {frame: found for frame in seen if (found := frame_of_symbol(frame.function)).file}
    functions = functions_of(set(parsed.values()))
    return {frame: Frame(*functions[found]) for frame, found in parsed.items()}


def _placement(event: _Event) -> Iterator[Batch]:
    """perf samples each kind of core at one rate, unless it was given a period."""
    counts: Counter[str] = Counter()
    for sample, count in event.counts.items():
        if sample.core:
            counts[sample.core] += count
    shares = time_shares(counts)
    for metric, share in shares.items():
        yield from _measurement(metric, "ratio", share)
    yield from placement_warning(shares)


def _damage(script: Script) -> Iterator[Batch]:
    name = script.source.name
    if script.cut_at:
        yield finding("truncated", f"{name}:{script.cut_at}: the file ends inside a sample")
    if lines := script.foreign_lines:
        yield finding(
            "dropped",
            f"{name}:{lines[0]}: {len(lines)} lines, from this one on, are no part of a sample",
            count=len(lines),
        )


def _measurement(metric: str, unit: str, value: float) -> Iterator[Batch]:
    row = {"round": 0, "metric": metric, "unit": unit, "value": float(value)}
    return batches_of("measurements", [row])


def _costs(event: _Event) -> Iterator[dict[str, Any]]:
    own: Counter[Frame] = Counter()
    own_samples: Counter[Frame] = Counter()
    inclusive: Counter[Frame] = Counter()
    for sample, weight in event.weights.items():
        own[sample.leaf] += weight
        own_samples[sample.leaf] += event.counts[sample]
        for frame in dict.fromkeys(sample.frames):  # a recursive function counts once
            inclusive[frame] += weight
    has_stacks = any(sample.has_stack for sample in event.weights)
    for frame, total in inclusive.items():
        yield {
            "function": frame.function,
            "module": frame.module,
            "file": frame.file,
            "metric": event.name,
            "unit": event.unit,
            "self": own[frame],
            "samples": own_samples[frame],
            "inclusive": total if has_stacks else None,
        }


def _stacks(event: _Event) -> Iterator[dict[str, Any]]:
    totals: dict[tuple[int | None, str | None, tuple[str, ...]], list[int]]
    totals = defaultdict(lambda: [0, 0])
    for sample, weight in event.weights.items():
        functions = tuple(frame.function for frame in reversed(sample.frames))
        total = totals[sample.tid, sample.thread, functions]
        total[0] += weight
        total[1] += event.counts[sample]
    for (tid, thread, functions), (weight, count) in totals.items():
        yield {
            "tid": tid,
            "thread": thread,
            "frames": list(functions),
            "metric": event.name,
            "value": weight,
            "samples": count,
        }


def _edges(event: _Event) -> Iterator[dict[str, Any]]:
    edges: Counter[tuple[Frame, Frame]] = Counter()
    for sample, weight in event.weights.items():
        for edge in dict.fromkeys(pairwise(sample.frames)):
            edges[edge] += weight
    for (callee, caller), weight in edges.items():
        yield {
            "caller": caller.function,
            "caller_module": caller.module,
            "callee": callee.function,
            "callee_module": callee.module,
            "metric": event.name,
            "inclusive": weight,
        }


def _cut_short(event: _Event) -> Iterator[Batch]:
    stacks = {sample: count for sample, count in event.counts.items() if sample.has_stack}
    if not stacks:
        return
    functions = {frame.function for sample in stacks for frame in sample.frames}
    starts = set(filter(_THREAD_START.fullmatch, functions))
    total = sum(stacks.values())
    cut = sum(
        count
        for sample, count in stacks.items()
        if starts.isdisjoint(frame.function for frame in sample.frames)
    )
    yield from _measurement("stacks_cut_short", "ratio", cut / total)
    if cut / total >= _WORRYING_SHARE:
        yield finding(
            "warning",
            f"{cut} of {total} stacks ({cut / total:.0%}) were cut short of main or their "
            "thread's start: self costs hold, but inclusive costs are too low. Build with "
            "-fno-omit-frame-pointer, or set call_graph: dwarf.",
            count=cut,
        )


def _missing_symbols(event: _Event) -> Iterator[Batch]:
    unnamed: Counter[str | None] = Counter()
    for sample, count in event.counts.items():
        if sample.leaf.function == UNKNOWN:
            unnamed[sample.leaf.module] += count
    total = event.counts.total()
    for module, count in unnamed.most_common():
        if count / total < _WORRYING_SHARE:
            break
        if module is None or module.startswith(("/tmp/perf-", "//anon")):
            why = "their code is in no file: made at run time, or in a kernel that hides it"
        elif module.startswith("[kernel"):
            why = "kernel.kptr_restrict hides the kernel's symbols"
        else:
            why = f"{module} is stripped; keep its symbols, or install its debug package"
        yield finding(
            "warning",
            f"{count} of {total} samples ({count / total:.0%}) have no function name: {why}",
            count=count,
        )
