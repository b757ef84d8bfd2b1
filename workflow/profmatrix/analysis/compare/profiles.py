"""A pair's cost split into functions, kernels or calls, and the rows that compare those parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

from profmatrix.analysis.compare import metrics
from profmatrix.analysis.compare.evidence import Pair, Series, Side, SpanTotals, scratch_table
from profmatrix.analysis.compare.judging import judge, new_row
from profmatrix.analysis.compare.metrics import Caution
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database, Row

_MOST_FUNCTION_ROWS = 200
_FEWEST_CALLS = 5
# For costs that come without their number of samples: a share of the total, and the few
# scheduler ticks for which any traced call can be held up.
_UNSAMPLED_SLACK = 0.02
_LEAST_SLACK_NS = 20e6


@dataclass
class Part:
    """A function, kernel or call. A side is None where it did not run."""

    name: str
    before: Series | None
    after: Series | None
    calls_before: Series | None = None
    calls_after: Series | None = None

    @cached_property
    def costs(self) -> tuple[float, float]:
        before, after = (median(s.values) if s else 0.0 for s in (self.before, self.after))
        return before, after

    @property
    def change(self) -> float:
        return self.costs[1] - self.costs[0]

    @property
    def has_few_calls(self) -> bool:
        sides = self.calls_before, self.calls_after
        return all(calls and sum(calls.values) < _FEWEST_CALLS for calls in sides)


@dataclass
class Blame:
    name: str
    change: float  # its size, without what inlining moved
    share: float
    source: str | None = None
    rival: str | None = None  # grew alike, and only one of the two by inlining
    is_called_more: bool = False  # on the costlier side
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Profile:
    pair: Pair
    scope: str
    metric: str
    unit: str | None
    before: float  # the totals
    after: float
    caution: Caution
    exact: bool = False
    sampled: bool = False
    parts: list[Part] = field(default_factory=list)  # largest change first
    # What the later side's costs are multiplied by, to take out the machine's drift.
    drift_correction: float = 1.0
    blame: Blame | None = None  # for the direction in which the total moved

    @property
    def samples(self) -> int:
        """Of both sides."""
        return sum(s.samples or 0 for part in self.parts for s in (part.before, part.after) if s)

    @property
    def is_counted(self) -> bool:
        return not self.sampled and self.unit != "ns"

    @property
    def change(self) -> float:
        return self.after * self.drift_correction - self.before


def load_profiles(database: Database, pairs: Sequence[Pair]) -> list[Profile]:
    costed = [profile for pair in pairs if (profile := _cost_profile(pair))]
    if costed:
        _load_functions(database, costed)
    return [profile for pair in pairs for profile in _span_profiles(pair)] + costed


def part_rows(profile: Profile) -> list[Row]:
    pair, rows = profile.pair, []

    def add(part: Part, metric: str, unit: str | None, sides: Sequence[Series | None]) -> None:
        row = new_row(pair, profile.scope, part.name, metric, unit)
        caution = Caution() if metric == "calls" else profile.caution
        if unit == "ns" and profile.scope not in ("kernel", "function") and part.has_few_calls:
            caution = metrics.LONE_CALLS
        rows.append(judge(row, pair, sides[0], sides[1], caution, among=len(profile.parts)))

    if profile.scope == "function":
        for part in profile.parts[:_MOST_FUNCTION_ROWS]:
            add(part, profile.metric, profile.unit, (part.before, part.after))
        return rows
    for part in profile.parts:
        sides, calls = (part.before, part.after), (part.calls_before, part.calls_after)
        if profile.unit == "ns":
            add(part, "total_ns", "ns", sides)
            if any(means := list(map(_per_call, sides, calls))):
                add(part, "mean_ns", "ns", means)
        if any(calls):
            add(part, "calls", "count", calls)
    return rows


def _cost_profile(pair: Pair) -> Profile | None:
    first, second = _cost_totals(pair.baseline), _cost_totals(pair.candidate)
    metric = pair.main_metric(first, second)
    if metric is None or metric == metrics.ERRORS:  # errors are matched one by one
        return None
    before, after = first[metric], second[metric]
    totals = before.values[0], after.values[0]
    primaries = pair.baseline.primary_metric, pair.candidate.primary_metric
    scope = next((s for name, s in metrics.CALL_SCOPES.items() if name in primaries), "function")
    sampled = after.samples is not None
    if sampled:
        caution = Caution()
    elif after.unit == "ns":
        caution = Caution(single=(1.5, max(_LEAST_SLACK_NS, _UNSAMPLED_SLACK * max(totals))))
    else:
        factor, _ = metrics.caution_for(metric, after.unit).single
        caution = Caution(single=(factor, _UNSAMPLED_SLACK * max(totals)))
    exact = before.exact and after.exact
    return Profile(pair, scope, metric, after.unit, *totals, caution, exact, sampled)


def _cost_totals(side: Side) -> dict[str, Series]:
    """A peak of zero comes without any costs, and is a profile all the same."""
    empty = {
        metric.removeprefix("peak_"): series
        for metric, series in side.figures.items()
        if metric == f"peak_{side.primary_metric}" and not any(series.values)
    }
    return empty | side.cost_totals


def _load_functions(database: Database, profiles: Sequence[Profile]) -> None:
    columns = dict.fromkeys(("baseline_run", "candidate_run", "metric"), "VARCHAR")
    listed = [{**p.pair.label, "id": n, "metric": p.metric} for n, p in enumerate(profiles)]
    scratch_table(database, "compared_profiles", {"id": "INTEGER", **columns}, listed)
    whole = {"whole": " ".join([*metrics.CALL_SCOPES, "calls"])}
    changes = database.connection.execute(query(__file__, "cost_changes"), whole)
    for number, name, before, after, *samples, calls_before, calls_after in changes.fetchall():
        profile = profiles[number]
        costs = (
            None if cost is None else Series(profile.unit, [cost], (0,), profile.exact, count)
            for cost, count in zip((before, after), samples, strict=True)
        )
        calls = (
            None if count is None else Series("count", [count], exact=True)
            for count in (calls_before, calls_after)
        )
        profile.parts.append(Part(name, *costs, *calls))


def _span_profiles(pair: Pair) -> list[Profile]:
    kinds = pair.baseline.spans.keys() | pair.candidate.spans.keys()
    profiles = []
    # Host spans are mostly waiting for the device, so they count only where there is none.
    for kind in ("kernel", "copy") if "kernel" in kinds else ("copy", "marker", "api"):
        if kind not in kinds:
            continue
        before, after = pair.baseline.spans.get(kind, {}), pair.candidate.spans.get(kind, {})
        rounds = [sorted({n for s in side.values() for n in s.rounds}) for side in (before, after)]
        parts = []
        for key, named in {**before, **after}.items():
            times, calls = zip(
                *map(_by_round, (before.get(key), after.get(key)), rounds), strict=True
            )
            parts.append(Part(named.name, *times, *calls))
        parts.sort(key=lambda part: (-abs(part.change), -part.costs[1], part.name))
        first, second = (sum(part.costs[side] for part in parts) for side in (0, 1))
        caution = metrics.DEVICE_TIME if kind == "kernel" else metrics.HOST_SPANS
        profiles.append(
            Profile(pair, kind, f"{kind}_ns", "ns", first, second, caution, parts=parts)
        )
    return profiles


def _by_round(totals: SpanTotals | None, rounds: list[int]) -> tuple[Series | None, Series | None]:
    """Time and calls in each round: zero in one where the name did not occur."""
    if totals is None:
        return None, None
    found = [dict(zip(totals.rounds, v, strict=True)) for v in (totals.total_ns, totals.calls)]
    times, calls = ([values.get(number, 0.0) for number in rounds] for values in found)
    return Series("ns", times, rounds), Series("count", calls, rounds, len(set(calls)) == 1)


def _per_call(times: Series | None, calls: Series | None) -> Series | None:
    if times is None or calls is None:
        return None
    kept = [index for index, count in enumerate(calls.values) if count]
    means = [times.values[index] / calls.values[index] for index in kept]
    return Series("ns", means, [times.rounds[index] for index in kept]) if kept else None
