"""Puts two workloads' metrics side by side, kernel by kernel, as figures for the judge."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from profmatrix.analysis.compare.judging import Figure, Series, Terms, judge
from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.catalogue import Definition
from profmatrix.analysis.counters.measuring import Scope, measure
from profmatrix.analysis.counters.workloads import Workload, load_workload, top_kernels
from profmatrix.errors import InputError
from profmatrix.stats.apart import Mean
from profmatrix.store.database import Database, Row
from profmatrix.store.metrics import Metric, Noise
from profmatrix.store.records import DEFAULT_THRESHOLD

KernelPair = tuple[str | None, str | None]

# The dispatches of one run share its clocks and cache state, so their spread understates how
# far a second run lands. Each side's mean is given this much more room.
_DRIFT_BETWEEN_RUNS = 1.05
# A stall that doubles from 0.01% of the time, or one stray request, explains nothing.
_LEAST_PERCENTAGE_POINTS = 1.0
_LEAST_EVENTS = 100
# Between two runs of one program, the latencies of its tiny kernels can differ threefold.
_LEAST_PERCENT_OF_TIME = 1.0


def compare_counters(
    database: Database,
    baseline_run: str,
    candidate_run: str,
    block: str = catalogue.DEFAULT_BLOCK,
    threshold: float = DEFAULT_THRESHOLD,
) -> list[Row]:
    """Rows of scope `counter`: the heaviest kernel first, and its leading metrics first.

    `block` may be a table or a metric too, in the baseline's numbering.
    """
    selector = catalogue.checked_selector(block)
    if not catalogue.has_metrics(selector):
        raise InputError(
            f"block {catalogue.block_of(selector)} has no metrics that profmatrix can compare",
            hint=f"Blocks: {catalogue.listed_blocks().partition(', ')[2]}.",
        )
    sides = [load_workload(database, run_id) for run_id in (baseline_run, candidate_run)]
    metrics = _metrics_to_compare(sides[0], sides[1], selector)
    kernels = [top_kernels(database, side.run_id) for side in sides]
    before, after = (_figures(database, sides[i], kernels[i], selector, metrics) for i in (0, 1))
    terms = Terms(threshold)
    return [
        _compared(
            (old, new),
            metric,
            [before.get((old, metric.name)), after.get((new, metric.name))],
            terms,
        )
        for old, new in match_kernels(kernels[0], kernels[1])
        for metric in metrics
    ]


def match_kernels(baseline: list[Row], candidate: list[Row]) -> list[KernelPair]:
    """By name; then by name without template arguments; then the last one on each side.

    Tuning a kernel often renames it, since tile sizes are template arguments.
    """
    old, new = (
        {row["name"]: row["percent"] or 0 for row in side} for side in (baseline, candidate)
    )
    weights = {name: max(old.get(name, 0), new.get(name, 0)) for name in (*old, *new)}
    pairs: list[KernelPair] = []
    keys: list[Callable[[str], str]] = [str, _bare_name, lambda name: ""]
    for key in keys:
        old_names, new_names = _unique_by(key, old), _unique_by(key, new)
        for shared in sorted(old_names.keys() & new_names.keys()):
            pairs.append((old_names[shared], new_names[shared]))
            del old[old_names[shared]], new[new_names[shared]]
    pairs += [(name, None) for name in old] + [(None, name) for name in new]
    return sorted(pairs, key=lambda pair: -max(weights[name] for name in pair if name))


def _bare_name(name: str) -> str:
    return re.split(r"[<(]", name.replace("(anonymous namespace)", ""))[0].removeprefix("void ")


def _unique_by(key: Callable[[str], str], names: dict[str, float]) -> dict[str, str]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return {shared: group[0] for shared, group in groups.items() if len(group) == 1}


def _metrics_to_compare(baseline: Workload, candidate: Workload, selector: str) -> list[Definition]:
    chosen = {m.name: m for m in catalogue.select_metrics(baseline.architecture, selector)}
    if selector.count(".") < 2:
        for metric in catalogue.block_metrics(candidate.architecture, catalogue.block_of(selector)):
            if catalogue.is_within(metric.metric_id, selector):
                chosen.setdefault(metric.name, metric)
    return sorted(chosen.values(), key=lambda metric: metric.lead or math.inf)


def _figures(
    database: Database,
    workload: Workload,
    kernels: list[Row],
    selector: str,
    wanted: list[Definition],
) -> dict[tuple[str | None, str], Row]:
    names = {metric.name for metric in wanted}
    metrics = catalogue.block_metrics(workload.architecture, catalogue.block_of(selector))
    if not (metrics := [metric for metric in metrics if metric.name in names]):
        return {}
    rows = measure(database, workload, metrics, Scope(by_kernel=True))
    light = {k["name"] for k in kernels if (k["percent"] or 100) < _LEAST_PERCENT_OF_TIME}
    return {(r["kernel"], r["metric"]): {**r, "is_light": r["kernel"] in light} for r in rows}


def _compared(names: KernelPair, wanted: Definition, sides: list[Row | None], terms: Terms) -> Row:
    present = [side for side in sides if side]
    is_light = all(side["is_light"] for side in present)
    least = _LEAST_EVENTS if wanted.count else _LEAST_PERCENTAGE_POINTS * (wanted.unit == "%")
    least = math.inf if is_light else least
    noise = Noise(repeated=(_DRIFT_BETWEEN_RUNS, 0), least=least, exact=wanted.exact)
    unit = f"{wanted.unit} per kernel" if wanted.count else wanted.unit
    metric = Metric(wanted.name, unit, better=wanted.better, noise=noise)
    before, after = (
        _series(side) if name else None for name, side in zip(names, sides, strict=True)
    )
    return judge(
        Figure("counter", names[1] or names[0] or "", metric, before, after), terms
    ).row() | {
        "baseline_name": names[0],
        "metric_id": wanted.metric_id,
        "better": wanted.better,
        "lead": wanted.lead is not None,
        "is_light": is_light,
        "missing": next((side["missing"] for side in present if side["missing"]), None),
    }


def _series(side: Row | None) -> Series:
    if side is None or side["mean"] is None:
        return Series(None, [])
    mean = Mean(side["mean"], side["dispatches"], side["stddev"])
    return Series(side["unit"], [mean.value], mean=mean)
