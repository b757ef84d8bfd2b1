"""A pair's cost split into functions, kernels or calls, and the rows that compare those parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.analysis.compare.evidence import Pair, Side, SpanTotals, scratch_table
from profmatrix.analysis.compare.judging import Figure, Series, judge
from profmatrix.analysis.queries import query
from profmatrix.store.database import Database
from profmatrix.store.metrics import DEVICE_TIME, Metric, Noise

_MOST_FUNCTION_ROWS = 200
_FEWEST_CALLS = 5
# For costs that come without their number of samples: a share of the total, and the few
# scheduler ticks for which any traced call can be held up.
_UNSAMPLED_SLACK = 0.02
_LEAST_SLACK_NS = 20e6
_HOST_SPANS = Noise(single=(1.5, 1e6))  # copies too, which wait for the host's memory
# One call can be held up by a page fault or for a few ticks, and nothing averages that out.
_LONE_CALLS = Noise(single=(3, 20e6))
_CALLS = Metric("calls", "count")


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
    path: list[str] | None = None  # outermost first, ending with the name
    interpreter: str | None = None  # the module, where the name is only a function of that
    lacks_caller: bool = False  # it is library code, and should have been charged to one
    listing: str | None = None  # the lines of `source`, numbered
    diff: str | None = None

    @property
    def is_not_users(self) -> bool:
        return self.lacks_caller or self.interpreter is not None


@dataclass(eq=False)
class Profile:
    pair: Pair
    scope: str
    metric: Metric  # with the noise of one part
    before: float  # the totals
    after: float
    exact: bool = False
    sampled: bool = False
    parts: list[Part] = field(default_factory=list)  # largest change first
    # What the later side's costs are multiplied by, to take out the machine's drift.
    drift_correction: float = 1.0
    blame: Blame | None = None  # for the direction in which the total moved
    is_work_alone: bool = False  # of several ranks, without their waiting and their messages
    rank: int | None = None  # the one whose work it is
    awaited_rank: int | None = None  # then its own change is a symptom, and it blames nothing
    rise: float | None = None  # where only that is of interest: of the parts that grew

    @property
    def samples(self) -> int:
        """Of both sides."""
        return sum(s.samples or 0 for part in self.parts for s in (part.before, part.after) if s)

    @property
    def runs(self) -> tuple[str, str]:
        """The cheaper one first."""
        first, second = self.pair.baseline.run_id, self.pair.candidate.run_id
        return (first, second) if self.change > 0 else (second, first)

    @property
    def is_counted(self) -> bool:
        return not self.sampled and self.metric.unit != "ns"

    @property
    def change(self) -> float:
        return self.rise or self.after * self.drift_correction - self.before

    def rising_part(self) -> Profile | None:
        """Of a count that fell in all. Instructions differ in cost, so time may follow these."""
        if self.scope != "function" or not self.is_counted or self.is_work_alone or self.change > 0:
            return None
        rise = sum(max(part.change, 0) for part in self.parts)
        return replace(self, rise=rise) if rise else None


def load_profiles(database: Database, pairs: Sequence[Pair]) -> list[Profile]:
    costed = [profile for pair in pairs if (profile := _cost_profile(pair))]
    if costed:
        _load_functions(database, costed)
    return [profile for pair in pairs for profile in _span_profiles(pair)] + costed


def part_comparisons(profile: Profile) -> list[Comparison]:
    """They share the pair's alpha, apart from its whole-run figures, and none of them gates."""
    comparisons = []

    def add(part: Part, metric: Metric, before: Series | None, after: Series | None) -> None:
        figure = Figure(profile.scope, part.name, metric, before, after, len(profile.parts))
        comparisons.append(judge(figure, profile.pair.terms))

    if profile.scope == "function":
        for part in profile.parts[:_MOST_FUNCTION_ROWS]:
            add(part, profile.metric, part.before, part.after)
        return comparisons
    for part in profile.parts:
        sides, calls = (part.before, part.after), (part.calls_before, part.calls_after)
        if profile.metric.unit == "ns":
            is_lone = profile.scope != "kernel" and part.has_few_calls
            noise = _LONE_CALLS if is_lone else profile.metric.noise
            add(part, Metric("total_ns", "ns", "total", noise=noise), *sides)
            if any(means := list(map(_per_call, sides, calls))):
                add(part, Metric("mean_ns", "ns", "per call", noise=noise), *means)
        if any(calls):
            add(part, _CALLS, *calls)
    return comparisons


def _cost_profile(pair: Pair) -> Profile | None:
    first, second = _cost_totals(pair, pair.baseline), _cost_totals(pair, pair.candidate)
    name = pair.main_metric(first, second)
    if name is None or pair.metrics.find(name).role == "errors":  # those are matched one by one
        return None
    before, after = first[name], second[name]
    metric, totals = pair.metrics.find(name, after.unit), (before.values[0], after.values[0])
    if sampled := after.samples is not None:
        noise = Noise()
    elif after.unit == "ns":
        noise = Noise(single=(1.5, max(_LEAST_SLACK_NS, _UNSAMPLED_SLACK * max(totals))))
    else:
        noise = Noise(single=(metric.noise.single[0], _UNSAMPLED_SLACK * max(totals)))
    exact = metric.noise.exact or (before.exact and after.exact)
    metric = replace(metric, noise=noise, gates=False)
    return Profile(pair, metric.parts, metric, *totals, exact, sampled)


def _cost_totals(pair: Pair, side: Side) -> dict[str, Series]:
    """A peak of zero comes without any costs, and is a profile all the same."""
    empty = {
        cost: series
        for name, series in side.figures.items()
        if (cost := pair.metrics.find(name).split_as) and not any(series.values)
    }
    return empty | side.cost_totals


def _load_functions(database: Database, profiles: Sequence[Profile]) -> None:
    columns = dict.fromkeys(("baseline_run", "candidate_run", "metric"), "VARCHAR")
    listed = [{**p.pair.label, "id": n, "metric": p.metric.name} for n, p in enumerate(profiles)]
    scratch_table(database, "compared_profiles", {"id": "INTEGER", **columns}, listed)
    calls = {p.metric.name for p in profiles if p.scope != "function" or p.metric.role == "calls"}
    whole = {"whole": " ".join(calls)}
    changes = database.connection.execute(query(__file__, "cost_changes"), whole)
    for number, name, before, after, *samples, calls_before, calls_after in changes.fetchall():
        profile = profiles[number]
        costs = (
            None
            if cost is None
            else Series(profile.metric.unit, [cost], (0,), profile.exact, count)
            for cost, count in zip((before, after), samples, strict=True)
        )
        counts = (
            None if count is None else Series("count", [count], exact=True)
            for count in (calls_before, calls_after)
        )
        profile.parts.append(Part(name, *costs, *counts))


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
        metric = Metric(f"{kind}_ns", "ns", noise=DEVICE_TIME if kind == "kernel" else _HOST_SPANS)
        profiles.append(Profile(pair, kind, metric, first, second, parts=parts))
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
