"""What a metric means. Its producer declares that once, and a run keeps the declarations."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from profmatrix.store.files import from_fields

# What explaining a change may use a figure as. `work` counts instructions, `reported` is
# printed by the program, and `placement` is its share of time on one kind of core.
Role = Literal[
    "wall", "iteration", "user", "system", "work", "calls", "errors", "reported", "placement"
]


@dataclass(frozen=True)
class Noise:
    """How much of a difference says nothing about the program."""

    # Between sides measured apart: a factor and an amount, for single and for repeated values.
    single: tuple[float, float] = (1.5, 0)
    repeated: tuple[float, float] = (1.25, 0)
    floor: float = 0  # a smaller difference is no change, even between interleaved sides
    least: float = 0  # a smaller difference may be a change, but gets no verdict
    exact: bool = False  # in every run; a measurement can also say so of itself


EXACT = Noise(exact=True)
DEVICE_TIME = Noise(single=(1.25, 0))
# GNU time counts in 10 ms; where a file lies in memory can move a process's start by 0.1 ms.
HOST_TIME = Noise((1.5, 10e6), (1.25, 1e6), floor=0.1e6)
EVENTS = Noise((1.5, 10), (1.25, 10), floor=10)


@dataclass(frozen=True)
class Metric:
    name: str  # with `*`, it declares all that match, and that have `unit` if that is given
    unit: str | None = None
    title: str = ""  # by default, the name
    better: Literal["less", "more"] | None = "less"
    gates: bool = False  # whether a regression stops a merge
    noise: Noise = Noise()
    over_ranks: Literal["sum", "max", "mean"] = "sum"
    role: Role | None = None
    place: int = 9  # among a cell's figures that gate; the first is its headline
    awaited: bool = True  # if it gates, whether rounds go on until it has a verdict
    parts: str = "function"  # the scope of its rows in `costs`
    split_as: str | None = None  # the metric in `costs` that adds up to it, if not itself
    method: str = ""  # how it was taken, where that changes its value
    extends: str | None = None  # it is compared only where it says more than this figure


# The sum of a run's kernel spans, whichever tool traced them.
KERNEL_TIME = Metric("kernel_ns", "ns", "kernel time", gates=True, noise=DEVICE_TIME, place=1)
ITERATION_TIME = Metric("time_ns", "ns", "time", gates=True, role="iteration", place=0)
_OF_EVERY_RUN = (
    KERNEL_TIME,
    Metric("*", "ns", noise=HOST_TIME),
    Metric("*", "count", noise=EVENTS),
    Metric("*", "ratio", over_ranks="mean"),
    Metric("*", "%", over_ranks="mean"),
)


class Declarations:
    """The first one that fits a metric counts; where none does, its unit decides."""

    def __init__(self, metrics: Iterable[Metric] = ()) -> None:
        self.declared = tuple(metrics)
        self.all = (*self.declared, *_OF_EVERY_RUN)
        self.named = {m.name: m for m in reversed(self.all) if "*" not in m.name}
        self.find = cache(self._find)

    def _find(self, name: str, unit: str | None = None) -> Metric:
        fitting = (m for m in self.all if m.unit in (None, unit) and fnmatchcase(name, m.name))
        found = self.named.get(name) or next(fitting, Metric(name))
        unit = found.unit if unit is None else unit
        return replace(found, name=name, unit=unit, title=found.title or name)


def reported_metric(name: str, settings: Mapping[str, Any]) -> Metric:
    """One of a program's `metrics` in the config."""
    better: Any = "more" if settings.get("higher_is_better") else "less"
    return Metric(name, settings.get("unit"), name, better, gates=True, role="reported")


@cache
def metrics_text(metrics: tuple[Metric, ...]) -> str:
    """JSON, without what is as by default: each run holds a copy."""
    usual = asdict(Metric(""))
    return json.dumps([{k: v for k, v in asdict(m).items() if v != usual[k]} for m in metrics])


@cache
def stored_declarations(*texts: str | None, reported: str | None = None) -> Declarations:
    """From runs' `metrics_text` and, ahead of them, a record's `metrics` of their program."""
    metrics = [reported_metric(*entry) for entry in json.loads(reported or "{}").items()]
    for fields in (entry for text in texts for entry in json.loads(text or "[]")):
        noise = {k: tuple(v) if type(v) is list else v for k, v in fields.get("noise", {}).items()}
        metrics.append(from_fields(Metric, {**fields, "noise": from_fields(Noise, noise)}))
    return Declarations(metrics)
