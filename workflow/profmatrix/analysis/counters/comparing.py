"""Puts two workloads side by side, kernel by kernel: the times, then the counters that explain."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.judging import Figure, Series, Terms, judge
from profmatrix.analysis.compare.renaming import renamed
from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.catalogue import Definition
from profmatrix.analysis.counters.measuring import Scope, measure
from profmatrix.analysis.counters.workloads import LEAST_PERCENT_OF_TIME, load_workload, top_kernels
from profmatrix.errors import InputError
from profmatrix.stats.apart import Mean
from profmatrix.stats.verdict import INCONCLUSIVE
from profmatrix.store.database import Database, Row
from profmatrix.store.metrics import DEVICE_TIME, Metric, Noise
from profmatrix.store.records import DEFAULT_THRESHOLD

KernelPair = tuple[str | None, str | None]

# The dispatches of one run share its clocks and cache state, so their spread understates how
# far a second run lands. Each side's mean is given this much more room.
_DRIFT_BETWEEN_RUNS = 1.05
# A stall that doubles from 0.01% of the time, or one stray request, explains nothing.
_LEAST_PERCENTAGE_POINTS = 1.0
_LEAST_EVENTS = 100
# Two runs of one program can give a tiny kernel that ran once times that differ twofold.
_RARE_AND_LIGHT = Noise(single=(3, 0))
_FEWEST_CALLS = 3


class WorkloadPair:
    def __init__(
        self,
        database: Database,
        baseline_run: str,
        candidate_run: str,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        self._database = database
        self._terms = Terms(threshold)
        self.sides = [load_workload(database, run_id) for run_id in (baseline_run, candidate_run)]
        listed = [top_kernels(database, side.run_id) for side in self.sides]
        self._kernels = [{row["name"]: row for row in side} for side in listed]
        self.pairs = match_kernels(*listed)

    @cached_property
    def blocks(self) -> dict[str, str]:
        """Those of both sides. Two makers' counters never mean the same."""
        first, second = map(catalogue.blocks_of, self.sides)
        is_same = self.sides[0].family is self.sides[1].family
        return {number: title for number, title in first.items() if is_same and number in second}

    def times(self) -> list[Row]:
        """Rows of scope `kernel`, as a trace gives them, the heaviest kernel first."""
        rows = []
        for names in self.pairs:
            kernels = self._kernels_of(names)
            for metric in ("total_ns", "mean_ns"):
                before, after = (_time(kernel, metric) if kernel else None for kernel in kernels)
                figure = Figure("kernel", _name(names), Metric(metric, "ns"), before, after)
                rows.append(self._row(names, self._judge_time(figure), "less"))
            before, after = (
                Series("count", [k["calls"]], exact=True) if k else None for k in kernels
            )
            calls = Figure(
                "kernel", _name(names), Metric("calls", "count", better=None), before, after
            )
            rows.append(self._row(names, judge(calls, self._terms), None))
        return rows

    def block(self, block: str) -> list[Row]:
        """Rows of scope `counter`: the heaviest kernel first, and its leading metrics first.

        `block` may be a table or a metric too, in the baseline's numbering.
        """
        selector = catalogue.checked_selector(block)
        number = catalogue.block_of(selector)
        if number not in self.blocks:
            listed = ", ".join(f"{number} {title}" for number, title in self.blocks.items())
            raise InputError(
                f"block {number} has no metrics that profmatrix can compare",
                hint=f"Blocks: {listed}." if listed else "Without --block, it compares the times.",
            )
        chosen = {m.name: m for m in catalogue.select_metrics(self.sides[0], selector)}
        own = [catalogue.block_metrics(side, number) for side in self.sides]
        if selector.count(".") < 2:
            for metric in own[1]:
                if catalogue.is_within(metric.metric_id, selector):
                    chosen.setdefault(metric.name, metric)
        return self._counters(sorted(chosen.values(), key=lambda m: m.lead or math.inf), own)

    def explanation(self) -> list[Row]:
        """The default block, and the other blocks' metrics that can explain a kernel's time.

        A kernel's rows come by `weight`: how far the metric moved, times how much it matters.
        """
        default = catalogue.default_block(self.sides[0])
        own = [
            [
                metric if number == default else replace(metric, name=f"{title}: {metric.name}")
                for number, title in self.blocks.items()
                for metric in catalogue.block_metrics(side, number)
                if number == default or metric.matters
            ]
            for side in self.sides
        ]
        chosen = {metric.name: metric for metric in own[1]} | {m.name: m for m in own[0]}
        rows = self._counters(sorted(chosen.values(), key=lambda m: m.lead or math.inf), own)
        places = {_name(names): place for place, names in enumerate(self.pairs)}
        return sorted(rows, key=lambda row: (places[row["name"]], -round(row["weight"] or 0, 6)))

    def _counters(self, wanted: list[Definition], own: list[list[Definition]]) -> list[Row]:
        names = {metric.name for metric in wanted}
        before, after = (
            self._measured(side, [metric for metric in own[side] if metric.name in names])
            for side in (0, 1)
        )
        return [
            self._counter((old, new), m, [before.get((old, m.name)), after.get((new, m.name))])
            for old, new in self.pairs
            for m in wanted
        ]

    def _measured(self, side: int, metrics: list[Definition]) -> dict[tuple[str | None, str], Row]:
        workload, scope = self.sides[side], Scope(by_kernel=True)
        weighed = [Definition("", "", m.name, "", m.matters) for m in metrics if m.matters]
        shares = {
            (row["kernel"], row["metric"]): row["mean"]
            for row in measure(self._database, workload.with_all_dies(), weighed, scope)
        }
        return {
            (key := (row["kernel"], row["metric"])): {**row, "matters": shares.get(key)}
            for row in measure(self._database, workload, metrics, scope)
        }

    def _counter(self, names: KernelPair, wanted: Definition, sides: list[Row | None]) -> Row:
        present = [side for side in sides if side]
        least = _LEAST_EVENTS if wanted.count else _LEAST_PERCENTAGE_POINTS * (wanted.unit == "%")
        least = math.inf if self._is_light(names) else least
        lone_drift = self.sides[0].family.lone_drift
        noise = Noise((lone_drift or 0, 0), (_DRIFT_BETWEEN_RUNS, 0), 0, least, wanted.exact)
        unit = f"{wanted.unit} per kernel" if wanted.count else wanted.unit
        metric = Metric(wanted.name, unit, better=wanted.better, noise=noise)
        before, after = (
            _series(side) if name else None for name, side in zip(names, sides, strict=True)
        )
        figure = Figure("counter", _name(names), metric, before, after)
        if lone_drift and not wanted.exact and any(side["dispatches"] == 1 for side in present):
            figure = _without_spread(figure)
        found = self._judge_time(figure) if wanted.of == "ns" else judge(figure, self._terms)
        shares = [side["matters"] for side in present if side["matters"] is not None]
        return self._row(names, found, wanted.better) | {
            "metric_id": wanted.metric_id,
            "lead": wanted.lead is not None,
            "weight": _moved(found) * max(shares) if shares else None,
            "missing": next((side["missing"] for side in present if side["missing"]), None),
        }

    def _judge_time(self, figure: Figure) -> Comparison:
        """A change that a trace's rule shows, or a smaller one that the dispatches agree on."""
        names = self._pair_of[figure.name]
        is_light = self._is_light(names)
        is_rare = any(k["timed_calls"] < _FEWEST_CALLS for k in self._kernels_of(names) if k)
        metric = replace(
            figure.metric, noise=_RARE_AND_LIGHT if is_light and is_rare else DEVICE_TIME
        )
        whole = judge(_without_spread(figure)._replace(metric=metric), self._terms)
        if whole.verdict != INCONCLUSIVE:
            return whole
        least = math.inf if is_light else 0
        metric = replace(metric, noise=Noise(repeated=(_DRIFT_BETWEEN_RUNS, 0), least=least))
        by_dispatch = judge(figure._replace(metric=metric), self._terms)
        return whole if by_dispatch.ci_low is None else by_dispatch

    @cached_property
    def _pair_of(self) -> dict[str, KernelPair]:
        return {_name(names): names for names in self.pairs}

    def _kernels_of(self, names: KernelPair) -> list[Row | None]:
        return [side.get(name) for side, name in zip(self._kernels, names, strict=True)]

    def _is_light(self, names: KernelPair) -> bool:
        shares = (kernel["percent"] or 100 for kernel in self._kernels_of(names) if kernel)
        return max(shares) < LEAST_PERCENT_OF_TIME

    def _row(self, names: KernelPair, found: Comparison, better: str | None) -> Row:
        return found.row() | {
            "baseline_name": names[0],
            "better": better,
            "change": _in_words(found, better),
            "is_light": self._is_light(names),
        }


def _name(names: KernelPair) -> str:
    return names[1] or names[0] or ""


def _without_spread(figure: Figure) -> Figure:
    before, after = (side and replace(side, mean=None) for side in (figure.before, figure.after))
    return figure._replace(before=before, after=after)


def _time(kernel: Row, metric: str) -> Series:
    """No total where some dispatches have no time."""
    calls = kernel["timed_calls"]
    if not calls or (metric == "total_ns" and calls < kernel["calls"]):
        return Series("ns", [])
    deviation = kernel["stddev_ns"]
    if deviation is not None and metric == "total_ns":
        deviation *= calls
    return Series("ns", [kernel[metric]], mean=Mean(kernel[metric], calls, deviation))


def _moved(found: Comparison) -> float:
    """From 0 to 1, as a share of the larger side."""
    if found.baseline is None or found.candidate is None:
        return 0
    return min(abs(found.change) / (max(abs(found.baseline), abs(found.candidate)) or 1), 1)


def _in_words(found: Comparison, better: str | None) -> str | None:
    if found.direction and not better:
        return "higher" if found.direction == "more" else "lower"
    if found.verdict == INCONCLUSIVE and None in (found.baseline, found.candidate):
        return "no value"
    return found.verdict


def match_kernels(baseline: list[Row], candidate: list[Row]) -> list[KernelPair]:
    """The heaviest first. A side is None where a kernel has no partner, even by another name."""
    old, new = (
        {row["name"]: row["percent"] or 0 for row in side} for side in (baseline, candidate)
    )
    weights = {name: max(old.get(name, 0), new.get(name, 0)) for name in (*old, *new)}
    former = {name: name for name in old if name in new}
    former |= {after: before for before, after in renamed(old, new)}
    pairs: list[KernelPair] = [(former.get(name), name) for name in sorted(new)]
    pairs += [(name, None) for name in sorted(old.keys() - former.values())]
    return sorted(pairs, key=lambda pair: -max(weights[name] for name in pair if name))


def _series(side: Row | None) -> Series:
    if side is None or side["mean"] is None:
        return Series(None, [])
    mean = Mean(side["mean"], side["dispatches"], side["stddev"])
    return Series(side["unit"], [mean.value], mean=mean)
