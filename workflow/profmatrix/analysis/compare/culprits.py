"""Chooses, among a cell's profiles, the one that explains a changed figure."""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.analysis.compare import metrics
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.analysis.compare.judging import add_note
from profmatrix.analysis.compare.profiles import Profile
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED
from profmatrix.store.database import Row

# A count explains a change in time if it moved this much as far: instructions differ in cost.
_LEAST_COUNT_PART = 0.1
_LEAST_AMOUNT_PART = 0.25  # the same for time against time, and bytes against bytes
_MOST_DRIFT = 1.5
_ENOUGH_SAMPLES = 2000  # to tell a tenth more in a function that takes most of the time
_USER_TIME = ("user_ns",)
_SYSTEM_TIME = ("system_ns",)


def correct_drift(timer: Pair, profiles: Sequence[Profile]) -> None:
    """Scale sampled profiles, which are single runs, to the CPU time that the rounds measured."""
    sampled = [p for p in profiles if p.sampled and p.before and p.after]
    cpu = timer.typical_sum(metrics.CPU_TIME) if sampled and timer.is_interleaved else None
    if cpu is None or not all(cpu):
        return
    for profile in sampled:
        correction = (cpu[1] / cpu[0]) / (profile.after / profile.before)
        if 1 / _MOST_DRIFT < correction < _MOST_DRIFT:
            profile.drift_correction = correction


def name_culprit(row: Row, pair: Pair, figures: Sequence[Row], profiles: Sequence[Profile]) -> None:
    """`row` is one of the cell's `figures`, and belongs to `pair`."""
    metric = row["metric"].removeprefix("peak_")
    own = [p for p in profiles if p.pair is pair and p.metric == metric]
    is_changed = row["verdict"] in (REGRESSED, IMPROVED)
    if own and (is_changed or _leans(row)):
        rise = row["candidate"] - row["baseline"]
        _name(row, [profile for profile in own if profile.blame and profile.change * rise > 0])
    elif is_changed and row["scope"] == "program" and metric != metrics.ERRORS:
        is_own_metric = row["metric"] in pair.own_metrics
        suspects = _suspects(row, pair, profiles)
        is_named = _name(row, [p for p in suspects if _accounts_for(p, row, is_own_metric)])
        if not is_named and metric == metrics.WALL and row["verdict"] == REGRESSED:
            add_note(row, _unexplained(row, pair, figures, profiles))


def _leans(row: Row) -> bool:
    """Whether a row without a verdict looks changed; a part of it may still be clearly so."""
    return row["verdict"] == INCONCLUSIVE and abs((row["ratio"] or 1) - 1) > row["threshold"]


def _suspects(row: Row, pair: Pair, profiles: Sequence[Profile]) -> list[Profile]:
    """Best evidence first. Where the time went rules some profiles out."""
    if row["unit"] == "bytes":
        return [profile for profile in profiles if profile.unit == "bytes"]
    device = [p for p in profiles if p.scope in ("kernel", "copy")]
    code = [p for p in profiles if p.scope == "function" and p.unit != "bytes"]
    code.sort(key=lambda profile: not profile.is_counted)
    library = [p for p in profiles if p.scope == "libcall"]
    system = [p for p in profiles if p.scope == "syscall"]
    if row["metric"] != metrics.WALL:
        return device + code
    if _is_waiting(row, pair):
        return device + system + library
    user = _part_of_change(row, pair, _USER_TIME)
    if user is not None and user < 0.5:
        return device + system + code + library
    if user is not None:
        # A parent's wait4 grows with its child's work, so it takes more calls and some system time.
        has_part = (_part_of_change(row, pair, _SYSTEM_TIME) or 0) >= _LEAST_COUNT_PART
        system = [p for p in system if has_part and p.blame and p.blame.is_called_more]
    return device + code + library + system


def _accounts_for(profile: Profile, row: Row, is_own_metric: bool) -> bool:
    if profile.blame is None or (profile.change > 0) != (row["verdict"] == REGRESSED):
        return False
    if profile.unit == row["unit"] and not is_own_metric:
        amount = abs(row["candidate"] - row["baseline"])
        return min(abs(profile.change), profile.blame.change * 2) >= _LEAST_AMOUNT_PART * amount
    if profile.before <= 0 or profile.after <= 0 or (row["ratio"] or 0) <= 0:
        return True
    moved = abs(math.log1p(profile.change / profile.before))
    return moved >= _LEAST_COUNT_PART * abs(math.log(row["ratio"]))


def _name(row: Row, profiles: Sequence[Profile]) -> bool:
    if not profiles or (blame := profiles[0].blame) is None:
        return False
    if blame.name.startswith("[") and profiles[0].scope == "function":
        add_note(row, f"the change is in code without a name, {blame.name}: is the build stripped?")
        return True
    if blame.rival:
        suspects = " or ".join(sorted((blame.name, blame.rival)))
        add_note(row, f"the culprit is {suspects}, but inlining hides which: add `callgrind`")
        return True
    row.update(culprit=blame.name, culprit_share=blame.share, culprit_source=blame.source)
    for note in blame.notes:
        add_note(row, note)
    return True


def _unexplained(row: Row, pair: Pair, figures: Sequence[Row], profiles: Sequence[Profile]) -> str:
    if not profiles:
        return "no culprit, since the cell has no profile of functions, kernels or calls"
    counts = [f for f in figures if metrics.counts_instructions(f["metric"]) and f.get("ratio")]
    causes = []
    if counts and abs(counts[0]["ratio"] - 1) <= pair.threshold:
        causes.append("the same instructions took more time")
    elif counts:
        causes.append(f"instructions changed by {counts[0]['ratio'] - 1:+.1%}")
    if _is_waiting(row, pair):
        causes.append("the added time was not spent on a CPU")
    elif not causes and any(p.sampled and p.samples < _ENOUGH_SAMPLES for p in profiles):
        causes.append("there are too few samples (run longer, or add `callgrind`)")
    return "no profile explains the slowdown" + (": " + ", and ".join(causes) if causes else "")


def _is_waiting(row: Row, pair: Pair) -> bool:
    part = _part_of_change(row, pair, metrics.CPU_TIME)
    return part is not None and part < _LEAST_AMOUNT_PART


def _part_of_change(row: Row, pair: Pair, names: Sequence[str]) -> float | None:
    """How much of the row's change is a change in the sum of these figures."""
    sums, change = pair.typical_sum(names), row["candidate"] - row["baseline"]
    return (sums[1] - sums[0]) / change if sums and change else None
