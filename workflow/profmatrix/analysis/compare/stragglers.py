"""Profiles of several ranks: waiting for a rank is the symptom, and that rank's work the cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from profmatrix.analysis.compare.judging import Series
from profmatrix.analysis.compare.profiles import Part, Profile
from profmatrix.analysis.ranks.spread import load_parts, ranked_runs
from profmatrix.stats.apart import sampling_slack
from profmatrix.store.database import Database

_SLIGHTEST_CHANGE = 0.02  # of a rank's work
_DRIFT_OF_A_RANK = 0.25  # by which one core's time may move apart from the others' without a cause
_SAMPLING_ALPHA = 0.01
_SPAN_PARTS = """SELECT min(name), sum(value) FILTER (run_id = $baseline),
        sum(value) FILTER (run_id = $candidate), sum(calls) FILTER (run_id = $baseline),
        sum(calls) FILTER (run_id = $candidate)
    FROM rank_parts JOIN rank_names USING (part)
    WHERE run_id IN ($baseline, $candidate) AND scope = $scope AND NOT waiting
        AND rank = coalesce($rank, rank)
    GROUP BY symbol(name)"""


class _Totals(NamedTuple):
    """`work` and `waiting` have a row for each side, and a column for each rank."""

    ranks: list[int]
    work: np.ndarray
    waiting: np.ndarray


def with_stragglers(database: Database, profiles: Sequence[Profile]) -> list[Profile]:
    """The profiles, and ahead of each that has ranks, those of its work without the waiting."""
    known = ranked_runs(database)
    ranked = [p for p in profiles if p.scope in ("function", "kernel") and set(p.runs) <= known]
    if not ranked:
        return list(profiles)
    metrics: dict[str, str | None] = {run: None for p in ranked for run in p.runs}
    metrics |= {run: p.metric.name for p in ranked if p.scope == "function" for run in p.runs}
    load_parts(database, metrics)
    rows = defaultdict(list)
    for run_id, scope, *row in database.execute("FROM rank_totals").fetchall():
        rows[run_id, scope].append(row)

    ahead = {}
    for profile in ranked:
        pair = profile.pair
        sides = [rows[side.run_id, profile.scope] for side in (pair.baseline, pair.candidate)]
        ranks = [[row[0] for row in side] for side in sides]
        if ranks[0] == ranks[1] and len(ranks[0]) > 1:
            table = np.array(sides)
            totals = _Totals(ranks[0], table[:, :, 1], table[:, :, 2])
            profile.awaited_rank = _awaited_rank(totals)
            ahead[profile] = [_with_parts(database, p) for p in _of_work(profile, totals)]
    return [each for profile in profiles for each in (*ahead.get(profile, ()), profile)]


def _awaited_rank(totals: _Totals) -> int | None:
    """Where the waiting changed on some ranks and not on this one. More messages cost them all."""
    change = totals.waiting[1] - totals.waiting[0]
    change *= np.sign(change.sum())
    whole = (totals.work + totals.waiting).mean(axis=1).min()
    is_uneven = change.max() > _SLIGHTEST_CHANGE * whole and change.min() < change.max() / 4
    return totals.ranks[change.argmin()] if is_uneven else None


def _of_work(profile: Profile, totals: _Totals) -> Iterator[Profile]:
    """One for a rise and one for a fall: work may have moved from some ranks to another."""
    for sign in (1, -1):
        growth, waited = (sign * (each[1] - each[0]) for each in (totals.work, totals.waiting))
        top = int(growth.argmax())
        if growth[top] <= _SLIGHTEST_CHANGE * totals.work[:, top].min():
            continue
        # Some of the waiting passes for work, where stacks are cut short.
        is_real = growth.sum() > max(waited.sum() / 2, 0) or growth.min() > growth[top] / 4
        if growth[top] > waited[top] and _stands_out(profile, totals, growth, top):
            rank, (before, after) = totals.ranks[top], totals.work[:, top]
        elif is_real and totals.waiting.any():
            rank, (before, after) = None, totals.work.sum(axis=1)
        else:
            continue
        yield replace(
            profile,
            before=float(before),
            after=float(after),
            exact=profile.exact or profile.is_counted,
            drift_correction=1.0,
            is_work_alone=True,
            rank=rank,
            awaited_rank=None,
        )


def _stands_out(profile: Profile, totals: _Totals, growth: np.ndarray, top: int) -> bool:
    excess = growth[top] - np.median(np.delete(growth, top))
    work, noise = totals.work[:, top], 0.0
    if not profile.is_counted:
        noise = _DRIFT_OF_A_RANK * work.min()
    if profile.sampled:
        samples = round(profile.samples * work.sum() / (profile.before + profile.after))
        alpha = _SAMPLING_ALPHA / len(totals.ranks)
        noise = max(noise, sampling_slack(work.sum(), max(samples, 1), alpha))
    return bool(excess > max(growth[top] / 2, noise))


def _with_parts(database: Database, profile: Profile) -> Profile:
    """A function is blamed from the call graph, which is loaded for the rank."""
    if profile.scope == "function":
        return profile
    pair = profile.pair
    values = {"baseline": pair.baseline.run_id, "candidate": pair.candidate.run_id}
    found = database.execute(_SPAN_PARTS, {**values, "scope": profile.scope, "rank": profile.rank})
    profile.parts = []
    for name, *sums in found.fetchall():
        units = ("ns", "ns", "count", "count")
        series = (None if v is None else Series(u, [v]) for u, v in zip(units, sums, strict=True))
        profile.parts.append(Part(name, *series))
    return profile
