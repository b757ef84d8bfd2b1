"""Takes out of each function's change the cost that only moved, as inlining makes it do."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_DEEPEST_INLINING = 20
_KEPT_BY_INLINING = 0.75  # of a function's cost, at least; the calls themselves are saved
_WORST_FIT = 0.4  # of a rival, as the logarithm of a ratio of sizes
_LEAST_DOUBT = 0.1  # by how much better a host's size must fit than another's


@dataclass(frozen=True, slots=True)
class Edge:
    """A call that only one side makes. A part is the caller's share of the callee's cost."""

    caller: str
    callee: str
    part_before: float | None
    part_after: float | None


class Ledger:
    """Each function's change in cost, as moves between functions are found and undone."""

    def __init__(self, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        self.before, self.after = before, after
        self.changes: dict[str, float] = defaultdict(float)
        for name in {**before, **after}:
            self.changes[name] = after.get(name, 0) - before.get(name, 0)
        self.partners: dict[str, set[str]] = defaultdict(set)  # whom each traded cost with
        # A host that was passed over, and the one chosen by a hair.
        self.rivals: dict[str, str] = {}

    def follow_edges(self, edges: Sequence[Edge]) -> None:
        """A call that is gone was inlined into its caller, and a new one was taken out of it."""
        gone: dict[str, dict[str, float]] = defaultdict(dict)
        new: dict[str, dict[str, float]] = defaultdict(dict)
        for edge in edges:
            if edge.part_after is None:
                gone[edge.callee][edge.caller] = edge.part_before or 0
            elif edge.part_before is None:
                new[edge.callee][edge.caller] = edge.part_after
        for callee in gone:
            for host, part in _hosts(callee, gone, self.after).items():
                self._move(callee, host, min(-self.changes[callee], self._own(callee)[0] * part))
        for callee in new:
            for host, part in _hosts(callee, new, self.before).items():
                amount = min(self.changes[callee], self._own(callee)[1] * part)
                self._move(host, callee, min(amount, -self.changes[host]))

    def match_by_size(self, sample_cost: float = 0) -> None:
        """Without a call graph: pair what vanished or appeared with the likeliest other change."""
        by_size = sorted(self.changes, key=lambda name: -abs(self.changes[name]))
        for name in by_size:
            if name not in self.after and (host := self._nearest(name, by_size, sample_cost)):
                self._move(name, host, min(-self.changes[name], self.changes[host]))
        for name in by_size:
            if name not in self.before and (host := self._nearest(name, by_size, sample_cost)):
                self._move(host, name, min(self.changes[name], -self.changes[host]))

    def _nearest(self, name: str, names: Sequence[str], sample_cost: float) -> str | None:
        change = self.changes[name]
        sizes = {
            other: -self.changes[other] / change
            for other in names
            if self.changes[other] * change < 0
        }
        misfits = {o: abs(math.log(size)) for o, size in sizes.items() if size >= _KEPT_BY_INLINING}
        if not misfits:
            return max(sizes, key=sizes.__getitem__, default=None)
        # Helpers tend to be inlined into one host together.
        host = min(misfits, key=lambda other: (not self.partners[other], misfits[other]))
        doubt = max(_LEAST_DOUBT, 2 * math.sqrt(2 * sample_cost / abs(change)))
        for other, misfit in misfits.items():
            if (
                other != host
                and not self.partners[host]
                and misfit < min(misfits[host] + doubt, _WORST_FIT)
            ):
                self.rivals[other] = host
        return host

    def _own(self, name: str) -> tuple[float, float]:
        return self.before.get(name, 0), self.after.get(name, 0)

    def _move(self, giver: str, taker: str, amount: float) -> None:
        if amount > 0:
            self.changes[giver] += amount
            self.changes[taker] -= amount
            self.partners[giver].add(taker)
            self.partners[taker].add(giver)


def _hosts(
    callee: str, callers: Mapping[str, Mapping[str, float]], surviving: Mapping[str, float]
) -> dict[str, float]:
    """The nearest callers that exist on the other side too, and each one's part of the callee."""
    hosts: dict[str, float] = defaultdict(float)
    level = {callee: 1.0}
    for _ in range(_DEEPEST_INLINING):
        above: dict[str, float] = defaultdict(float)
        for name, weight in level.items():
            for caller, part in callers[name].items():
                is_inlined_too = caller in callers and caller not in surviving
                (above if is_inlined_too else hosts)[caller] += weight * part
        if not (level := above):
            break
    return hosts
