"""From one figure on two sides to a row with a verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median

from profmatrix.analysis.compare.evidence import Pair, Series
from profmatrix.analysis.compare.metrics import Caution
from profmatrix.stats.apart import apart_estimate, sampling_slack
from profmatrix.stats.paired import paired_estimate
from profmatrix.stats.verdict import ADDED, INCONCLUSIVE, REMOVED, Estimate, exact_estimate
from profmatrix.store.database import Row

NOTE_SEPARATOR = "; "
_FEWEST_REPEATS = 3  # below this, a side measured apart counts as a single value


def new_row(pair: Pair, scope: str, name: str, metric: str, unit: str | None) -> Row:
    return {
        **pair.label,
        "scope": scope,
        "name": name,
        "metric": metric,
        "unit": unit,
        "paired": False,
        "verdict": None,
        "status": "ok",
        "is_headline": False,
    }


def add_note(row: Row, note: str) -> None:
    note = note.replace(NOTE_SEPARATOR, ", ")
    row["note"] = f"{row['note']}{NOTE_SEPARATOR}{note}" if row.get("note") else note


def judge(
    row: Row,
    pair: Pair,
    before: Series | None,
    after: Series | None,
    caution: Caution,
    *,
    higher_is_better: bool = False,
    among: int = 1,
) -> Row:
    """Fill in the row's numbers and verdict. It is one of `among` that share the pair's alpha."""
    if before is None or after is None:
        return _one_sided(row, pair, before, after, among)
    is_exact = before.exact and after.exact
    rounds = min(len(before.values), len(after.values))
    # Tables other than measurements and kernel_rounds hold the last round alone.
    has_rounds = pair.is_interleaved and (rounds > 1 or pair.rounds == 1)
    if is_exact or pair.is_identity or _is_same_recording(before, after):
        estimate = exact_estimate(median(before.values), median(after.values))
    elif has_rounds and (shared := shared_rounds(before, after))[0]:
        rounds, row["paired"] = len(shared[0]), True
        estimate = paired_estimate(*shared, pair.interval_alpha / among)
    else:
        factor, slack = caution.repeated if rounds >= _FEWEST_REPEATS else caution.single
        slack += _chance(before, after, pair.alpha / among)
        estimate = apart_estimate(before.values, after.values, pair.alpha / among, factor, slack)

    threshold = pair.threshold
    if caution.floor and estimate.baseline > 0 and not is_exact:
        threshold = max(threshold, caution.floor / estimate.baseline)
    verdict = estimate.verdict(threshold, higher_is_better)
    if estimate.baseline == 0 and 0 < estimate.candidate <= caution.floor and not is_exact:
        verdict = INCONCLUSIVE
    row.update(
        baseline=estimate.baseline,
        candidate=estimate.candidate,
        ratio=_finite(estimate.ratio),
        ci_low=_finite(estimate.low),
        ci_high=_finite(estimate.high),
        rounds=rounds,
        threshold=threshold,
        verdict=verdict,
    )
    return row


def estimate_of(row: Row) -> Estimate:
    return Estimate(row["baseline"], row["candidate"], row["ratio"], row["ci_low"], row["ci_high"])


def shared_rounds(before: Series, after: Series) -> tuple[Sequence[float], Sequence[float]]:
    """The two sides' values in the rounds that both have."""
    if before.rounds == after.rounds:
        return before.values, after.values
    first, second = (dict(zip(s.rounds, s.values, strict=True)) for s in (before, after))
    shared = [number for number in first if number in second]
    return [first[number] for number in shared], [second[number] for number in shared]


def _one_sided(
    row: Row, pair: Pair, before: Series | None, after: Series | None, among: int
) -> Row:
    present = before or after
    assert present is not None
    value = median(present.values)
    row["baseline" if before else "candidate"] = value
    # A function with a handful of samples may well have run on the other side too.
    missed = present.samples is not None and value <= _chance(present, None, pair.alpha / among)
    row["verdict"] = INCONCLUSIVE if missed else REMOVED if before else ADDED
    row["rounds"] = len(present.values)
    return row


def _chance(before: Series, after: Series | None, alpha: float) -> float:
    sides = [side for side in (before, after) if side]
    total = sum(side.values[0] for side in sides)
    return sampling_slack(total, sum(side.samples or 0 for side in sides), alpha)


def _is_same_recording(before: Series, after: Series) -> bool:
    """Times agree to the nanosecond only where one file was imported twice."""
    return (
        before.unit == "ns"
        and before.samples is None
        and before.values == after.values
        and any(value % 1_000_000 for value in before.values)
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
