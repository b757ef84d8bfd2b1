"""Finds the part of each profile that does most to move its total.

A fall is treated as a rise from the candidate to the baseline, so "earlier" is the cheaper side.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from profmatrix.analysis.compare.evidence import scratch_table
from profmatrix.analysis.compare.inlining import Edge, Ledger
from profmatrix.analysis.compare.judging import Figure, judge
from profmatrix.analysis.compare.profiles import Blame, Part, Profile
from profmatrix.analysis.compare.source_lines import Place, describe, line_growth
from profmatrix.analysis.queries import query
from profmatrix.stats.apart import sampling_slack
from profmatrix.store.database import Database

_SLIGHTEST_CHANGE = 0.001  # of an exact total
_DRIFT = 0.1  # by which a time from a single run may be off without any cause in the program
_SAMPLING_ALPHA = 0.01
_MORE_CALLS = 1.1

Lines = dict[str, dict[Place, float]]  # by function


@dataclass
class _Inquiry:
    profile: Profile
    ledger: Ledger
    edges: list[Edge] = field(default_factory=list)
    earlier_lines: Lines = field(default_factory=lambda: defaultdict(dict))
    later_lines: Lines = field(default_factory=lambda: defaultdict(dict))


def assign_blame(database: Database, profiles: Sequence[Profile]) -> None:
    """Set `blame` on each profile that has a part to blame."""
    inquiries = [
        _Inquiry(profile, _ledger(profile))
        for profile in profiles
        if abs(profile.change) > _SLIGHTEST_CHANGE * profile.before
    ]
    traced = [i for i in inquiries if i.profile.scope == "function" and i.profile.is_counted]
    if traced:
        _list_profiles(database, traced)
        for number, *edge in _fetch(database, "changed_edges", traced):
            traced[number].edges.append(Edge(*edge))
    for inquiry in inquiries:
        if inquiry.edges:
            inquiry.ledger.follow_edges(inquiry.edges)
        elif inquiry.profile.scope == "function":
            inquiry.ledger.match_by_size(_sample_cost(inquiry.profile))
        inquiry.profile.blame = _leader(inquiry)
    if any(inquiry.profile.blame for inquiry in traced):
        _load_lines(database, traced)
    for inquiry in inquiries:
        if blame := inquiry.profile.blame:
            _locate(inquiry, blame)
            if note := _more_calls(inquiry, blame.name):
                blame.is_called_more = True
                blame.notes.append(note)


def _ledger(profile: Profile) -> Ledger:
    scale = profile.drift_correction
    before = {part.name: part.costs[0] for part in profile.parts if part.before}
    after = {part.name: part.costs[1] * scale for part in profile.parts if part.after}
    return Ledger(before, after) if profile.change > 0 else Ledger(after, before)


def _sample_cost(profile: Profile) -> float:
    return sum(sum(part.costs) for part in profile.parts) / n if (n := profile.samples) else 0


def _leader(inquiry: _Inquiry) -> Blame | None:
    """The largest rise that chance and drift do not explain, unless it is a minor one."""
    changes = inquiry.ledger.changes
    risen = [part for part in inquiry.profile.parts if changes[part.name] > 0]
    risen.sort(key=lambda part: -changes[part.name])
    for part in risen:
        change = changes[part.name]
        if change < changes[risen[0].name] / 3:
            break
        if _is_clear(inquiry.profile, part, change):
            share = change / sum(changes[other.name] for other in risen)
            return Blame(part.name, change, share, rival=inquiry.ledger.rivals.get(part.name))
    return None


def _is_clear(profile: Profile, part: Part, change: float) -> bool:
    if profile.exact:
        return True
    drift = _DRIFT * min(part.costs)
    if profile.sampled:
        samples = sum(side.samples or 0 for side in (part.before, part.after) if side)
        chance = sampling_slack(sum(part.costs), samples, _SAMPLING_ALPHA / len(profile.parts))
        return change > max(chance, drift)
    figure = Figure(profile.scope, part.name, profile.metric, part.before, part.after)
    if (found := judge(figure, profile.pair.terms)).paired:
        return (found.ci_low or 0) > 1 or (found.ci_high or 1) < 1
    factor, slack = profile.metric.noise.single
    if change > min(part.costs) * (factor - 1) + slack:
        return True
    return profile.scope == "kernel" and _stands_out(profile, part)


def _stands_out(profile: Profile, part: Part) -> bool:
    """Whether a kernel moved apart from the others, which show how far the device drifted."""
    others = profile.before - part.costs[0], profile.after - part.costs[1]
    if min(*others, *part.costs) <= 0 or not (part.before and part.after):
        return False
    first, second = part.before.values, part.after.values
    if min(first) <= max(second) and min(second) <= max(first):
        return False
    ratio = part.costs[1] / part.costs[0]
    ratios = ratio, ratio / (others[1] / others[0])
    return min(ratios) > 1 + _DRIFT or max(ratios) < 1 / (1 + _DRIFT)


def _locate(inquiry: _Inquiry, blame: Blame) -> None:
    """Name the lines that grew. They also tell a host's growth from that of what it inlined."""
    names = [blame.name, *sorted(inquiry.ledger.partners[blame.name])]
    earlier, later = (
        _merged(lines, names) for lines in (inquiry.earlier_lines, inquiry.later_lines)
    )
    growth = line_growth(earlier, later)
    owned = {
        name: {
            place: growth[place] * cost / later[place]
            for place, cost in inquiry.later_lines[name].items()
            if place in growth
        }
        for name in names
    }
    blame.name = max(names, key=lambda name: sum(owned[name].values()))
    blame.source = describe(owned[blame.name])


def _merged(lines: Lines, names: Sequence[str]) -> dict[Place, float]:
    merged: dict[Place, float] = defaultdict(float)
    for name in names:
        for place, cost in lines[name].items():
            merged[place] += cost
    return merged


def _more_calls(inquiry: _Inquiry, name: str) -> str | None:
    part = next((part for part in inquiry.profile.parts if part.name == name), None)
    if part is None or not (part.calls_before and part.calls_after):
        return None
    before, after = part.calls_before.values[0], part.calls_after.values[0]
    rise = after - before if inquiry.profile.change > 0 else before - after
    if rise <= (_MORE_CALLS - 1) * min(before, after):
        return None
    callers = [edge for edge in inquiry.edges if edge.callee == name]
    edge = max(callers, key=lambda edge: edge.calls_after - edge.calls_before, default=None)
    origin = f", mostly through {edge.caller}" if edge else ""
    return f"the culprit's calls went from {before:,.0f} to {after:,.0f}{origin}"


def _list_profiles(database: Database, inquiries: Sequence[_Inquiry]) -> None:
    rows = []
    for number, inquiry in enumerate(inquiries):
        profile = inquiry.profile
        runs = profile.pair.baseline.run_id, profile.pair.candidate.run_id
        earlier, later = runs if profile.change > 0 else reversed(runs)
        rows.append(
            {
                "id": number,
                "earlier_run": earlier,
                "later_run": later,
                "metric": profile.metric.name,
            }
        )
    columns = dict.fromkeys(("earlier_run", "later_run", "metric"), "VARCHAR")
    scratch_table(database, "blamed_profiles", {"id": "INTEGER", **columns}, rows)


def _load_lines(database: Database, inquiries: Sequence[_Inquiry]) -> None:
    suspects = [
        {"id": number, "name": name}
        for number, inquiry in enumerate(inquiries)
        if (blame := inquiry.profile.blame)
        for name in (blame.name, *inquiry.ledger.partners[blame.name])
    ]
    scratch_table(database, "suspects", {"id": "INTEGER", "name": "VARCHAR"}, suspects)
    for number, is_later, name, file, line, cost in _fetch(database, "suspect_lines", inquiries):
        inquiry = inquiries[number]
        (inquiry.later_lines if is_later else inquiry.earlier_lines)[name][file, line] = cost


def _fetch(database: Database, name: str, inquiries: Sequence[_Inquiry]) -> list[tuple[Any, ...]]:
    pairs = (inquiry.profile.pair for inquiry in inquiries)
    runs = [side.run_id for pair in pairs for side in (pair.baseline, pair.candidate)]
    return database.execute(query(__file__, name), runs=runs).fetchall()
