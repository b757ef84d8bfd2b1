"""Lines up two sides' kernels or operators, and tells whether they have enough in common."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from profmatrix.analysis.compare.evidence import SpanTotals
from profmatrix.analysis.compare.renaming import bare_name, renamed, renumbered
from profmatrix.analysis.compare.traces.facts import Totals

_NEARLY_ALL = 0.8
_MAJOR = 0.1  # of a side's time


def aligned(
    before: Totals, after: Totals, may_rename: bool
) -> tuple[Totals, Totals, dict[str, str]]:
    """Both sides under the same keys, and the baseline's name of each that it calls otherwise.

    A kernel is taken as renamed if it is each side's only one, or if it is called as often and
    either takes much of the time or keeps a word of its name.
    """
    first, second, former = dict(before), dict(after), {}
    matches = list(renumbered(before, after))
    for _, old, new in matches:
        for side, keys in ((first, old), (second, new)):
            for key in keys:
                del side[key]
    if may_rename:
        wholes = [sum(map(_time, side.values())) or 1 for side in (before, after)]
        for old_key, new_key in list(renamed(first, second)):
            old_one, new_one = before[old_key], after[new_key]
            is_major = min(_time(old_one) / wholes[0], _time(new_one) / wholes[1]) >= _MAJOR
            is_likely = is_major or _words(old_one.name) & _words(new_one.name)
            is_called_alike = median(old_one.calls) == median(new_one.calls)
            if (is_likely and is_called_alike) or len(before) == len(after) == 1:
                del first[old_key]
                matches.append((new_key, [old_key], [new_key]))
    for key, old, new in matches:
        name = after[key].name if key in after else key
        first[key] = _added_up(name, [before[each] for each in old])
        second[key] = _added_up(name, [after[each] for each in new])
        if key in after and old != new:
            former[name] = before[old[0]].name
    return first, second, former


def divided(totals: Totals, count: int) -> Totals:
    return {
        key: replace(
            own, calls=[n / count for n in own.calls], total_ns=[t / count for t in own.total_ns]
        )
        for key, own in totals.items()
    }


def are_alike(before: Totals, after: Totals, least_share: float) -> bool:
    """Whether they share this much of the longer list of names, or nearly all of the shorter.

    Times play no part, or a large regression would make a trace unlike its baseline.
    """
    shared, (fewer, more) = len(before.keys() & after.keys()), sorted(map(len, (before, after)))
    return shared >= min(least_share * more, _NEARLY_ALL * fewer)


def _time(totals: SpanTotals) -> float:
    return median(totals.total_ns)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", bare_name(name).lower())) - {"kernel"}


def _added_up(name: str, members: Sequence[SpanTotals]) -> SpanTotals:
    calls: dict[int, float] = defaultdict(float)
    times: dict[int, float] = defaultdict(float)
    for member in members:
        for number, called, total in zip(member.rounds, member.calls, member.total_ns, strict=True):
            calls[number] += called
            times[number] += total
    return SpanTotals(name, list(calls), list(calls.values()), list(times.values()))
