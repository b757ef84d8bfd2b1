"""Blames a function: library cost goes to its caller, and so does growth that more calls made."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from profmatrix.analysis.compare import callers
from profmatrix.analysis.compare.call_graph import Graph, load_graphs
from profmatrix.analysis.compare.charging import charge
from profmatrix.analysis.compare.excerpts import Frame, Sources
from profmatrix.analysis.compare.inlining import Edge, Ledger
from profmatrix.analysis.compare.judging import Series
from profmatrix.analysis.compare.leading import MORE_CALLS, is_clear, leader
from profmatrix.analysis.compare.locating import Lines, Suspects, load_lines
from profmatrix.analysis.compare.ownership import UNNAMED, Rank, brief, is_interpreter
from profmatrix.analysis.compare.profiles import Blame, Part, Profile
from profmatrix.analysis.compare.source_lines import describe
from profmatrix.store.database import Database

_SLIGHT_CHANGE, _SLIGHT_SIZE = 1e-4, 1e-3  # of the profile
_MOST_LIBRARY_FUNCTIONS = 30
_MOST_NAMED_CALLEES = 3
_NEAREST_FRAMES = 12  # of the path are looked for in the diff


def blame_functions(database: Database, profiles: Sequence[Profile]) -> None:
    inquiries = list(map(_Inquiry, profiles, load_graphs(database, profiles)))
    suspects = {n: found for n, each in enumerate(inquiries) if (found := each.suspects())}
    runs = [run_id for number in suspects for run_id in profiles[number].runs]
    sources = Sources(database)
    for number, lines in load_lines(database, suspects, runs).items():
        profiles[number].blame = inquiries[number].blame(suspects[number], lines, sources)


class _Inquiry:
    def __init__(self, profile: Profile, graph: Graph) -> None:
        self._profile, self._graph = profile, graph
        self._charges = charge(graph)
        cost = self._charges.cost
        size, whole = cost.max(axis=0), cost.max(axis=0).sum()
        matters = np.abs(cost[1] - cost[0]) > _SLIGHT_CHANGE * whole
        self._nodes = {
            graph.names[n]: int(n) for n in np.flatnonzero(matters | (size > _SLIGHT_SIZE * whole))
        }
        self._ledger = self._without_inlining()
        self._rises = np.zeros(len(graph.names))
        for name, node in self._nodes.items():
            self._rises[node] = max(self._ledger.changes[name], 0)
        self._origin = self._find_origin()

    def _without_inlining(self) -> Ledger:
        graph, cost = self._graph, self._charges.cost
        ran = graph.ran | (cost > 0)
        earlier, later = (
            {name: cost[side][node] for name, node in self._nodes.items() if ran[side][node]}
            for side in (0, 1)
        )
        ledger = Ledger(earlier, later)
        if graph.edges.calls.any():
            ledger.follow_edges(self._lone_calls())
        else:
            samples = graph.samples.sum()
            ledger.match_by_size(graph.own.sum() / samples if samples else 0)
        return ledger

    def _lone_calls(self) -> list[Edge]:
        graph, edges, payer = self._graph, self._graph.edges, self._charges.payer
        parts = [graph.parts_of_callee((edges.spent[s] + 1) * edges.ran[s]) for s in (0, 1)]
        is_lone = (edges.ran[0] != edges.ran[1]) & ~self._charges.is_library[edges.callee]
        is_lone &= np.array([name != UNNAMED for name in graph.names])[edges.callee]
        return [
            Edge(
                graph.names[payer[edges.caller[edge]]],
                graph.names[edges.callee[edge]],
                *(float(parts[side][edge]) if edges.ran[side][edge] else None for side in (0, 1)),
            )
            for edge in np.flatnonzero(is_lone & (payer[edges.caller] != edges.callee))
        ]

    def _find_origin(self) -> callers.Origin | None:
        graph, charges = self._graph, self._charges
        if not self._rises.any():
            return None
        search = callers.origin_of_calls if graph.edges.calls.any() else callers.origin_of_samples
        if (origin := search(graph, charges, self._rises)) and self._is_clear_in_all(origin):
            return origin
        parts = [self._part(node, charges.cost, charges.samples) for node in self._nodes.values()]
        part = leader(self._profile, parts, self._ledger.changes)
        if part is None:
            return None
        return callers.Origin(self._nodes[part.name], self._ledger.changes[part.name], [])

    def _is_clear_in_all(self, origin: callers.Origin) -> bool:
        """Whether the growth stands out from the cost of the function and all below it."""
        graph, size = self._graph, len(self._graph.names)
        if stacks := graph.stacks:
            cost, samples = (stacks.inclusive(size, of) for of in (stacks.cost, stacks.samples))
        else:
            spent = [graph.sum_by(graph.edges.caller, each) for each in graph.edges.spent]
            cost, samples = graph.own + np.stack(spent), graph.samples
        return is_clear(self._profile, self._part(origin.node, cost, samples), origin.change)

    def _part(self, node: int, cost: np.ndarray, samples: np.ndarray) -> Part:
        profile = self._profile
        earlier, later = (
            Series(
                profile.metric.unit,
                [float(cost[side][node])],
                exact=profile.exact,
                samples=round(samples[side][node]) if profile.sampled else None,
            )
            for side in (0, 1)
        )
        return Part(self._graph.names[node], earlier, later)

    def suspects(self) -> Suspects | None:
        if self._origin is None:
            return None
        graph, charges, node = self._graph, self._charges, self._origin.node
        partners = sorted(self._ledger.partners[graph.names[node]] & self._nodes.keys())
        hosts = [node] + [self._nodes[name] for name in partners if not self._origin.callees]
        inner, calls = {}, []
        for host in hosts:
            charged = np.flatnonzero(charges.is_library & (charges.payer == host))
            costliest = charged[np.argsort(-graph.own.max(axis=0)[charged], kind="stable")]
            inner[host] = costliest[:_MOST_LIBRARY_FUNCTIONS].tolist()
            callees = graph.edges.callee[graph.edges.out_of(host)]
            calls += [(host, int(callee)) for callee in callees[charges.is_library[callees]]]
        calls += [(node, callee) for callee in self._origin.callees]
        return Suspects(inner, calls, callers.path_to(graph, charges, node)[-_NEAREST_FRAMES:])

    def blame(self, suspects: Suspects, lines: Lines, sources: Sources) -> Blame:
        assert self._origin
        graph, change = self._graph, self._origin.change
        rival = self._ledger.rivals.get(graph.names[self._origin.node])
        node, spot = lines.locate(suspects)
        path = callers.path_to(graph, self._charges, node)
        blame = Blame(graph.names[node], change, min(change / self._rises.sum(), 1), rival=rival)
        blame.path = [graph.names[each] for each in path] if len(graph.edges.caller) else None
        self._explain(blame, node)
        frames = [
            Frame(graph.names[each], graph.modules[each], lines.executed(each))
            for each in path[: -_NEAREST_FRAMES - 1 : -1]
            if each == node or not self._charges.is_library[each]
        ]
        if spot and spot.is_beside:
            spot.lines = sources.changed_lines(self._profile, spot.file, frames[0]) or spot.lines
            blame.notes.append("the lines are near the cost, which is in inlined library code")
        blame.source = describe(spot.file, spot.lines) if spot else None
        blame.listing, blame.diff = sources.excerpts(self._profile, spot, frames)
        return blame

    def _explain(self, blame: Blame, node: int) -> None:
        assert self._origin
        graph, module = self._graph, self._graph.modules[node]
        entry = callers.library_entry(graph, self._charges, node, blame.change)
        if entry is not None:
            blame.notes.append(f"the culprit's cost changed through {self._label(entry)}")
            if self._may_skip_callers(entry):
                blame.notes.append(
                    "frame pointers skip the direct caller of a library that has none, so it may "
                    "be a function that the culprit calls: `call_graph: dwarf` tells"
                )
        elif callees := self._origin.callees:
            blame.is_called_more = bool(graph.edges.calls.any())
            blame.notes.append(self._more_below(node, callees))
        elif graph.calls[1][node] > MORE_CALLS * graph.calls[0][node] > 0:
            edges = graph.edges.into(node)
            more = graph.edges.calls[1][edges] - graph.edges.calls[0][edges]
            caller = self._charges.payer[graph.edges.caller[edges[np.argmax(more)]]]
            blame.is_called_more = True
            blame.notes.append(
                f"the culprit's calls went {self._from_to(graph.calls[:, node])}, "
                f"mostly through {brief(graph.names[caller])}"
            )
        if graph.ranks[node] <= Rank.INSTALLED and not blame.name.startswith("["):
            interpreters = filter(is_interpreter, [module, *set(graph.modules)])
            if interpreter := next(interpreters, None):
                blame.interpreter = interpreter.rpartition("/")[2]
            else:
                blame.lacks_caller = bool(graph.ranks.max() > graph.ranks[node])

    def _more_below(self, node: int, callees: list[int]) -> str:
        graph, edges = self._graph, self._graph.edges
        named = [brief(graph.names[callee]) for callee in callees[:_MOST_NAMED_CALLEES]]
        if not edges.calls.any():
            return f"the change is spread over what the culprit calls: {', '.join(named)}"
        for place, callee in enumerate(callees[:_MOST_NAMED_CALLEES]):
            (edge,) = (edge for edge in edges.into(callee) if edges.caller[edge] == node)
            named[place] += f" {self._from_to(edges.calls[:, edge])}"
        return f"the calls that the culprit makes changed: {', '.join(named)}"

    def _from_to(self, calls: np.ndarray) -> str:
        before, after = calls if self._profile.change > 0 else calls[::-1]
        return f"from {before:,.0f} to {after:,.0f}"

    def _label(self, node: int) -> str:
        name, module = brief(self._graph.names[node]), self._graph.modules[node].rpartition("/")[2]
        if name == UNNAMED:
            return f"code without a name in {module or 'a library'}"
        return f"{name} in {module}" if ".so" in module else name

    def _may_skip_callers(self, entry: int) -> bool:
        """Unwinding by frame pointers ends at the C library's start, and never sees `_start`."""
        graph = self._graph
        is_native = ".so" in graph.modules[entry] and any(
            name.startswith("__libc_start_") for name in graph.names
        )
        return graph.stacks is not None and is_native and "_start" not in graph.names
