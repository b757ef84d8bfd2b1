"""Charges the cost of library code to the nearest caller that is nearer to the user."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from profmatrix.analysis.compare.call_graph import Graph, Stacks
from profmatrix.analysis.compare.ownership import UNNAMED

_DEEPEST_LIBRARY_CALL = 100
_SETTLED = 1e-6


@dataclass
class Charges:
    cost: np.ndarray  # of each node on both sides: its own, and what it was charged
    samples: np.ndarray
    payer: np.ndarray  # the node that pays most for each: itself, unless it is library code

    @property
    def is_library(self) -> np.ndarray:
        return self.payer != np.arange(len(self.payer))


def charge(graph: Graph) -> Charges:
    """What has no such caller, as in a stack that was cut short, keeps its cost."""
    charges = _along_stacks(graph, graph.stacks) if graph.stacks else _along_calls(graph)
    charges.cost[:, graph.is_set_aside] = charges.samples[:, graph.is_set_aside] = 0
    # No two builds agree on addresses, so what is left of code without names counts as one.
    unnamed = [node for node, name in enumerate(graph.names) if name == UNNAMED]
    for amounts in (charges.cost, charges.samples) if unnamed else ():
        left = amounts[:, unnamed].sum(axis=1)
        amounts[:, unnamed] = 0
        amounts[:, unnamed[0]] = left
    return charges


def _along_calls(graph: Graph) -> Charges:
    edges, cost, samples = graph.edges, graph.own.copy(), graph.samples.copy()
    payer = np.arange(len(graph.names))
    unpaid = np.ones_like(cost)  # the part of each node's cost that is still its own
    for rank in np.unique(graph.ranks)[:0:-1]:
        # Those whom a higher rank has paid for are out of the game.
        is_payer = (graph.ranks >= rank) & (payer == np.arange(len(payer)))
        for side in (0, 1):
            weights = (edges.spent[side] + _SETTLED) * edges.ran[side] * unpaid[side][edges.caller]
            parts = graph.parts_of_callee(weights) * graph.called_part[side][edges.callee]
            paid = _along_edges(graph, parts, is_payer, cost[side], samples[side])
            unpaid[side] *= 1 - paid.clip(0, 1)
        payer = _main_payers(graph, is_payer, ~is_payer & (unpaid.min(axis=0) < 0.5))[payer]
    return Charges(cost, samples, payer)


def _along_stacks(graph: Graph, stacks: Stacks) -> Charges:
    size, frames = len(graph.names), len(stacks.nodes)
    nearness = graph.ranks[stacks.nodes] * frames + np.arange(frames)
    paying_frame = np.maximum.reduceat(nearness, stacks.starts) % frames
    payers, each = stacks.nodes[paying_frame], np.arange(len(stacks.starts))
    cost, samples = (stacks.by_side(payers, each, size, of) for of in (stacks.cost, stacks.samples))

    below = np.flatnonzero(np.arange(frames) >= paying_frame[stacks.stack])
    debts = stacks.nodes[below] * size + payers[stacks.stack[below]]
    pairs, which = np.unique(debts, return_inverse=True)
    ordered = pairs[np.argsort(np.bincount(which, stacks.cost[stacks.stack[below]]), kind="stable")]
    payer = np.arange(size)
    payer[ordered // size] = ordered % size  # the last, and so the largest, stays
    return Charges(cost, samples if samples.any() else graph.samples.copy(), payer)


def _along_edges(
    graph: Graph, parts: np.ndarray, is_payer: np.ndarray, *amounts: np.ndarray
) -> np.ndarray:
    """Move `amounts` up to the payers, by the edges' parts. Returns each node's paid part."""
    edges = graph.edges
    used = np.flatnonzero(~is_payer[edges.callee] & (parts > 0))
    caller, callee, parts = edges.caller[used], edges.callee[used], parts[used]
    paid_part = is_payer.astype(float)
    moving = [amount * ~is_payer for amount in amounts]
    arrived = [np.zeros(len(is_payer)) for _ in amounts]
    for _ in range(_DEEPEST_LIBRARY_CALL):
        before, paid_part = paid_part, is_payer + graph.sum_by(callee, parts * paid_part[caller])
        for number, amount in enumerate(moving):
            moving[number] = graph.sum_by(caller, parts * amount[callee])
            arrived[number] += moving[number] * is_payer
        if np.abs(paid_part - before).max() < _SETTLED:
            break
    for amount, gained in zip(amounts, arrived, strict=True):
        amount += gained - amount * paid_part * ~is_payer
    return paid_part


def _main_payers(graph: Graph, is_payer: np.ndarray, is_paid: np.ndarray) -> np.ndarray:
    edges = graph.edges
    payer = np.arange(len(is_payer))
    parts = graph.parts_of_callee(edges.spent.sum(axis=0) + _SETTLED)
    # Outwards from the payers, so that recursion within a library leads nowhere.
    paid_part, is_open = is_payer.astype(float), is_paid.copy()
    for _ in range(_DEEPEST_LIBRARY_CALL):
        weights = parts * paid_part[edges.caller] * is_open[edges.callee]
        reached = np.flatnonzero(weights > 0)
        if not len(reached):
            break
        reached = reached[np.argsort(weights[reached], kind="stable")]
        payer[edges.callee[reached]] = payer[edges.caller[reached]]
        is_open[edges.callee[reached]] = False
        paid_part[edges.callee[reached]] = 1
    return payer
