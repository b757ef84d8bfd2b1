"""A pair's whole-run figures: times, peak memory, counts and the program's own."""

from __future__ import annotations

from dataclasses import replace

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair, Side
from profmatrix.analysis.compare.judging import Figure, Series, judge, unjudged
from profmatrix.analysis.compare.qualifying import qualify, qualify_runs
from profmatrix.stats.stopping import can_alarm, divisors_of_alpha
from profmatrix.store.metrics import Metric


def figure_comparisons(pair: Pair, timer: Pair | None) -> list[Comparison]:
    """The first is the pair's main figure, and carries the notes about its runs.

    Beside the cell's `timer`, another profiler's wall time includes its tool's, and does not gate.
    """
    before, after = _series(pair, pair.baseline), _series(pair, pair.candidate)
    main = pair.main_metric(before, after)
    figures = []
    for name in sorted({**after, **before}, key=lambda name: name != main):
        units = [side[name].unit for side in (before, after) if name in side]
        metric, scope = pair.metrics.find(name, units[0]), _scope(pair, name, units[0])
        if timer and timer is not pair and metric.role == "wall":
            metric, scope = replace(metric, gates=False), "counter"
        if metric.extends and name not in pair.gate and not _says_more(metric, before, after):
            continue
        if units == [units[0]] * 2 or (metric.gates and len(units) == 1):
            figures.append(Figure(scope, name, metric, before.get(name), after.get(name)))
    divisors = divisors_of_alpha([_can_alarm(figure, pair) for figure in figures])
    comparisons = []
    for figure, among in zip(figures, divisors, strict=True):
        figure = figure._replace(among=among)
        comparisons.append(found := judge(figure, pair.terms))
        if found.gates or figure.name == main:
            qualify(found, figure, pair)
    if comparisons:
        qualify_runs(comparisons[0], pair)
    return comparisons


def failure(pair: Pair) -> Comparison:
    metric = pair.metrics.find(pair.candidate.primary_metric or pair.baseline.primary_metric or "")
    found = unjudged(pair.label, _scope(pair, metric.name), metric.name, metric)
    sides = (found.baseline_build, pair.baseline), (found.candidate_build, pair.candidate)
    for build, side in sides:
        if side.status not in ("ok", "skipped"):
            found.status = side.status
            cause = (side.message or "").strip().partition("\n")[0] or "no cause was recorded"
            what = {"timeout": "timed out", "damaged": "is damaged"}.get(side.status, side.status)
            text = f"no verdict: the {found.profiler} run of {build} {what}: {cause}"
            found.add_note("no_verdict", text)
    return found


def _says_more(metric: Metric, *sides: dict[str, Series]) -> bool:
    if not all(metric.name in side and metric.extends in side for side in sides):
        return False
    return any(side[metric.name].values != side[metric.extends or ""].values for side in sides)


def _scope(pair: Pair, name: str, unit: str | None = None) -> str:
    return "program" if pair.declared.find(name, unit).gates else "counter"


def _can_alarm(figure: Figure, pair: Pair) -> bool:
    before, after, noise = figure.before, figure.after, figure.metric.noise
    if not (figure.metric.gates and before and after) or noise.exact:
        return False
    is_exact = before.exact and after.exact
    threshold = pair.terms.threshold_of(figure.metric)
    return not is_exact and can_alarm([*before.values, *after.values], threshold, noise.floor)


def _series(pair: Pair, side: Side) -> dict[str, Series]:
    """The measurements, with the sum of the profile where it is not one of them."""
    name = pair.main_metric(pair.baseline.cost_totals, pair.candidate.cost_totals)
    if name is None or side.whole_of(name) not in (None, name):
        return side.figures
    total = side.cost_totals[name]
    if name in side.figures and total.samples is None:
        return side.figures
    return {**side.figures, name: total}
