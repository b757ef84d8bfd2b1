"""The benchmarks of a suite. Each is a pair of its own, and is judged like a program."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import median

from profmatrix.analysis.compare.comparison import SKIPPED, Comparison
from profmatrix.analysis.compare.evidence import Pair, Side
from profmatrix.analysis.compare.figures import figure_comparisons
from profmatrix.analysis.compare.judging import Series, unjudged
from profmatrix.analysis.compare.qualifying import qualify_runs
from profmatrix.analysis.compare.suites import BENCHMARK, leading_row, severity
from profmatrix.analysis.queries import query
from profmatrix.stats.apart import Mean
from profmatrix.stats.stopping import alpha_for
from profmatrix.stats.verdict import ADDED, REMOVED
from profmatrix.store.database import Database
from profmatrix.store.metrics import ITERATION_TIME, Declarations

_FEWEST_SAMPLES = 3


@dataclass
class Benchmark:
    """In one run. The first fields are columns of `benchmarks`."""

    name: str
    alias: str | None
    status: str
    message: str | None
    alpha: float | None
    stopping: str | None
    figures: dict[str, Series] = field(default_factory=dict)


@dataclass
class Judged:
    name: str
    suite: Pair
    rows: list[Comparison]
    pair: Pair | None = None  # where both sides have figures
    counts: list[Comparison] = field(default_factory=list)  # from its profiles


def judge_suites(database: Database, pairs: Sequence[Pair]) -> list[Judged]:
    """`pairs` are the last that `load_pairs` gave."""
    held = _load(database)
    judged = []
    for pair in pairs:
        before, after = held[pair.baseline.run_id], held[pair.candidate.run_id]
        matches = _matched(before, after) if pair.is_ok else []
        alpha = alpha_for(sum(bool(old and new) for old, new in matches))
        judged += [_judge(pair, old, new, alpha) for old, new in matches]
    return judged


def suite_rows(judged: Sequence[Judged]) -> dict[Pair, list[Comparison]]:
    """The worst benchmark comes first, and carries the notes about the two runs."""
    rows: dict[Pair, list[Comparison]] = defaultdict(list)
    for each in judged:
        for row in each.rows:
            row.name = each.name
    for each in sorted(judged, key=lambda each: severity(leading_row(each.rows))):
        rows[each.suite] += each.rows
    for pair, (first, *_) in rows.items():
        qualify_runs(whole := Comparison(**pair.label), pair)
        first.notes += [note._replace(kind="suite") for note in whole.notes]
    return rows


def _load(database: Database) -> dict[str, dict[str, Benchmark]]:
    held: dict[str, dict[str, Benchmark]] = defaultdict(dict)
    for run_id, *fields in database.execute(
        """SELECT run_id, name, alias, status, message, alpha, stopping
        FROM benchmarks SEMI JOIN compared_runs USING (run_id) ORDER BY benchmarks.rowid"""
    ).fetchall():
        held[run_id][fields[0]] = Benchmark(*fields)
    figures = database.execute(query(__file__, "benchmark_figures")).fetchall() if held else []
    for run_id, name, metric, unit, values, rounds, mean, samples, deviation in figures:
        series = held[run_id][name].figures[metric] = Series(unit, values, rounds)
        if None not in (mean, deviation) and (samples or 0) >= _FEWEST_SAMPLES:
            series.mean = Mean(mean, samples, deviation)
    return held


def _matched(
    before: dict[str, Benchmark], after: dict[str, Benchmark]
) -> list[tuple[Benchmark | None, Benchmark | None]]:
    """By name, and those that are left by an alias that only one on each side has."""
    left = [
        [each for name, each in own.items() if name not in other]
        for own, other in ((before, after), (after, before))
    ]
    uses = [Counter(each.alias or each.name for each in side) for side in left]
    aliased = {
        alias: each
        for each in left[0]
        if uses[0][alias := each.alias or each.name] == uses[1][alias] == 1
    }
    matches = [(before.get(n) or aliased.get(new.alias or n), new) for n, new in after.items()]
    removed = [old for old in left[0] if (old.alias or old.name) not in aliased]
    return [*matches, *((old, None) for old in removed)]


def _judge(suite: Pair, old: Benchmark | None, new: Benchmark | None, alpha: float) -> Judged:
    named = new or old
    assert named
    if not (old and new and old.status == new.status == "ok"):
        return Judged(named.name, suite, [_without_verdict(suite, old, new)])
    first, second = _side(suite.baseline, old, alpha), _side(suite.candidate, new, alpha)
    has_means = False
    for metric in first.figures.keys() & second.figures.keys():
        before, after = first.figures[metric], second.figures[metric]
        has_means |= bool(before.mean and after.mean)
        if not suite.is_interleaved and before.values == after.values:
            first.figures[metric], second.figures[metric] = (
                replace(series, exact=True) for series in (before, after)
            )
    declared = _for_means(suite.declared) if has_means else suite.declared
    pair = replace(suite, baseline=first, candidate=second, declared=declared)
    rows = figure_comparisons(pair, None)
    for row in rows:
        row.scope = BENCHMARK
        if new.alpha is None:  # no campaign may be able to run an import's suite
            row.notes = [note for note in row.notes if note.kind != "advice"]
    return Judged(named.name, suite, rows or [_without_verdict(suite, old, new)], pair)


def _side(run: Side, own: Benchmark, alpha: float) -> Side:
    return replace(
        run,
        figures=dict(own.figures),
        alpha=own.alpha or alpha,
        stopping=own.stopping,
        cpu=None,
        gpu=None,
        warnings=[],
    )


@cache
def _for_means(declared: Declarations) -> Declarations:
    """Each of two means gets its own room for drift, so each gets half of it."""
    return Declarations(
        replace(m, noise=replace(m.noise, repeated=(math.sqrt(m.noise.repeated[0]), 0)))
        for m in declared.all
    )


def _without_verdict(suite: Pair, old: Benchmark | None, new: Benchmark | None) -> Comparison:
    """One row, with the main figure of the side that has one."""
    sides = {"baseline": old, "candidate": new}
    figures = {name: each for side in (old, new) if side for name, each in side.figures.items()}
    main = ITERATION_TIME.name
    main = main if main in figures else next(iter(figures), main)
    metric = suite.metrics.find(main, figures[main].unit if figures else None)
    row = unjudged(suite.label, BENCHMARK, main, replace(metric, gates=True))
    is_alike = old and new and (old.status, old.message) == (new.status, new.message)
    for role, side in list(sides.items())[bool(is_alike and old and old.status != "ok") :]:
        build = "both builds" if is_alike else suite.label[f"{role}_build"]
        if side and side.status != "ok":
            row.status = row.status if row.has_failed else side.status
            what = {"timeout": "timed out", SKIPPED: "is skipped"}.get(side.status, side.status)
            cause = (side.message or "").strip().partition("\n")[0][:300]
            text = f"it {what} in {build}" + (cause and f": {cause}")
            row.add_note("remark" if side.status == SKIPPED else "no_verdict", text)
        elif side and main in side.figures:
            setattr(row, role, median(side.figures[main].values))
    if old and not new and old.status != "ok":
        row.status, row.gates = "ok", False  # nothing was lost with it
    if not (old and new):
        row.verdict = None if row.status != "ok" else ADDED if new else REMOVED
    if row.status == SKIPPED:
        row.gates = bool(old and old.status == "ok")
    return row
