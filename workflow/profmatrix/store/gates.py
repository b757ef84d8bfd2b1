"""A config's `gate`: the metrics that stop a merge, in place of those that are declared to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from profmatrix.store.metrics import Declarations, Metric

Thresholds = Mapping[str, float]  # by metric


def gate_entry(name: str | None, role: str | None, gate: Thresholds) -> str | None:
    """The name under which the gate lists a metric. What stands for wall time goes by its name."""
    alike = "wall_ns" if role in ("wall", "iteration") else None
    return next((n for n in (name, alike) if n in gate), None)


def under_gate(metric: Metric, gate: Thresholds) -> Metric:
    if not gate:
        return metric
    return replace(metric, gates=bool(gate_entry(metric.name, metric.role, gate)), awaited=True)


def threshold_of(metric: Metric, gate: Thresholds, default: float) -> float:
    entry = gate_entry(metric.name, metric.role, gate)
    return gate[entry] if entry else default


class GatedDeclarations(Declarations):
    def __init__(self, declared: Declarations, gate: Thresholds) -> None:
        super().__init__(declared.all)
        self._gate = gate

    def _find(self, name: str, unit: str | None = None) -> Metric:
        return under_gate(super()._find(name, unit), self._gate)
