"""Who asked for the added work: the caller behind more calls, and the path that leads to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from profmatrix.analysis.compare.call_graph import Graph, quotient
from profmatrix.analysis.compare.charging import Charges
from profmatrix.analysis.compare.ownership import UNNAMED, Rank

_DEEPEST_CALL = 200
_NEARLY_ALL = 0.8
_ONE_OF_MANY = 0.6  # of a sampled caller's growth, at most, lies in any one function
_LEAST_REST = 0.1  # of the profile lies outside a caller that is told from the whole program
_SLIGHT = 1e-6


@dataclass
class Origin:
    node: int
    change: float
    callees: list[int]  # where it is named for their growth: those it calls directly, largest first


def origin_of_calls(graph: Graph, charges: Charges, rises: np.ndarray) -> Origin | None:
    """Hand growth that comes of more calls to the callers, as far as they too are called more.

    None where that explains no more than the largest rise does alone.
    """
    edges, is_library = graph.edges, charges.is_library
    is_new = ~graph.ran[0]
    more_calls = edges.calls[1] - edges.calls[0]
    into_library = is_library[edges.callee]
    weights = np.maximum(edges.growth, 0) + _SLIGHT * np.maximum(more_calls, 0)
    weights *= (more_calls > 0) | into_library
    weights *= graph.ranks[charges.payer[edges.caller]] >= graph.ranks[edges.callee]
    weights *= graph.called_part[1][edges.callee] == 1
    has_caller = graph.sum_by(edges.callee, weights) > 0
    shares = graph.parts_of_callee(weights)

    call_growth = quotient(np.maximum(graph.calls[1] - graph.calls[0], 0), graph.calls[0])
    volume = np.where(into_library, edges.spent, edges.calls)
    passed_on = _part_due_to_calls(volume, call_growth[edges.caller])
    passed_on = (
        np.where((is_new | is_library)[edges.caller], 1, passed_on) * has_caller[edges.caller]
    )

    used = np.flatnonzero(shares > 0)
    caller, callee = edges.caller[used], edges.callee[used]
    moving = np.where(is_new, 1, _part_due_to_calls(charges.cost, call_growth)) * rises * has_caller
    totals, flows = rises - moving, np.zeros(len(shares))
    for _ in range(_DEEPEST_CALL):
        if moving.sum() <= _SLIGHT * rises.sum():
            break
        flow = shares[used] * moving[callee]
        flows[used] += flow
        moving = graph.sum_by(caller, flow * passed_on[used])
        totals += graph.sum_by(caller, flow) - moving

    node = int(np.argmax(totals * ~is_library))
    total, calls = float(totals[node]), edges.out_of(node)
    if total * _NEARLY_ALL <= rises.max():
        callee = edges.callee[calls[flows[calls] > 0]]
        leader = int(np.argmax(rises))
        # One function alone grew. Its direct caller is next on the path; a remoter one is named.
        if total < rises.max() * _NEARLY_ALL or leader == node or leader in callee:
            return None
    while len(calls) and is_new[edges.callee[main := calls[np.argmax(flows[calls])]]]:
        if flows[main] < _NEARLY_ALL * total or is_library[edges.callee[main]]:
            break
        flows[main], node = 0, int(edges.callee[main])
        calls = edges.out_of(node)
        if flows[calls].max(initial=0) < _NEARLY_ALL * total or rises[node] >= rises.max():
            break
    calls = calls[np.argsort(-flows[calls], kind="stable")]
    return Origin(node, total, edges.callee[calls[flows[calls] > 0.01 * total]].tolist())


def _part_due_to_calls(amounts: np.ndarray, call_growth: np.ndarray) -> np.ndarray:
    """Of the growth of something that each call adds to.

    The added calls count at the old rate at least, and at the new one where they are most calls.
    """
    growth = amounts[1] - amounts[0]
    least = quotient(amounts[0] * call_growth, growth, 1).clip(0, 1)
    most = quotient(amounts[1] * call_growth / (1 + call_growth), growth, 1).clip(0, 1)
    return np.where(call_growth > 0, least + (most - least) * most, 0)


def origin_of_samples(graph: Graph, charges: Charges, rises: np.ndarray) -> Origin | None:
    """Samples count no calls: the innermost caller below which many functions grew, if any."""
    if graph.stacks is None:
        return None
    size = len(graph.names)
    inclusive = graph.stacks.inclusive(size, graph.stacks.cost)
    growth, whole = inclusive[1] - inclusive[0], charges.cost.sum(axis=1)
    holds_it = ~charges.is_library & (growth >= _NEARLY_ALL * (whole[1] - whole[0]))
    holds_it &= (inclusive[0] <= (1 - _LEAST_REST) * whole[0]) & (graph.ranks == graph.ranks.max())
    edges = graph.edges
    is_outer = graph.sum_by(edges.caller, holds_it[edges.callee] & (edges.growth > 0)) > 0
    innermost = np.flatnonzero(holds_it & ~is_outer)
    if not len(innermost):
        return None
    node = int(innermost[np.argmin(inclusive[1][innermost])])
    if rises.max() > _ONE_OF_MANY * growth[node]:
        return None
    calls = edges.out_of(node)
    calls = calls[np.argsort(-edges.growth[calls], kind="stable")]
    callees = edges.callee[calls[edges.growth[calls] > 0.05 * growth[node]]]
    return Origin(node, float(growth[node]), callees.tolist())


def path_to(graph: Graph, charges: Charges, node: int) -> list[int]:
    """Outermost first, along the calls that grew most. Of a library, only its entry is listed."""
    edges = graph.stacks.edges(len(graph.names), through=node) if graph.stacks else graph.edges
    path, rise = [node], max(charges.cost[1][node] - charges.cost[0][node], 0)
    while len(path) < _DEEPEST_CALL and graph.names[path[-1]] != "main":
        calls = edges.into(path[-1])
        calls = calls[edges.ran[1][calls] & ~np.isin(edges.caller[calls], path)]
        if not len(calls) or graph.called_part[1][path[-1]] < 1:
            break
        weights = edges.growth[calls] + _SLIGHT * edges.spent[1][calls]
        if weights.max() < rise / 10:  # a gain beside it hides the growth
            weights = edges.spent[1][calls]
        path.append(int(edges.caller[calls[np.argmax(weights)]]))
    path.reverse()
    is_users = ~charges.is_library[path] & (
        graph.ranks[path] >= min(graph.ranks[node], Rank.SHARED)
    )
    return [
        each
        for index, each in enumerate(path)
        if each == node
        or ((is_users[index] or (index and is_users[index - 1])) and graph.names[each] != UNNAMED)
    ]


def library_entry(graph: Graph, charges: Charges, node: int, change: float) -> int | None:
    """The library function through which most of the node's growth came."""
    own = graph.own[1][node] - graph.own[0][node]
    charged = charges.cost[1][node] - charges.cost[0][node] - own
    calls = graph.edges.out_of(node)
    calls = calls[graph.ranks[graph.edges.callee[calls]] < graph.ranks[node]]
    if not len(calls) or charged < change / 2:
        return None
    return int(graph.edges.callee[calls[np.argmax(graph.edges.growth[calls])]])
