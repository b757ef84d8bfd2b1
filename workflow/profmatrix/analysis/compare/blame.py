"""Finds the part of each profile that does most to move its total.

A fall is treated as a rise from the candidate to the baseline, so "earlier" is the cheaper side.
"""

from __future__ import annotations

from collections.abc import Sequence

from profmatrix.analysis.compare.leading import MORE_CALLS, leader
from profmatrix.analysis.compare.profiles import Blame, Profile
from profmatrix.store.database import Database

_SLIGHTEST_CHANGE = 0.001  # of an exact total


def assign_blame(database: Database, profiles: Sequence[Profile]) -> None:
    """Set `blame` on each profile that has a part to blame."""
    moved = [p for p in profiles if abs(p.change) > _SLIGHTEST_CHANGE * p.before]
    moved = [profile for profile in moved if profile.awaited_rank is None]
    if of_functions := [profile for profile in moved if profile.scope == "function"]:
        from profmatrix.analysis.compare.functions import blame_functions

        blame_functions(database, of_functions)
    for profile in moved:
        if profile.scope != "function":
            profile.blame = _blame_part(profile)


def _blame_part(profile: Profile) -> Blame | None:
    sign, scale = (1 if profile.change > 0 else -1), profile.drift_correction
    changes = {part.name: sign * (part.costs[1] * scale - part.costs[0]) for part in profile.parts}
    if (part := leader(profile, profile.parts, changes)) is None:
        return None
    change = changes[part.name]
    blame = Blame(part.name, change, change / sum(max(each, 0) for each in changes.values()))
    if part.calls_before and part.calls_after:
        before, after = part.calls_before.values[0], part.calls_after.values[0]
        if sign * (after - before) > (MORE_CALLS - 1) * min(before, after):
            blame.is_called_more = True
            blame.notes.append(f"the culprit's calls went from {before:,.0f} to {after:,.0f}")
    return blame
