"""The report's call trees. In a deep one, frames that only pass their cost on are folded."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import attrgetter

from profmatrix.analysis import compare
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row

_MOST_FRAMES = 1500
_DEEPEST_UNFOLDED = 60
# Of a chain that is folded, so many frames stay at its outer and at its inner end.
_OUTER, _INNER, _SHORTEST_FOLD = 3, 4, 5
_LOST_ON_THE_WAY = 0.05  # of the cost or the change, from one frame of a chain to the next
_FOLD = "…"


@dataclass(eq=False)
class _Frame:
    name: str
    depth: int = -1
    baseline: float = 0
    candidate: float = 0
    weight: float = 0
    folded: int = 0
    callees: dict[str, _Frame] = field(default_factory=dict)


def flame_graphs(database: Database, pairs: list[Row], runs: list[Row], most: int) -> list[Row]:
    metrics = {run["run_id"]: run["primary_metric"] for run in runs if run["has_stacks"]}
    wanted: list[tuple[str | None, str]] = [
        (pair["baseline"], pair["candidate"])
        for pair in pairs
        if pair["baseline"] in metrics and pair["candidate"] in metrics
    ]
    # A run in a pair is drawn alone from that pair's tree.
    paired = {run for pair in wanted for run in pair}
    alone = [(None, run) for run in metrics if run not in paired]
    flames = []
    database.connection.execute(query(compare.__file__, "symbol"))
    for baseline, run in list(dict.fromkeys([*wanted, *alone]))[:most]:
        values = {"run": run, "baseline": baseline, "metric": metrics[run], "count": _MOST_FRAMES}
        if nodes := database.rows(query(__file__, "flame"), values, runs=[run, baseline or run]):
            sides = {"baseline": baseline, "candidate": run}
            flames.append({**sides, "metric": nodes[0]["metric"], "nodes": _tree(nodes)})
    return flames


def _tree(nodes: list[Row]) -> list[tuple[int, str, float, float]]:
    """Depth, name and both costs of each frame, its callees after it."""
    hidden = _to_fold(nodes) if nodes[-1]["depth"] > _DEEPEST_UNFOLDED else set()
    top = _Frame("")
    places: dict[int, _Frame] = {}
    for node in nodes:
        frame = places.get(node["caller"], top)
        is_hidden = node["node"] in hidden
        if not (is_hidden and node["caller"] in hidden):
            name = _FOLD if is_hidden else node["name"]
            frame = frame.callees.setdefault(name, _Frame(name, frame.depth + 1))
            frame.baseline += node["baseline"]
            frame.candidate += node["candidate"]
            frame.weight += node["weight"]
        frame.folded += is_hidden
        places[node["node"]] = frame

    by_weight = sorted(dict.fromkeys(places.values()), key=lambda each: (-each.weight, each.depth))
    kept, waiting, rows = set(by_weight[:_MOST_FRAMES]), [*top.callees.values()], []
    while waiting:
        if (frame := waiting.pop()) in kept:
            name = f"{_FOLD} {frame.folded:,} frames" if frame.folded else frame.name
            rows.append((frame.depth, name, frame.baseline, frame.candidate))
            waiting += sorted(frame.callees.values(), key=attrgetter("name"), reverse=True)
    return rows


def _to_fold(nodes: list[Row]) -> set[int]:
    """The middle of each long chain, along which neither the cost nor its change branches off."""
    by_key = {node["node"]: node for node in nodes}
    chains: dict[int, list[int]] = {}  # by their innermost node so far
    for node in nodes:
        goes_on = node["caller"] in chains and _passes_on(by_key[node["caller"]], node, nodes[0])
        chains[node["node"]] = chains.pop(node["caller"]) if goes_on else []
        chains[node["node"]].append(node["node"])
    middles = (chain[_OUTER:-_INNER] for chain in chains.values())
    return {key for middle in middles if len(middle) >= _SHORTEST_FOLD for key in middle}


def _passes_on(caller: Row, callee: Row, root: Row) -> bool:
    outer, inner, whole = (node["candidate"] - node["baseline"] for node in (caller, callee, root))
    keeps_change = abs(outer - inner) <= _LOST_ON_THE_WAY * max(abs(outer), abs(whole))
    least = 1 - _LOST_ON_THE_WAY
    return keeps_change and all(callee[s] >= least * caller[s] for s in ("baseline", "candidate"))
