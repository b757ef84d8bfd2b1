"""The lines at which a culprit's cost grew, in the user's own files where there are any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from profmatrix.analysis.compare.evidence import scratch_table
from profmatrix.analysis.compare.ownership import is_others_source
from profmatrix.analysis.compare.source_lines import Place, line_growth, main_lines
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database

FileLines = dict[str, dict[int, float]]  # the cost of each line, by the file's whole path


_LEAST_USERS_PART = 0.25


@dataclass
class Spot:
    file: str
    lines: list[int]
    is_beside: bool = False  # what grew is library code that was inlined near these lines


@dataclass
class Suspects:
    # The culprit, then those that traded cost with it by inlining. Each has the library functions
    # that it pays for, into which the user's closures are inlined.
    hosts: dict[int, list[int]]
    calls: list[tuple[int, int]]  # whose cost counts for the line that makes them
    path: list[int]


class Lines:
    """Of one profile's suspects, on the cheaper and the costlier side."""

    def __init__(self) -> None:
        self._nodes: dict[int, tuple[FileLines, FileLines]] = defaultdict(lambda: ({}, {}))

    def add(self, is_later: bool, node: int, file: str, line: int, cost: float) -> None:
        self._nodes[node][is_later].setdefault(file, {})[line] = cost

    def executed(self, node: int) -> tuple[FileLines, FileLines]:
        return self._nodes[node]

    def locate(self, suspects: Suspects) -> tuple[int, Spot | None]:
        """The host whose lines grew most, with the file and the lines."""
        earlier, later = (
            {host: self._places(side, host, inner) for host, inner in suspects.hosts.items()}
            for side in (0, 1)
        )
        whole = _merged(later.values())
        growth = line_growth(_merged(earlier.values()), whole)
        grown = {
            host: {p: growth[p] * cost / whole[p] for p, cost in places.items() if p in growth}
            for host, places in later.items()
        }
        host = max(grown, key=lambda host: sum(grown[host].values()))
        # Where only inlined library code grew, the user's busiest lines are those around it.
        chosen = _users(grown[host]) or _users(later[host]) or grown[host]
        if not chosen:
            return host, None
        short, lines = main_lines(chosen)
        files = (file for node in (host, *suspects.hosts[host]) for file in self._nodes[node][1])
        users = sum(_users(grown[host]).values())
        is_beside = chosen is not grown[host] and users < _LEAST_USERS_PART * sum(
            grown[host].values()
        )
        return host, Spot(next(file for file in files if _short(file) == short), lines, is_beside)

    def _places(self, side: int, host: int, inner: Sequence[int]) -> dict[Place, float]:
        own = self._nodes[host][side]
        files = list(own.items()) + [
            (file, lines)
            for node in inner
            for file, lines in self._nodes[node][side].items()
            if file in own and not is_others_source(file)
        ]
        return _merged(
            {(_short(file), line): cost for line, cost in lines.items()} for file, lines in files
        )


def load_lines(
    database: Database, suspects: Mapping[int, Suspects], runs: Sequence[str]
) -> dict[int, Lines]:
    """By the ids of `load_graphs`."""
    if not suspects:
        return {}
    nodes, calls = [], []
    for number, each in suspects.items():
        wanted = {*each.path, *each.hosts}.union(*each.hosts.values())
        nodes += [{"id": number, "node": node} for node in wanted]
        calls += [{"id": number, "caller": a, "callee": b} for a, b in each.calls]
    scratch_table(database, "suspects", dict.fromkeys(("id", "node"), "INTEGER"), nodes)
    columns = dict.fromkeys(("id", "caller", "callee"), "INTEGER")
    scratch_table(database, "suspect_calls", columns, calls)
    found = {number: Lines() for number in suspects}
    for number, *row in database.execute(query(__file__, "suspect_lines"), runs=runs).fetchall():
        found[number].add(*row)
    return found


def _short(file: str) -> str:
    """The base name, since build folders differ; with a slash before it if it is not the user's."""
    return "/" * is_others_source(file) + file.rpartition("/")[2]


def _users(costs: Mapping[Place, float]) -> dict[Place, float]:
    return {place: cost for place, cost in costs.items() if not place[0].startswith("/")}


def _merged(many: Iterable[Mapping[Place, float]]) -> dict[Place, float]:
    merged: dict[Place, float] = defaultdict(float)
    for costs in many:
        for place, cost in costs.items():
            merged[place] += cost
    return merged
