"""A culprit for each benchmark that moved, from its own profiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from profmatrix.analysis.compare.benchmarks import Judged
from profmatrix.analysis.compare.blame import assign_blame
from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.culprits import MOST_DRIFT, name_culprit
from profmatrix.analysis.compare.evidence import load_pairs
from profmatrix.analysis.compare.judging import Figure, Series, judge
from profmatrix.analysis.compare.profiles import Profile, load_profiles
from profmatrix.analysis.compare.suites import BENCHMARK
from profmatrix.store.database import Database, Row


def explain_benchmarks(database: Database, judged: Sequence[Judged]) -> None:
    """Also adds a row for each cost that was counted: its amount in one iteration."""
    held: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for made in database.rows("FROM benchmark_profiles") if judged else ():
        held[made["run_id"], made["name"]][made["profiler"]] = made
    entries, origins = [], []
    for each in (each for each in judged if each.pair):
        before, after = (
            held[s.run_id, each.name] for s in (each.suite.baseline, each.suite.candidate)
        )
        for sides in ((before[name], after[name]) for name in after if name in before):
            for message in dict.fromkeys(side["message"] for side in sides if side["message"]):
                is_missed = not all(side["profile_run"] for side in sides)
                each.rows[0].add_note("warning" if is_missed else "culprit", message)
            if all(side["profile_run"] for side in sides):
                runs = {
                    "baseline_run": sides[0]["profile_run"],
                    "candidate_run": sides[1]["profile_run"],
                }
                label = {**each.suite.label, **runs, "profiler": sides[1]["profiler"]}
                entries.append({**label, "threshold": each.suite.threshold})
                origins.append((each, *sides))
    pairs = load_pairs(database, entries) if entries else []
    origin_of = dict(zip(pairs, origins, strict=True))
    profiles = load_profiles(database, [pair for pair in pairs if pair.is_ok])
    own: dict[int, list[Profile]] = defaultdict(list)
    for profile in profiles:
        own[id(each := origin_of[profile.pair][0])].append(profile)
        _correct_drift(profile, each.rows[0])
    assign_blame(database, profiles)
    for each in judged:
        _explain(each, own[id(each)])
    for profile in profiles:
        each, before, after = origin_of[profile.pair]
        if profile.is_counted and not (before["message"] or after["message"]):
            each.counts.append(_count(each, profile, before, after))
        for row in (
            each.rows + each.counts if profile.blame and profile.blame.is_called_more else ()
        ):
            if profile.blame and row.culprit == profile.blame.name:
                row.add_note("culprit", f"calls are those of {after['iterations']:,} iterations")
    _add_counts(judged)


def _correct_drift(profile: Profile, timed: Comparison) -> None:
    """A profile of time is a single run: scale it to the ratio that the rounds measured."""
    if timed.unit == "ns" and timed.ratio and profile.before and profile.after:
        correction = timed.ratio / (profile.after / profile.before)
        if not profile.is_counted and 1 / MOST_DRIFT < correction < MOST_DRIFT:
            profile.drift_correction = correction


def _explain(each: Judged, profiles: Sequence[Profile]) -> None:
    """An import's suite cannot be profiled, so it gets no advice to."""
    for row in each.rows if each.pair and each.pair.is_interleaved else ():
        assert each.pair
        name_culprit(row, each.pair, each.rows, profiles)


def _count(each: Judged, profile: Profile, before: Row, after: Row) -> Comparison:
    pair = profile.pair
    pair.gate_by(each.suite.gate)
    is_exact = profile.exact and before["executed"] == after["executed"]
    first, second = (
        Series(profile.metric.unit, [total / after["iterations"]], exact=is_exact)
        for total in (profile.before, profile.after)
    )
    metric = pair.metrics.find(profile.metric.name, profile.metric.unit)
    if profile.exact:  # only the number of iterations differs
        metric = replace(metric, noise=replace(metric.noise, single=metric.noise.repeated))
    row = judge(
        Figure(BENCHMARK, metric.name, metric, first, second), replace(pair.terms, gate=pair.gate)
    )
    name_culprit(row, pair, [], [profile])
    for column in ("profiler", "baseline_run", "candidate_run"):
        setattr(row, column, each.suite.label[column])
    return row


def _add_counts(judged: Sequence[Judged]) -> None:
    """Under a gate on a count, a benchmark that lacks it must not pass unseen."""
    counts = {(e.suite, row.metric) for e in judged for row in e.counts if row.gates}
    for each in (each for each in judged if each.pair):
        for suite, metric in counts:
            if suite is each.suite and all(row.metric != metric for row in each.counts):
                each.rows[0].add_note("unjudged", f"{each.name} has no {metric} of one iteration")
        each.rows += each.counts
