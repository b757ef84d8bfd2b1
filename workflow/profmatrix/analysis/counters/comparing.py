"""Puts two workloads' metrics side by side, kernel by kernel, with verdicts."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.catalogue import Metric
from profmatrix.analysis.counters.measuring import Scope, measure
from profmatrix.analysis.counters.workloads import Workload, load_workload, top_kernels
from profmatrix.errors import InputError
from profmatrix.store.database import Database, Row
from profmatrix.store.records import DEFAULT_THRESHOLD

KernelPair = tuple[str | None, str | None]

_CONFIDENCE = 0.99
# The dispatches of one run share its clocks and cache state, so their spread understates how
# far a second run lands. Each side's mean is given this much more room.
_DRIFT_BETWEEN_RUNS = 0.05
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
    return [
        {
            "scope": "counter",
            "name": new or old,
            "baseline_name": old,
            **_compared(
                metric, before.get((old, metric.name)), after.get((new, metric.name)), threshold
            ),
            **({} if old and new else {"verdict": "added" if new else "removed"}),
        }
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


def _metrics_to_compare(baseline: Workload, candidate: Workload, selector: str) -> list[Metric]:
    chosen = {m.name: m for m in catalogue.select_metrics(baseline.architecture, selector)}
    if selector.count(".") < 2:
        for metric in catalogue.block_metrics(candidate.architecture, catalogue.block_of(selector)):
            if catalogue.is_within(metric.metric_id, selector):
                chosen.setdefault(metric.name, metric)
    return sorted(chosen.values(), key=lambda metric: metric.lead or math.inf)


def _figures(
    database: Database, workload: Workload, kernels: list[Row], selector: str, wanted: list[Metric]
) -> dict[tuple[str | None, str], Row]:
    names = {metric.name for metric in wanted}
    metrics = catalogue.block_metrics(workload.architecture, catalogue.block_of(selector))
    if not (metrics := [metric for metric in metrics if metric.name in names]):
        return {}
    rows = measure(database, workload, metrics, Scope(by_kernel=True))
    light = {k["name"] for k in kernels if (k["percent"] or 100) < _LEAST_PERCENT_OF_TIME}
    return {(r["kernel"], r["metric"]): {**r, "is_light": r["kernel"] in light} for r in rows}


def _compared(metric: Metric, old: Row | None, new: Row | None, threshold: float) -> Row:
    baseline, candidate = (side["mean"] if side else None for side in (old, new))
    row: Row = {
        "metric_id": metric.metric_id,
        "metric": metric.name,
        "unit": f"{metric.unit} per kernel" if metric.count else metric.unit,
        "baseline": baseline,
        "candidate": candidate,
        **dict.fromkeys(("ratio", "ci_low", "ci_high", "rounds", "culprit", "direction")),
        "paired": False,
        "verdict": "inconclusive",
        "better": metric.better,
        "lead": metric.lead is not None,
        "is_light": all(side["is_light"] for side in (old, new) if side),
        "missing": next((side["missing"] for side in (old, new) if side and side["missing"]), None),
    }
    if not old or not new or baseline is None or candidate is None:
        return row
    row["rounds"] = min(old["dispatches"], new["dispatches"])
    if math.isclose(baseline, candidate, rel_tol=1e-9):
        return {**row, "ratio": 1.0, "ci_low": 1.0, "ci_high": 1.0, "verdict": "unchanged"}
    row["ratio"] = candidate / baseline if baseline > 0 else None
    if (interval := _ratio_interval(metric, old, new)) is None:
        return row
    low, high = interval
    row["ci_low"], row["ci_high"] = (end if math.isfinite(end) else None for end in interval)
    if low >= 1 - threshold and high <= 1 + threshold:
        row["verdict"] = "unchanged"
    elif (low > 1 + threshold or high < 1 - threshold) and _is_material(metric, old, new):
        row["direction"] = "more" if low > 1 else "less"
        if metric.better:
            row["verdict"] = "improved" if row["direction"] == metric.better else "regressed"
    return row


def _is_material(metric: Metric, old: Row, new: Row) -> bool:
    """A stall that doubles from 0.01% of the time, or one stray request, explains nothing."""
    if metric.exact:
        return True
    least = _LEAST_EVENTS if metric.count else _LEAST_PERCENTAGE_POINTS * (metric.unit == "%")
    return abs(new["mean"] - old["mean"]) >= least and not (old["is_light"] and new["is_light"])


def _ratio_interval(metric: Metric, old: Row, new: Row) -> tuple[float, float] | None:
    before, after = _mean_interval(metric, old), _mean_interval(metric, new)
    if before is None or after is None:
        return None
    low, high = (
        dividend / divisor if divisor > 0 else math.inf
        for dividend, divisor in ((after[0], before[1]), (after[1], before[0]))
    )
    return low if after[0] > 0 else 0.0, high if after[1] > 0 else 0.0


def _mean_interval(metric: Metric, side: Row) -> tuple[float, float] | None:
    """Where another run's mean would fall; None where the dispatches cannot tell."""
    mean, count = side["mean"], side["dispatches"]
    if mean < 0:
        return None
    if metric.exact:
        return mean, mean
    if side["stddev"] is None:
        return None
    from scipy.special import stdtrit

    error = float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2)) * side["stddev"] / math.sqrt(count)
    room = error + _DRIFT_BETWEEN_RUNS * mean
    return max(mean - room, 0.0), mean + room
