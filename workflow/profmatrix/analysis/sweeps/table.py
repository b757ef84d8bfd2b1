"""A row for each point of a sweep, for one metric."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from profmatrix.analysis.sweeps import axes
from profmatrix.analysis.sweeps.points import Field, Point
from profmatrix.errors import InputError, choices
from profmatrix.stats.levels import Levels, Stint
from profmatrix.stats.verdict import REGRESSED, Estimate, floored
from profmatrix.store.database import Database, Row
from profmatrix.store.metrics import Metric, stored_declarations
from profmatrix.store.runs import failure_output

_STDERR_LINES = 5
_FEWEST_REPEATS = 3  # below this, a point measured apart counts as a single value


@dataclass
class Sweep:
    field: Field
    metric: Metric
    over: str | None
    rows: list[Row]  # one for each of the field's points

    @property
    def best(self) -> Row | None:
        return next((row for row in self.rows if row["best"]), None)

    @property
    def tied(self) -> list[Row]:
        """The nearest first."""
        rows = (row for row in self.rows if row["tied"])
        return sorted(rows, key=lambda row: abs((row["ratio"] or 1) - 1))


def sweep_of(
    database: Database, field: Field, metric: str | None = None, over: str | None = None
) -> Sweep:
    """By default the main metric, and over the parameter that counts threads or ranks, if any."""
    if metric is not None and metric not in field.metrics:
        hint = choices(metric, list(field.metrics))
        raise InputError(f"{field.program} has no metric {metric!r}", hint=hint)
    names = axes.names_of(field.points)
    if over is not None and over not in names:
        cause = f"{field.program} has no parameter {over!r}"
        raise InputError(cause, hint=choices(over, names) or "It has none.")
    name = metric or next(iter([*field.main_metrics, *field.metrics]), "wall_ns")
    ranking = _Ranking(database, field, name)
    rows = [ranking.row(point) for point in field.points]
    if best := next((row for row in rows if row["best"]), None):
        for row in rows:  # builds of the same bytes share a level, and only the first is named
            if row["best"] and row is not best:
                row["best"], row["tied"] = False, True
    if over := over or axes.width_of(field):
        for line in axes.lines_along(over, field.points):
            for index in line:
                rows[index] |= ranking.speedup(field.points[index], field.points[line[0]], over)
    return Sweep(field, ranking.metric, over, rows)


class _Ranking:
    def __init__(self, database: Database, field: Field, name: str) -> None:
        self._database, self._field = database, field
        profilers = [profiler for point in field.points for profiler in point.runs]
        self._profiler = field.metrics.get(name) or next(iter(profilers), "")
        points = field.every_point or field.points
        runs = [run for point in points for run in self._runs(point)]
        every = field.series(name)
        self._series = series = {
            r["run_id"]: every[r["run_id"]] for r in runs if r["run_id"] in every
        }
        unit = next((row["unit"] for row in series.values()), None)
        texts = dict.fromkeys(run["declared"] for run in runs)
        self.metric = stored_declarations(*texts, reported=field.reported).find(name, unit)
        self._is_exact = self.metric.noise.exact or all(row["exact"] for row in series.values())
        self._owners: dict[str, str] = {}  # builds of the same bytes share runs, and so a level
        for own in filter(None, map(self._runs, points)):
            first = self._owners.setdefault(own[0]["run_id"], own[0]["run_id"])
            for run in own:
                self._owners.setdefault(run["run_id"], first)
        stints = {
            run["run_id"]: _stint(self._key(point), run, series[run["run_id"]])
            for point in reversed(points)
            if self._trouble(point) is None
            for run in self._runs(point)
            if run["run_id"] in series
        }
        self._levels = Levels([stints[run] for run in sorted(stints, key=_age)], self._is_rate)
        self._levels.rank_only(set(map(self._key, field.points)))

    @property
    def _is_rate(self) -> bool:
        return self.metric.better == "more"

    def _runs(self, point: Point) -> list[Row]:
        return point.runs.get(self._profiler, [])

    def _key(self, point: Point) -> str | None:
        runs = self._runs(point)
        return self._owners[runs[0]["run_id"]] if runs and not self._trouble(point) else None

    def _trouble(self, point: Point) -> Row | None:
        if point.trouble:
            return {"status": point.trouble[0], "message": point.trouble[1], "run_id": None}
        return next((run for run in self._runs(point) if run["status"] != "ok"), None)

    def row(self, point: Point) -> Row:
        levels, key = self._levels, self._key(point)
        row: Row = dict.fromkeys(_OPTIONAL) | {
            "build": point.build,
            "program": self._field.program,
            "params": json.dumps(point.params, ensure_ascii=False),
            "metric": self.metric.name,
            "unit": self.metric.unit,
            "status": "ok",
            "best": False,
            "tied": False,
        }
        if trouble := self._trouble(point):
            output = trouble["run_id"] and failure_output(self._database.folder, trouble["run_id"])
            reason = "\n".join(
                [trouble["message"] or "", *(output or "").splitlines()[-_STDERR_LINES:]]
            )
            return row | {"status": trouble["status"], "reason": reason}
        if key not in levels.of:
            return row | {"status": "no_value", "reason": f"it has no {self.metric.name}"}
        value, best = levels.value(key), levels.ranked[0]
        low, high = (value, value) if self._is_exact else levels.interval(key) or (None, None)
        row |= {"value": value, "ci_low": low, "ci_high": high, "rounds": levels.of[key].rounds}
        row["median"] = self._series.get(key or "", {}).get("median")
        row |= {"best": key == best, "ratio": 1.0, "interleaved": self._are_linked(key, best)}
        if key != best:
            estimate = self._cautious(levels.against_best(key), key, best)
            least = floored(0, self.metric.noise.floor, estimate.baseline)
            row["ratio"] = estimate.ratio
            row["tied"] = estimate.verdict(least, self._is_rate) != REGRESSED
        return row

    def speedup(self, point: Point, first: Point, over: str) -> Row:
        """Nothing where the first point of its line has no value."""
        key, base = self._key(point), self._key(first)
        levels = self._levels
        if not all(each in levels.of and levels.value(each) > 0 for each in (key, base)):
            return {}
        sides = (key, base) if self._is_rate else (base, key)
        found = Estimate(1, 1, 1.0, 1.0, 1.0)
        if key != base:
            found = self._cautious(levels.ratio(*sides), *sides)
        size, least = (axes.number(each.params[over]) for each in (point, first))
        ideal = size / least if size and least and least > 0 else None
        efficiency = found.ratio and ideal and found.ratio / ideal
        bounds = {"speedup_low": found.low, "speedup_high": found.high}
        return {"speedup": found.ratio, **bounds, "ideal": ideal, "efficiency": efficiency}

    def _are_linked(self, first: object, second: object) -> bool:
        return self._is_exact or self._levels.of[first].group == self._levels.of[second].group

    def _cautious(self, estimate: Estimate, first: object, second: object) -> Estimate:
        """Widened by the metric's allowance for drift, unless their rounds were interleaved."""
        if self._is_exact:
            return replace(estimate, low=estimate.ratio, high=estimate.ratio)
        if estimate.ratio is None or (self._are_linked(first, second) and estimate.low is not None):
            return estimate
        rounds = min(self._levels.of[each].rounds for each in (first, second))
        noise = self.metric.noise
        factor, amount = noise.repeated if rounds >= _FEWEST_REPEATS else noise.single
        slack = amount / abs(estimate.baseline) if estimate.baseline else math.inf if amount else 0
        low, high = (estimate.ratio if x is None else x for x in (estimate.low, estimate.high))
        return replace(
            estimate, low=max(low / factor - slack, min(low, 0)), high=high * factor + slack
        )


_OPTIONAL = (
    *("value", "ci_low", "ci_high", "median", "rounds", "ratio", "interleaved", "reason"),
    *("speedup", "speedup_low", "speedup_high", "ideal", "efficiency"),
)


def _age(run_id: str) -> str:
    return run_id.partition("-")[2]


def _stint(point: object, run: Row, series: Row) -> Stint:
    turns: Sequence[int] = run["turns"] or ()
    places = [turns[n] if n < len(turns) else n for n in series["rounds"]]
    return Stint(point, run["heat"], places, series["values"])
