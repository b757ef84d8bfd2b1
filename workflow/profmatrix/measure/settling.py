"""What a pair's rounds show so far, on the terms on which they will be judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from profmatrix.measure.task import Task
from profmatrix.stats import stopping
from profmatrix.stats.paired import fewest_rounds, paired_estimate, rounds_to_outvote_one
from profmatrix.stats.tails import Tail, worse_tail
from profmatrix.stats.verdict import INCONCLUSIVE, REGRESSED, Estimate, floored
from profmatrix.store.gates import threshold_of, under_gate
from profmatrix.store.metrics import Metric

Figures = Mapping[Metric, Sequence[float]]  # the main one first: a value a round
_MOST_OF_THE_ROUNDS = 0.75


class _Figure(NamedTuple):
    metric: Metric
    before: Sequence[float]
    after: Sequence[float]
    threshold: float
    among: int = 1

    def tail(self, alpha: float) -> Tail | None:
        if not self.metric.gates or self.metric.better is None:
            return None
        noise, is_rate = self.metric.noise.single, self.metric.better == "more"
        limit = self._limit(median(self.before))
        return worse_tail(self.before, self.after, limit, alpha / self.among, noise, is_rate)

    def verdict(self, alpha: float) -> str:
        centre = paired_estimate(self.before, self.after, alpha / self.among)
        found = self._verdict(centre)
        if found != REGRESSED and (tail := self.tail(alpha)):
            return self._verdict(tail.applied_to(centre))
        return found

    def is_mostly_worse(self) -> bool:
        rounds = zip(self.before, self.after, strict=True)
        verdicts = [self._verdict(Estimate(a, b, b / a, b / a, b / a)) for a, b in rounds if a > 0]
        return verdicts.count(REGRESSED) >= _MOST_OF_THE_ROUNDS * len(self.before)

    def _verdict(self, estimate: Estimate) -> str:
        return estimate.verdict(self._limit(estimate.baseline), self.metric.better == "more")

    def _limit(self, baseline: float) -> float:
        return floored(self.threshold, self.metric.noise.floor, baseline)


class Standing:
    """`why` is the reason for which the rounds end, if they end now."""

    def __init__(self, before: Figures, after: Figures, task: Task, why: str) -> None:
        gate = task.gate
        figures = [
            _Figure(under_gate(m, gate), values, after[m], threshold_of(m, gate, task.threshold))
            for m, values in before.items()
            if m in after and not m.extends
        ]
        alarming = [
            metric.gates
            and not metric.noise.exact
            and stopping.can_alarm([*a, *b], threshold, metric.noise.floor)
            for metric, a, b, threshold, _ in figures
        ]
        self.rounds = rounds = max(map(len, before.values()), default=0)
        whole = [
            figure._replace(among=among)
            for figure, among in zip(figures, stopping.divisors_of_alpha(alarming), strict=True)
            if len(figure.before) == len(figure.after) == rounds
        ]
        self._gating = [figure for figure in whole if figure.metric.gates]
        self._awaited = [f for f in self._gating if f.metric.awaited or task.gated] or whole[:1]
        self._alpha = stopping.alpha_at_stop(task.attempts_alpha(), rounds, why)

    def verdicts(self) -> set[str]:
        return {figure.verdict(self._alpha) for figure in self._awaited}

    def rounds_needed(self, despite_one: bool = False) -> int:
        """For every figure to have an interval."""
        among = max((figure.among for figure in self._gating), default=1)
        return (rounds_to_outvote_one if despite_one else fewest_rounds)(self._alpha / among)

    def has_suspect_tail(self) -> bool:
        return any((t := figure.tail(self._alpha)) and t.is_suspect for figure in self._gating)

    def open_figures(self) -> list[_Figure]:
        """Those that gate, and that more rounds may settle. A regression is not tried again."""
        verdicts = [figure.verdict(self._alpha) for figure in self._gating]
        if REGRESSED in verdicts:
            return []
        return [f for f, v in zip(self._gating, verdicts, strict=True) if v == INCONCLUSIVE]
