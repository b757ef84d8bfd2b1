"""Makes a pair of traces comparable before it is judged, and completes its rows afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from profmatrix.analysis.compare.comparison import Comparison, Note
from profmatrix.analysis.compare.evidence import Pair, SpanTotals
from profmatrix.analysis.compare.judging import Figure, Series, judge
from profmatrix.analysis.compare.traces.aligning import aligned, are_alike, divided
from profmatrix.analysis.compare.traces.explaining import explain, make_up_rows
from profmatrix.analysis.compare.traces.facts import Totals, TraceFacts, load_facts
from profmatrix.analysis.compare.traces.observing import notes_on, notes_on_pauses, step_times
from profmatrix.analysis.steps.tables import STEP_TIME
from profmatrix.stats.verdict import ADDED, REMOVED
from profmatrix.store.database import Database
from profmatrix.store.metrics import KERNEL_TIME, Declarations, Metric, Noise

_LEAST_LIKENESS = {"kernel": 0.15, "operator": 0.4}  # any two PyTorch programs share some
_STANDARD_ERRORS = 3
_OWN_SCOPES = ("operator", "collective", "host")
_LEAST_PART = 0.01  # of a step: a smaller change in idle time or communication gets no verdict


def prepare_traces(database: Database, pairs: Sequence[Pair]) -> dict[Pair, TracePair]:
    traced = [pair for pair in pairs if pair.is_ok and pair.baseline.spans and pair.candidate.spans]
    facts = load_facts(database) if traced else {}
    return {
        pair: TracePair(pair, (facts[pair.baseline.run_id], facts[pair.candidate.run_id]))
        for pair in traced
    }


class TracePair:
    """Changes the pair: it gains `step_ns`, and its parts become those of one step and rank."""

    def __init__(self, pair: Pair, sides: tuple[TraceFacts, TraceFacts]) -> None:
        self._pair, self._sides = pair, sides
        self._builds = pair.label["baseline_build"], pair.label["candidate_build"]
        # Interleaved rounds are better evidence than the steps of the last of them.
        self._is_in_rounds = any(side.is_in_rounds for side in sides)
        self._has_steps = all(side.steps for side in sides) and not self._is_in_rounds
        self._notes: list[Note] = []
        self._former_names: dict[str, dict[str, str]] = {}
        runs = [replace(run, figures=dict(run.figures)) for run in (pair.baseline, pair.candidate)]
        if self._has_steps:
            times, self._notes = step_times(sides)
            for build, run, side, series in zip(self._builds, runs, sides, times, strict=True):
                self._notes += notes_on(build, run, side)
                run.figures[STEP_TIME.name], run.primary_metric = series, STEP_TIME.name
            self._notes += notes_on_pauses(sides)
            self._notes.append(
                Note("remark", "kernels and operators are given for one step and rank")
            )
            self._declare_steps()

        self._parts: dict[str, tuple[Totals, Totals]] = {}
        for scope in {*runs[0].spans, *runs[1].spans, *_OWN_SCOPES}:
            given = [self._totals(scope, r.spans, s) for r, s in zip(runs, sides, strict=True)]
            first, second, self._former_names[scope] = aligned(
                given[0], given[1], scope == "kernel"
            )
            self._parts[scope] = first, second
        if ("kernel" in runs[0].spans) != ("kernel" in runs[1].spans):
            self._parts["operator"] = {}, {}  # one side's times are the host's
            build = self._builds["kernel" in runs[1].spans]
            self._notes.append(Note("warning", f"only {build} has kernels"))
        self._is_unrelated = self._are_unrelated()
        for place, run in enumerate(runs):
            run.spans = {
                scope: both[place]
                for scope, both in self._parts.items()
                if both[place] and scope not in _OWN_SCOPES
            }
        is_identity = pair.baseline is pair.candidate
        pair.baseline, pair.candidate = runs[0], runs[0 if is_identity else 1]

    def own_rows(self) -> Iterator[Comparison]:
        """The make-up of a step, then operators, collectives and host code."""
        noise = self._pair.metrics.find(STEP_TIME.name).noise
        least = _LEAST_PART * self._sides[0].mean("duration_ns") if self._has_steps else 0
        if self._has_steps:
            yield from make_up_rows(self._sides, replace(noise, least=least), self._pair.terms)
        for scope in _OWN_SCOPES:
            if scope != "operator" or all(self._parts[scope]):
                yield from self._part_rows(scope, least)

    def _part_rows(self, scope: str, least: float) -> Iterator[Comparison]:
        before, after = self._parts[scope]
        is_on_device = scope == "operator" and "kernel" in self._pair.candidate.spans
        factor, slack = KERNEL_TIME.noise.single if is_on_device else (1.5, least or 1e6)
        errors = [side.errors(scope) for side in self._sides if self._has_steps]
        parts = [(named.name, before.get(k), after.get(k)) for k, named in (before | after).items()]
        parts.sort(key=lambda part: (-abs(_time(part[2]) - _time(part[1])), part[0]))
        for name, old, new in parts:
            if scope == "host" and max(_time(old), _time(new)) < least:
                continue
            room = slack + _STANDARD_ERRORS * sum(side[name] for side in errors)
            for metric, first, second in _figures(scope, factor, room, old, new):
                yield judge(
                    Figure(scope, name, metric, first, second, len(parts)), self._pair.terms
                )

    def conclude(self, figures: Sequence[Comparison], details: Sequence[Comparison]) -> None:
        """Call it once the pair's rows have their verdicts and culprits."""
        details = [row for row in details if row.profiler == self._pair.label["profiler"]]
        for row in details:
            if former := self._former_names.get(row.scope, {}).get(row.name):
                row.add_note("remark", f"in {self._builds[0]} it is {former}")
        for row in figures:
            if row.name == STEP_TIME.name and self._has_steps:
                _forget_culprit(row)
                row.notes += self._notes
                if not self._is_unrelated:
                    explain(row, self._sides)
            elif row.name == KERNEL_TIME.name:
                row.scope = "program"
                self._qualify_kernel_time(row)
        if self._is_unrelated:
            for row in figures:
                _withhold(row, "the traces have too few kernels and operators in common")
            for row in details:
                if row.verdict not in (ADDED, REMOVED):
                    row.verdict = row.direction = None

    def _declare_steps(self) -> None:
        pair, step = self._pair, STEP_TIME
        if not all(side.steps[0]["is_on_device"] for side in self._sides):
            step = replace(step, noise=Noise())
        pair.declared = Declarations((step, replace(KERNEL_TIME, gates=False), *pair.declared.all))
        pair.gate_by(pair.gate)

    def _totals(self, scope: str, spans: dict[str, Totals], side: TraceFacts) -> Totals:
        if self._has_steps:
            return side.totals(scope)
        totals = side.operators if scope == "operator" else spans.get(scope, {})
        return divided(totals, side.ranks) if self._differing("ranks") else totals

    def _differing(self, what: str) -> str | None:
        """Such as "3 steps against 6"."""
        first, second = (s.ranks if what == "ranks" else s.step_count for s in self._sides)
        if self._is_in_rounds or first == second or not (first and second):
            return None
        return f"{first:,} {what[:-1] if first == 1 else what} against {second:,}"

    def _qualify_kernel_time(self, row: Comparison) -> None:
        if counts := " and ".join(filter(None, map(self._differing, ("steps", "ranks")))):
            _withhold(row, f"kernel time is the sum over {counts}")
        elif not self._is_in_rounds and bool(self._sides[0].steps) != bool(self._sides[1].steps):
            build = self._builds[bool(self._sides[1].steps)]
            row.add_note("warning", f"only {build} has steps: the traces may differ in length")

    def _are_unrelated(self) -> bool:
        """Two builds of one campaign run one program, whatever they call its kernels."""
        if self._pair.label["record_id"] or self._is_in_rounds:
            return False
        scopes = [scope for scope in _LEAST_LIKENESS if all(self._parts.get(scope, [None]))]
        return bool(scopes) and not any(
            are_alike(*self._parts[s], _LEAST_LIKENESS[s]) for s in scopes
        )


def _forget_culprit(row: Comparison) -> None:
    row.culprit = row.culprit_share = row.culprit_path = row.culprit_rank = row.cause = None
    row.notes = [note for note in row.notes if note.kind not in ("culprit", "cause", "advice")]


def _withhold(row: Comparison, why: str) -> None:
    row.verdict = row.direction = row.ci_low = row.ci_high = None
    _forget_culprit(row)
    row.add_note("unjudged" if row.gates else "no_verdict", f"no verdict: {why}")


def _time(totals: SpanTotals | None) -> float:
    return totals.total_ns[0] if totals else 0


def _figures(
    scope: str, factor: float, room: float, *sides: SpanTotals | None
) -> Iterator[tuple[Metric, Series | None, Series | None]]:
    title = {"host": "idle", "collective": "exposed"}.get(scope, "total")
    before, after = (Series("ns", side.total_ns) if side else None for side in sides)
    yield Metric("total_ns", "ns", title, noise=Noise((factor, room))), before, after
    if scope != "host":
        before, after = (
            Series("ns", [_time(side) / side.calls[0]]) if side else None for side in sides
        )
        room /= min(side.calls[0] for side in sides if side)
        yield Metric("mean_ns", "ns", "per call", noise=Noise((factor, room))), before, after
        before, after = (
            Series("count", side.calls, exact=True) if side else None for side in sides
        )
        yield Metric("calls", "count"), before, after
