"""Chooses, among a cell's profiles, the one that explains a changed figure."""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.analysis.compare.profiles import Profile
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED
from profmatrix.store.metrics import Role

# A count explains a change in time if it moved this much as far: instructions differ in cost.
_LEAST_COUNT_PART = 0.1
_LEAST_AMOUNT_PART = 0.25  # the same for time against time, and bytes against bytes
_MOST_DRIFT = 1.5
_ENOUGH_SAMPLES = 2000  # to tell a tenth more in a function that takes most of the time


def correct_drift(timer: Pair, profiles: Sequence[Profile]) -> None:
    """Scale sampled profiles, which are single runs, to the CPU time that the rounds measured."""
    sampled = [p for p in profiles if p.sampled and p.before and p.after]
    cpu = timer.typical_sum("user", "system") if sampled and timer.is_interleaved else None
    if cpu is None or not all(cpu):
        return
    for profile in sampled:
        correction = (cpu[1] / cpu[0]) / (profile.after / profile.before)
        if 1 / _MOST_DRIFT < correction < _MOST_DRIFT:
            profile.drift_correction = correction


def name_culprit(
    row: Comparison, pair: Pair, figures: Sequence[Comparison], profiles: Sequence[Profile]
) -> None:
    """`row` is one of the cell's `figures`, and belongs to `pair`."""
    metric = pair.metrics.find(row.name).split_as or row.name
    own = [p for p in profiles if p.pair is pair and p.metric.name == metric]
    is_changed = row.verdict in (REGRESSED, IMPROVED)
    if own and (is_changed or _leans(row)):
        _name(
            row, [profile for profile in own if profile.blame and profile.change * row.change > 0]
        )
    elif is_changed and row.gates and row.role != "errors":
        suspects = _suspects(row, pair, profiles)
        is_named = _name(row, [p for p in suspects if _accounts_for(p, row)])
        if not is_named and row.role == "wall" and row.verdict == REGRESSED:
            row.add_note("culprit", _unexplained(row, pair, figures, profiles))


def _leans(row: Comparison) -> bool:
    """Whether a row without a verdict looks changed; a part of it may still be clearly so."""
    return row.verdict == INCONCLUSIVE and abs((row.ratio or 1) - 1) > (row.threshold or 0)


def _suspects(row: Comparison, pair: Pair, profiles: Sequence[Profile]) -> list[Profile]:
    """Best evidence first. Where the time went rules some profiles out."""
    if row.unit == "bytes":
        return [profile for profile in profiles if profile.metric.unit == "bytes"]
    device = [p for p in profiles if p.scope in ("kernel", "copy")]
    code = [p for p in profiles if p.scope == "function" and p.metric.unit != "bytes"]
    code.sort(key=lambda profile: not profile.is_counted)
    library = [p for p in profiles if p.scope == "libcall"]
    system = [p for p in profiles if p.scope == "syscall"]
    if row.role != "wall":
        return device + code
    if _is_waiting(row, pair):
        return device + system + library
    user = _part_of_change(row, pair, "user")
    if user is not None and user < 0.5:
        return device + system + code + library
    if user is not None:
        # A parent's wait4 grows with its child's work, so it takes more calls and some system time.
        has_part = (_part_of_change(row, pair, "system") or 0) >= _LEAST_COUNT_PART
        system = [p for p in system if has_part and p.blame and p.blame.is_called_more]
    return device + code + library + system


def _accounts_for(profile: Profile, row: Comparison) -> bool:
    if profile.blame is None or (profile.change > 0) != (row.verdict == REGRESSED):
        return False
    if profile.metric.unit == row.unit and row.role != "reported":
        amount = abs(row.change)
        return min(abs(profile.change), profile.blame.change * 2) >= _LEAST_AMOUNT_PART * amount
    if profile.before <= 0 or profile.after <= 0 or not row.ratio or row.ratio < 0:
        return True
    moved = abs(math.log1p(profile.change / profile.before))
    return moved >= _LEAST_COUNT_PART * abs(math.log(row.ratio))


def _name(row: Comparison, profiles: Sequence[Profile]) -> bool:
    if not profiles or (blame := profiles[0].blame) is None:
        return False
    if blame.name.startswith("[") and profiles[0].scope == "function":
        row.add_note(
            "culprit", f"the change is in code without a name, {blame.name}: is the build stripped?"
        )
        return True
    if blame.rival:
        suspects = " or ".join(sorted((blame.name, blame.rival)))
        row.add_note(
            "culprit", f"the culprit is {suspects}, but inlining hides which: add `callgrind`"
        )
        return True
    row.culprit, row.culprit_share, row.culprit_source = blame.name, blame.share, blame.source
    for note in blame.notes:
        row.add_note("culprit", note)
    return True


def _unexplained(
    row: Comparison, pair: Pair, figures: Sequence[Comparison], profiles: Sequence[Profile]
) -> str:
    if not profiles:
        return "no culprit, since the cell has no profile of functions, kernels or calls"
    counts = [f.ratio for f in figures if f.role == "work" and f.ratio]
    causes = []
    if counts and abs(counts[0] - 1) <= pair.threshold:
        causes.append("the same instructions took more time")
    elif counts:
        causes.append(f"instructions changed by {counts[0] - 1:+.1%}")
    if _is_waiting(row, pair):
        causes.append("the added time was not spent on a CPU")
    elif not causes and any(p.sampled and p.samples < _ENOUGH_SAMPLES for p in profiles):
        causes.append("there are too few samples (run longer, or add `callgrind`)")
    return "no profile explains the slowdown" + (": " + ", and ".join(causes) if causes else "")


def _is_waiting(row: Comparison, pair: Pair) -> bool:
    part = _part_of_change(row, pair, "user", "system")
    return part is not None and part < _LEAST_AMOUNT_PART


def _part_of_change(row: Comparison, pair: Pair, *roles: Role) -> float | None:
    """How much of the row's change is a change in the sum of the figures with these roles."""
    sums = pair.typical_sum(*roles)
    return (sums[1] - sums[0]) / row.change if sums and row.change else None
