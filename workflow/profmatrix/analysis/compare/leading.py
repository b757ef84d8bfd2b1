"""Which rise in a profile is more than chance and drift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from profmatrix.analysis.compare.judging import Figure, judge
from profmatrix.analysis.compare.profiles import Part, Profile
from profmatrix.stats.apart import sampling_slack

MORE_CALLS = 1.1
_DRIFT = 0.1  # by which a time from a single run may be off without any cause in the program
_SAMPLING_ALPHA = 0.01


def leader(profile: Profile, parts: Sequence[Part], changes: Mapping[str, float]) -> Part | None:
    """The largest rise that chance and drift do not explain, unless it is a minor one."""
    risen = sorted((p for p in parts if changes[p.name] > 0), key=lambda p: -changes[p.name])
    major = (part for part in risen if changes[part.name] >= changes[risen[0].name] / 3)
    return next((part for part in major if is_clear(profile, part, changes[part.name])), None)


def is_clear(profile: Profile, part: Part, change: float) -> bool:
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
