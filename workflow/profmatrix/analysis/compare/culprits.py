"""Chooses, among a cell's profiles, the one that explains a changed figure."""

from __future__ import annotations

import math
from collections.abc import Sequence

from profmatrix.analysis.compare.causes import MORE_WORK, is_waiting, name_cause, part_of_cpu_change
from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair
from profmatrix.analysis.compare.profiles import Blame, Profile
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED

# A count explains a change in time if it moved this much as far: instructions differ in cost.
_LEAST_COUNT_PART = 0.1
_LEAST_AMOUNT_PART = 0.25  # the same for time against time, and bytes against bytes
MOST_DRIFT = 1.5
_MOST_STRETCH = 4  # of a rank's CPU time into wall time, where ranks share cores
_ENOUGH_SAMPLES = 2000  # to tell a tenth more in a function that takes most of the time


def correct_drift(timer: Pair, profiles: Sequence[Profile]) -> None:
    """Scale sampled profiles, which are single runs, to the CPU time that the rounds measured."""
    sampled = [p for p in profiles if p.sampled and p.before and p.after and not p.is_work_alone]
    cpu = timer.typical_sum("user", "system") if sampled and timer.is_interleaved else None
    if cpu is None or not all(cpu):
        return
    for profile in sampled:
        correction = (cpu[1] / cpu[0]) / (profile.after / profile.before)
        if 1 / MOST_DRIFT < correction < MOST_DRIFT:
            profile.drift_correction = correction


def name_culprit(
    row: Comparison,
    pair: Pair,
    figures: Sequence[Comparison],
    profiles: Sequence[Profile],
    rising: Sequence[Profile] = (),
) -> None:
    """`row` is one of the cell's `figures`, and belongs to `pair`. `rising` is the last resort."""
    metric = pair.metrics.find(row.name).split_as or row.name
    own = [p for p in profiles if p.pair is pair and p.metric.name == metric]
    is_changed = row.verdict in (REGRESSED, IMPROVED)
    found = []
    if own and (is_changed or _leans(row)):
        found = [profile for profile in own if profile.blame and profile.change * row.change > 0]
    elif is_changed and row.gates and row.role != "errors":
        # While one rank holds the others up, the CPU time of all says nothing of where to look.
        lone = [p for p in profiles if p.rank is not None and row.role == "wall"]
        suspects = sorted(lone, key=lambda p: not p.is_counted) + _suspects(row, pair, profiles)
        suspects += rising if row.role == "wall" and not is_waiting(row, pair) else ()
        found = [p for p in suspects if _accounts_for(p, row, pair)]
    # A library's or an interpreter's function tells little where another profile sees the user's.
    found.sort(key=lambda profile: bool(profile.blame and profile.blame.is_not_users))
    blame = found[0].blame if found else None
    if row.verdict == REGRESSED and row.role == "work":
        row.cause = MORE_WORK
    elif blame and found[0].is_work_alone:
        is_more = row.verdict == REGRESSED and (found[0].is_counted or blame.is_called_more)
        row.cause = MORE_WORK if is_more else None
    elif row.verdict == REGRESSED and row.role == "wall" and _awaited_rank(profiles) is None:
        name_cause(row, pair, figures, is_called_more=bool(blame and blame.is_called_more))
    if blame:
        _name(row, blame, found[0].scope)
        _name_rank(row, found[0])
        if found[0].rise and row.culprit:
            text = f"{found[0].metric.title} did not rise in all, and the culprit's rose most"
            row.add_note("culprit", text)
    elif row.gates and row.verdict == REGRESSED and row.role in ("wall", "iteration", "reported"):
        _add_unexplained(row, profiles)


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
    if is_waiting(row, pair):
        # A profile of elapsed time, as an interpreter's is, sees waiting too.
        elapsed = [p for p in code if p.metric.unit == "ns" and not p.metric.name.endswith("clock")]
        return device + elapsed + system + library
    of_system = part_of_cpu_change(pair)
    if of_system is not None and of_system > 0.5:
        return device + system + code + library
    if of_system is not None:
        # A parent's wait4 grows with its child's work, so it takes more calls and some system time.
        has_part = of_system >= _LEAST_COUNT_PART
        system = [p for p in system if has_part and p.blame and p.blame.is_called_more]
    return device + code + library + system


def _accounts_for(profile: Profile, row: Comparison, pair: Pair) -> bool:
    if profile.blame is None or (profile.change > 0) != (row.verdict == REGRESSED):
        return False
    if profile.metric.unit == row.unit and row.role != "reported" and row.scope != "benchmark":
        amount = abs(row.change)
        cpu = pair.typical_sum("user", "system") if row.role == "wall" else None
        if cpu and profile.scope == "function" and not is_waiting(row, pair):
            amount = min(amount, abs(cpu[1] - cpu[0]))  # load stretches wall time alone
        elif profile.rank is not None and row.role == "wall" and profile.before:
            amount /= min(max((row.baseline or 0) / profile.before, 1), _MOST_STRETCH)
        return min(abs(profile.change), profile.blame.change * 2) >= _LEAST_AMOUNT_PART * amount
    if profile.before <= 0 or profile.after <= 0 or not row.ratio or row.ratio < 0:
        return True
    change = min(profile.rise, profile.blame.change * 2) if profile.rise else profile.change
    moved = abs(math.log1p(change / profile.before))
    return moved >= _LEAST_COUNT_PART * abs(math.log(row.ratio))


def _name(row: Comparison, blame: Blame, scope: str) -> None:
    if blame.name.startswith("[") and scope == "function":
        text = f"the change is in code without a name, {blame.name}: is the build stripped?"
        row.add_note("culprit", text)
    elif blame.interpreter:
        where = f"the interpreter that both sides share ({blame.name} under {blame.interpreter})"
        text = f"the change is in {where}: it takes a profiler of that language to say whose it is"
        row.add_note("unprofiled", text)
    elif blame.rival:
        suspects = " or ".join(sorted((blame.name, blame.rival)))
        text = f"the culprit is {suspects}, but inlining hides which: add `callgrind`"
        row.add_note("unprofiled", text)
    else:
        row.culprit, row.culprit_share, row.culprit_source = blame.name, blame.share, blame.source
        row.culprit_path = blame.path
        row.culprit_lines, row.culprit_diff = blame.listing, blame.diff
        for note in blame.notes:
            row.add_note("culprit", note)
        if blame.lacks_caller:
            text = "both sides share the culprit, and the profile does not show who calls it"
            row.add_note("unprofiled", f"{text}: add `callgrind`, or set `call_graph: dwarf`")


def _name_rank(row: Comparison, profile: Profile) -> None:
    if profile.rank is not None:
        row.culprit_rank = profile.rank
        change = f" ({profile.change / profile.before:+.0%})" if profile.before else ""
        what = "holds the others up" if profile.change > 0 else "held the others up"
        row.add_note("culprit", f"rank {profile.rank} {what}: the change is in its work{change}")


def _awaited_rank(profiles: Sequence[Profile]) -> int | None:
    """The rank for which the others wait longer than they did."""
    return next(
        (p.awaited_rank for p in profiles if p.awaited_rank is not None and p.change > 0), None
    )


def _add_unexplained(row: Comparison, profiles: Sequence[Profile]) -> None:
    if (rank := _awaited_rank(profiles)) is not None:
        text = f"the others wait longer for rank {rank}, whose own work does not explain it"
        row.add_note("unprofiled", f"{text}: `strace` shows whether it sleeps or waits for files")
    elif not profiles:
        text = "no culprit, since the cell has no profile of functions, kernels or calls"
        row.add_note("unprofiled", text)
    elif row.cause is None and any(p.sampled and p.samples < _ENOUGH_SAMPLES for p in profiles):
        text = "there are too few samples (run longer, or add `callgrind`)"
        row.add_note("unprofiled", f"no profile explains the slowdown: {text}")
    else:
        row.add_note("unprofiled", "no profile explains the slowdown")
