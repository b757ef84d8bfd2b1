"""pstats files as tables. They hold callers and no stacks, so stacks are estimated."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.frames import Frame, Function, functions_of
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.stacks import apportion
from profmatrix.profilers.cprofile.marshalled import load_marshalled
from profmatrix.store.batches import Batch, batches_of, finding

BUILT_IN = "<built-in>"  # the module of functions that are written in C
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_METRIC = {"metric": PROFILE_TIME.name}
_FINEST_SPLIT = 1 / 20_000  # of the whole: a smaller cost goes to the main caller
_DEEPEST = 200


@dataclass(slots=True)
class Cost:
    calls: int = 0
    own: int = 0
    inclusive: int = 0

    def add(self, other: Cost) -> None:
        self.calls += other.calls
        self.own += other.own
        self.inclusive += other.inclusive


Entry = tuple[Frame, Cost, dict[Frame, Cost]]  # with its cost under each caller
Callers = dict[Function, dict[Function, Cost]]


def entries(source: Source) -> Iterator[Entry]:
    stats = load_marshalled(source)
    for key, value in stats.items() if isinstance(stats, dict) else ():
        try:
            _, calls, own, inclusive, callers = value
            # The pure-Python `profile` module has only a count for each caller.
            edges = {
                _frame(caller): _cost(edge, 0, 0)
                if type(edge) is int
                else _cost(edge[0], *edge[2:])
                for caller, edge in callers.items()
            }
            yield _frame(key), _cost(calls, own, inclusive), edges
        except (TypeError, ValueError, AttributeError, LookupError):
            cause = "its entry is not two counts, two times and its callers"
            raise InputError(cause, source.path, f"function {key[2][:80]}") from None


def _frame(key: tuple[str, int, str]) -> Frame:
    file, line, name = key
    if file in ("~", ""):
        return Frame(_ADDRESS.sub("", name), module=BUILT_IN)
    return Frame(name, file, start=(line, 0))


def _cost(calls: Any, own: Any, inclusive: Any) -> Cost:
    if not (type(calls) is int and calls >= 0 and abs(own) < 1e9 and abs(inclusive) < 1e9):
        raise ValueError
    # Subtracting a calibrated overhead can leave a time below zero.
    return Cost(calls, max(round(own * 1e9), 0), max(round(inclusive * 1e9), 0))


def tables(
    sources: Sequence[Source], adapt: Callable[[Frame], Frame | None] = lambda frame: frame
) -> Iterator[Batch]:
    read = [entry for source in sources for entry in entries(source)]
    seen = {frame for callee, _, callers in read for frame in (callee, *callers)}
    adapted = {frame: new for frame in seen if (new := adapt(frame))}
    named = functions_of(set(adapted.values()))
    costs: dict[Function, Cost] = defaultdict(Cost)
    callers: Callers = defaultdict(lambda: defaultdict(Cost))
    lines: dict[tuple[Function, int], int] = defaultdict(int)
    for frame, cost, edges in read:
        if frame not in adapted or (edges and adapted.keys().isdisjoint(edges) and not frame.file):
            continue
        costs[function := named[adapted[frame]]].add(cost)
        if frame.file and frame.start[0] > 0:
            lines[function, frame.start[0]] += cost.own
        for caller in filter(adapted.__contains__, edges):
            callers[function][named[adapted[caller]]].add(edges[caller])
    every = [*costs.values(), *(edge for edges in callers.values() for edge in edges.values())]
    if sum(cost.calls + cost.own + cost.inclusive for cost in every) >= 2**63:
        raise InputError("its times or counts are too large to add", sources[0].path)
    if not costs:
        yield finding("warning", "the profile holds no calls")
        return
    yield from _rows(costs, callers, lines)
    yield from batches_of("stacks", _estimated_stacks(costs, callers))


def _rows(
    costs: dict[Function, Cost], callers: Callers, lines: dict[tuple[Function, int], int]
) -> Iterator[Batch]:
    time = {**_METRIC, "unit": "ns", "value": float(sum(cost.own for cost in costs.values()))}
    calls = {
        "metric": "calls",
        "unit": "count",
        "value": float(sum(c.calls for c in costs.values())),
    }
    yield from batches_of("measurements", [{"round": 0, **time}, {"round": 0, **calls}])
    yield from batches_of(
        "costs",
        (
            {"function": name, "module": module, "file": file, **_METRIC, "unit": "ns"}
            | {"self": cost.own, "inclusive": cost.inclusive, "calls": cost.calls}
            for (name, module, file), cost in costs.items()
        ),
    )
    yield from batches_of(
        "call_edges",
        (
            {"caller": caller.name, "caller_module": caller.module, **_METRIC}
            | {"callee": callee.name, "callee_module": callee.module}
            | {"calls": edge.calls, "inclusive": edge.inclusive}
            for callee, edges in callers.items()
            for caller, edge in edges.items()
        ),
    )
    yield from batches_of(
        "line_costs",
        (
            {"function": name, "module": module, "file": file, "line": line, **_METRIC, "self": own}
            for ((name, module, file), line), own in lines.items()
        ),
    )


def _estimated_stacks(costs: dict[Function, Cost], callers: Callers) -> Iterator[dict[str, Any]]:
    """Each function's own time, shared out among its callers, and so on up to a root."""
    callers = _without_cycles(costs, callers)
    finest = _FINEST_SPLIT * sum(cost.own for cost in costs.values())
    pending: list[tuple[tuple[Function, ...], int]]
    pending = [((function,), cost.own) for function, cost in costs.items() if cost.own]
    while pending:
        path, value = pending.pop()
        edges = callers.get(path[0])
        if not edges or len(path) == _DEEPEST:
            yield {"frames": [function.name for function in path], **_METRIC, "value": value}
            continue
        if value < finest:
            pending.append(((next(iter(edges)), *path), value))
            continue
        shares = [e.own if len(path) == 1 else e.inclusive for e in edges.values()]
        parts = apportion(value, shares if any(shares) else [e.calls + 1 for e in edges.values()])
        kept = [part if part >= finest else 0 for part in parts]
        kept[0] += value - sum(kept)
        pending += [((up, *path), part) for up, part in zip(edges, kept, strict=True) if part]


def _without_cycles(costs: dict[Function, Cost], callers: Callers) -> Callers:
    """Without the calls that lead back, seen from the roots. The heaviest caller comes first."""
    callees: dict[Function, list[Function]] = defaultdict(list)
    by_weight = sorted(costs, key=lambda function: (-costs[function].inclusive, function.name))
    for callee in by_weight:
        for caller in callers.get(callee, ()):
            callees[caller].append(callee)
    finished: dict[Function, int] = {}
    visited: set[Function] = set()
    for root in by_weight:
        trail = [] if root in visited else [(root, iter(callees[root]))]
        visited.add(root)
        while trail:
            below = next((one for one in trail[-1][1] if one not in visited), None)
            if below is None:
                finished[trail.pop()[0]] = len(finished)
            else:
                visited.add(below)
                trail.append((below, iter(callees[below])))
    return {
        callee: {
            caller: edge
            for caller, edge in sorted(edges.items(), key=lambda item: -item[1].inclusive)
            if finished.get(caller, -1) > finished[callee]
        }
        for callee, edges in callers.items()
    }
