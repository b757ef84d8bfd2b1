"""Both sides of a profile as one graph. In arrays with two rows, the cheaper side is first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from profmatrix.analysis.compare.evidence import scratch_table
from profmatrix.analysis.compare.ownership import Owners, Rank
from profmatrix.analysis.compare.profiles import Profile
from profmatrix.analysis.queries import query
from profmatrix.analysis.ranks.spread import define_waiting
from profmatrix.store.database import Database
from profmatrix.store.read_files import read_files

_MANY_CALLERS = 3
_ALLOCATING = re.compile(r"[\w:]*(alloc|free)[_\d]*($|\()", re.IGNORECASE)

Table = dict[str, np.ndarray]


@dataclass
class Edges:
    """Sorted by callee."""

    caller: np.ndarray
    callee: np.ndarray
    ran: np.ndarray
    calls: np.ndarray  # all zero in a sampled profile
    spent: np.ndarray

    @cached_property
    def growth(self) -> np.ndarray:
        return self.spent[1] - self.spent[0]

    def into(self, node: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.callee, [node, node + 1]))

    def out_of(self, node: int) -> np.ndarray:
        return np.flatnonzero(self.caller == node)


@dataclass
class Stacks:
    nodes: np.ndarray  # all frames, stack after stack, outermost first
    stack: np.ndarray  # of each frame
    starts: np.ndarray
    is_later: np.ndarray  # of each stack, like the rest
    cost: np.ndarray
    samples: np.ndarray

    def by_side(
        self, keys: np.ndarray, stacks: np.ndarray, size: int, of: np.ndarray
    ) -> np.ndarray:
        """For each key, the sum of `of` over the stacks that go with it."""
        later, values = self.is_later[stacks], of[stacks]
        return np.stack([np.bincount(keys, values * (later == side), size) for side in (0, 1)])

    def edges(self, size: int, through: int | None = None) -> Edges:
        """A call counts once a stack. With `through`, only stacks that hold that node count."""
        outer, inner = self.nodes[:-1], self.nodes[1:]
        is_call = (self.stack[:-1] == self.stack[1:]) & (outer != inner)
        if through is not None:
            is_call &= np.isin(self.stack[1:], self.stack[self.nodes == through])
        pairs, edge = np.unique((inner * size + outer)[is_call], return_inverse=True)
        count = max(len(pairs), 1)
        stacks, edge = np.divmod(np.unique(self.stack[1:][is_call] * count + edge), count)
        spent = self.by_side(edge, stacks, len(pairs), self.cost)
        return Edges(pairs % size, pairs // size, spent > 0, np.zeros_like(spent), spent)

    def inclusive(self, size: int, of: np.ndarray) -> np.ndarray:
        stacks, nodes = np.divmod(np.unique(self.stack * size + self.nodes), size)
        return self.by_side(nodes, stacks, size, of)


@dataclass
class Graph:
    names: list[str]
    modules: list[str]  # on the costlier side, if it ran there; empty where unknown
    ranks: np.ndarray
    ran: np.ndarray
    own: np.ndarray
    inclusive: np.ndarray  # zero where the profile does not say
    samples: np.ndarray
    edges: Edges
    stacks: Stacks | None
    is_set_aside: np.ndarray  # waiting for other ranks, which nobody pays for

    @cached_property
    def calls(self) -> np.ndarray:
        """Without recursive ones."""
        return np.stack([self.sum_by(self.edges.callee, calls) for calls in self.edges.calls])

    @cached_property
    def called_part(self) -> np.ndarray:
        """Of each node's cost. Python's `exec` runs the whole program, and imports call it too."""
        spent = np.stack([self.sum_by(self.edges.callee, each) for each in self.edges.spent])
        part = quotient(spent, self.inclusive, 1)
        return np.where((part < 0.5) & (spent > 0), part, 1)

    def sum_by(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, values, len(self.names)).astype(float, copy=False)

    def parts_of_callee(self, weights: np.ndarray) -> np.ndarray:
        """Each edge's part of the weight of all edges into its callee."""
        return quotient(weights, self.sum_by(self.edges.callee, weights)[self.edges.callee])


def quotient(above: np.ndarray, below: np.ndarray, otherwise: float = 0) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), float(otherwise)), where=below > 0)


def load_graphs(database: Database, profiles: Sequence[Profile]) -> Iterator[Graph]:
    """Leaves the temporary tables blamed_runs and graph_spellings, whose `id` is the position."""
    sides = [
        {"id": number, "is_later": bool(side), "run_id": run_id, "metric": profile.metric.name}
        | {"only_rank": profile.rank, "is_work_alone": profile.is_work_alone}
        for number, profile in enumerate(profiles)
        for side, run_id in enumerate(profile.runs)
    ]
    columns = {"id": "INTEGER", "is_later": "BOOLEAN", "run_id": "VARCHAR", "metric": "VARCHAR"}
    columns |= {"only_rank": "INTEGER", "is_work_alone": "BOOLEAN"}
    define_waiting(database)
    scratch_table(database, "blamed_runs", columns, sides)
    runs = [run_id for profile in profiles for run_id in profile.runs]
    nodes, edges, frames = (
        _split(database.execute(query(__file__, name), runs=runs).fetchnumpy(), len(profiles))
        for name in ("graph_nodes", "graph_edges", "graph_stacks")
    )
    reads = cache(lambda run_id: read_files(database.folder, run_id))
    for profile, *tables in zip(profiles, nodes, edges, frames, strict=True):
        modules = [tables[0][f"module_{side}"].tolist() for side in ("earlier", "later")]
        owners = Owners(tuple(map(set, modules)), tuple(map(reads, profile.runs)))
        yield _graph(profile, owners, modules, *tables)


def _split(table: Table, count: int) -> list[Table]:
    bounds = np.searchsorted(table["id"], np.arange(count + 1))
    return [
        {name: np.asarray(column[bounds[n] : bounds[n + 1]]) for name, column in table.items()}
        for n in range(count)
    ]


def _graph(
    profile: Profile,
    owners: Owners,
    modules: list[list[str]],
    nodes: Table,
    calls: Table,
    frames: Table,
) -> Graph:
    def both(table: Table, name: str) -> np.ndarray:
        return np.stack([table[f"{name}_earlier"], table[f"{name}_later"]])

    scales = np.array([[1], [profile.drift_correction]])[:: 1 if profile.change > 0 else -1]
    names = nodes["name"].tolist()
    spent = both(calls, "spent") * scales
    edges = Edges(calls["caller"], calls["callee"], both(calls, "ran"), both(calls, "calls"), spent)
    stacks = None
    if not edges.calls.any() and len(np.unique(frames["is_later"])) == 2:
        _, starts, stack = np.unique(frames["stack"], return_index=True, return_inverse=True)
        is_later = frames["is_later"][starts]
        cost = frames["cost"][starts] * scales[is_later.astype(int), 0]
        nodes_of_frames = frames["node"].astype(np.int64)
        stacks = Stacks(nodes_of_frames, stack, starts, is_later, cost, frames["samples"][starts])
        edges = stacks.edges(len(names))
    graph = Graph(
        names,
        [later or earlier for earlier, later in zip(*modules, strict=True)],
        np.fromiter(map(owners.rank, names, *modules), np.int64, len(names)),
        both(nodes, "ran"),
        both(nodes, "own") * scales,
        both(nodes, "inclusive") * scales,
        both(nodes, "samples"),
        edges,
        stacks,
        nodes["is_set_aside"].astype(bool),
    )
    graph.ranks[_allocator_wrappers(graph)] = Rank.INSTALLED
    if graph.is_set_aside.any():
        _set_aside(graph)
    return graph


def _set_aside(graph: Graph) -> None:
    """Ranked with the user's code, they and not their callers pay for the libraries below."""
    nearest = graph.ranks[~graph.is_set_aside].max(initial=0)
    graph.ranks[graph.is_set_aside] = nearest
    if stacks := graph.stacks:
        frames = np.where(graph.ranks[stacks.nodes] == nearest, np.arange(len(stacks.nodes)), -1)
        payers = np.maximum.reduceat(frames, stacks.starts)
        waits = (payers >= 0) & graph.is_set_aside[stacks.nodes[payers]]
        stacks.cost, stacks.samples = stacks.cost * ~waits, stacks.samples * ~waits
        graph.edges = stacks.edges(len(graph.names))


def _allocator_wrappers(graph: Graph) -> list[int]:
    """Such as `xmalloc`: thin, unchanged and called from all over, they count as allocator."""
    edges = graph.edges
    is_thin = graph.own.sum(axis=0) < graph.sum_by(edges.caller, edges.spent.sum(axis=0))
    per_call = quotient(graph.own, graph.calls)
    is_unchanged = graph.ran.all(axis=0) & (per_call.max(axis=0) <= 1.5 * per_call.min(axis=0))
    has_many_callers = np.bincount(edges.callee, minlength=len(graph.names)) >= _MANY_CALLERS
    fitting = is_thin & is_unchanged & has_many_callers & (graph.ranks > Rank.INSTALLED)
    return [n for n in np.flatnonzero(fitting).tolist() if _ALLOCATING.match(graph.names[n])]
