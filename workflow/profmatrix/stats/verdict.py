"""An estimated ratio, and what it says against a threshold."""

from __future__ import annotations

from dataclasses import dataclass

CAMPAIGN_ALPHA = 0.05

REGRESSED = "regressed"
IMPROVED = "improved"
UNCHANGED = "unchanged"
INCONCLUSIVE = "inconclusive"
ADDED = "added"
REMOVED = "removed"


@dataclass(slots=True)
class Estimate:
    """Candidate ÷ baseline. A bound is None where the data give none, infinite over a zero."""

    baseline: float
    candidate: float
    ratio: float | None
    low: float | None = None
    high: float | None = None

    def direction(self, threshold: float) -> str | None:
        """`more` or `less`, where the whole interval is past the threshold."""
        if self.low is None or self.high is None:
            return None
        return "more" if self.low > 1 + threshold else "less" if self.high < 1 - threshold else None

    def verdict(self, threshold: float, higher_is_better: bool = False) -> str:
        if self.low is None or self.high is None:
            return INCONCLUSIVE
        if direction := self.direction(threshold):
            return IMPROVED if (direction == "more") == higher_is_better else REGRESSED
        if self.low >= 1 - threshold and self.high <= 1 + threshold:
            return UNCHANGED
        return INCONCLUSIVE


def floored(threshold: float, floor: float, baseline: float) -> float:
    """The threshold, raised so that a difference under `floor` stays within it."""
    return max(threshold, floor / baseline) if baseline > 0 else threshold


def ratio_of(baseline: float, change: float) -> float:
    """The ratio that a change makes; above 1 for a rise, even from zero or below."""
    if baseline == 0:
        return 1.0 if change == 0 else change * float("inf")
    return 1 + change / abs(baseline)


def exact_estimate(baseline: float, candidate: float) -> Estimate:
    ratio = candidate / baseline if baseline > 0 else ratio_of(baseline, candidate - baseline)
    return Estimate(baseline, candidate, ratio, ratio, ratio)
