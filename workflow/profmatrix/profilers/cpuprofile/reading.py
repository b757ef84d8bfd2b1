"""A tree of calls, and the node that was running at each sample."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import FailFast, Field

from profmatrix.errors import InputError
from profmatrix.profilers.common.documents import Amount, Position, whole_json
from profmatrix.profilers.common.frames import ANONYMOUS, Frame, script_path
from profmatrix.profilers.common.metrics import PROFILE_TIME
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.common.stacks import StackProfile, apportion
from profmatrix.store.batches import finding

_ENGINE = "<v8>"  # the module of what has no script: (program), (garbage collector), built-ins


@dataclass(slots=True)
class _CallFrame:
    functionName: str = ""
    url: str = ""
    lineNumber: Position = -1  # these two count from 0
    columnNumber: Position = -1


@dataclass(slots=True)
class _Ticks:
    line: Position
    ticks: Annotated[int, Field(ge=0)]


@dataclass(slots=True)
class _Node:
    id: Position
    callFrame: _CallFrame
    hitCount: Position = 0
    children: tuple[int, ...] = ()
    parent: int | None = None
    positionTicks: tuple[_Ticks, ...] = ()

    @property
    def frame(self) -> Frame:
        call = self.callFrame
        start = call.lineNumber + 1, call.columnNumber + 1
        module = _ENGINE if call.lineNumber < 0 and not call.url else None
        return Frame(call.functionName or ANONYMOUS, script_path(call.url), 0, start, module)


@dataclass
class _Document:
    nodes: Annotated[list[_Node], FailFast()]
    startTime: Amount = 0  # all times are microseconds
    endTime: Amount = 0
    samples: Annotated[list[Position] | None, FailFast()] = None
    timeDeltas: Annotated[list[Amount] | None, FailFast()] = None


def add_cpuprofile(profile: StackProfile, source: Source, thread: str | None) -> None:
    profile.path = source.path
    document = whole_json(source, _Document)
    nodes = {node.id: node for node in document.nodes}
    if len(nodes) < len(document.nodes):
        raise InputError("two nodes have one id", source.path, "nodes")
    links = _links(profile, nodes)
    weights = _weights(document, source)
    if stray := weights.keys() - nodes.keys():
        raise InputError(f"there is no node {min(stray)}", source.path, "samples")
    # Waiting for events is none of the program's work.
    idle = [n for n in weights if n not in links or nodes[n].callFrame.functionName == "(idle)"]
    if idle_ns := sum(weights.pop(node)[0] for node in idle):
        message = f"{idle_ns / 1e6:,.1f} ms of idle time are left out"
        profile.notes.append(finding("note", message))
    for leaf, stack in profile.unfolded(links, weights):
        frame, (time, count) = nodes[leaf].frame, weights[leaf]
        lines = [one for one in nodes[leaf].positionTicks if one.ticks] or [_Ticks(0, 1)]
        # Lines have ticks of their own, and share the node's samples as those do.
        counts = apportion(count, [one.ticks for one in lines])
        for one, samples, part in zip(lines, counts, apportion(time, counts), strict=True):
            top = profile.id_of(frame._replace(line=max(one.line, 0)))
            profile.add((*stack[:-1], top), PROFILE_TIME.name, "ns", part, samples, thread)


def _links(profile: StackProfile, nodes: dict[int, _Node]) -> dict[int, tuple[int | None, int]]:
    """Without `(root)`, which is no function."""
    parents = {node.id: node.parent for node in nodes.values()}
    parents |= {
        child: node.id for node in nodes.values() for child in node.children if child in nodes
    }
    children: dict[int | None, list[int]] = defaultdict(list)
    for node, parent in parents.items():
        children[parent].append(node)
    links: dict[int, tuple[int | None, int]] = {}
    reached = list(children[None])
    for node in reached:
        reached += children[node]
        if (parent := parents[node]) is not None or nodes[node].callFrame.functionName != "(root)":
            links[node] = parent if parent in links else None, profile.id_of(nodes[node].frame)
    if len(reached) < len(nodes):
        cause = f"node {min(nodes.keys() - set(reached))} is not below a root"
        raise InputError(cause, profile.path, "nodes")
    return links


def _weights(document: _Document, source: Source) -> dict[int, tuple[int, int]]:
    """Nanoseconds and samples, by node."""
    samples, deltas = document.samples, document.timeDeltas
    if not (samples and deltas):
        hits = {node.id: node.hitCount for node in document.nodes if node.hitCount > 0}
        interval = 1000 * (document.endTime - document.startTime) / max(sum(hits.values()), 1)
        if (hits or samples) and not (hits and interval >= 1):
            raise InputError("it has no times for its samples", source.path, "timeDeltas")
        return {node: (round(count * interval), count) for node, count in hits.items()}
    if len(samples) != len(deltas):
        cause = f"it has {len(samples)} samples, but {len(deltas)} times"
        raise InputError(cause, source.path, "timeDeltas")
    # A delta is the time before its sample, and a sample lasts until the next one in time.
    times = np.cumsum(deltas)
    order = np.argsort(times, kind="stable")
    gaps = np.diff(times[order])
    durations = np.append(gaps, np.median(gaps) if len(gaps) else max(deltas[0], 0))
    ids, positions, counts = np.unique(np.array(samples)[order], False, True, True)
    sums = np.bincount(positions, durations)
    return {
        node: (round(1000 * time), count)
        for node, time, count in zip(ids.tolist(), sums.tolist(), counts.tolist(), strict=True)
    }
