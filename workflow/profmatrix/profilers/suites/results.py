"""What every harness's output comes to, and its tables."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, ClassVar

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding
from profmatrix.store.metrics import ITERATION_TIME, Metric, Noise

TIME = ITERATION_TIME.name
OK, SKIPPED, FAILED = "ok", "skipped", "failed"
NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9, "min": 60e9, "hr": 3600e9, "day": 864e11}
# They do not drift with the machine, but what is allocated once is spread over the iterations.
ALLOCATIONS = Noise((1.05, 0), (1.02, 0))
ALLOCATED_BYTES = Noise((1.1, 4), (1.05, 4), floor=4)
OTHER_FIGURES = Metric("*", better=None)
_LARGEST = 1e100
_MOST_NAMED = 5


def cost(name: str, noise: Noise = ITERATION_TIME.noise) -> Metric:
    return Metric(name, gates=True, noise=noise)


def rate(name: str) -> Metric:
    return Metric(name, better="more", gates=True)


def number(value: Any, scale: float = 1) -> float | None:
    """None for what is no finite number."""
    is_number = type(value) in (int, float) and abs(value) < _LARGEST
    return value * float(scale) if is_number and math.isfinite(value * scale) else None


@dataclass
class Totals:
    """What a file says of samples that it does not hold."""

    samples: int | None = None
    mean: float | None = None
    median: float | None = None
    stddev: float | None = None
    min: float | None = None
    max: float | None = None


@dataclass
class Figure:
    unit: str | None
    rounds: list[list[float]] = field(default_factory=list)  # a round's samples belong together
    totals: Totals | None = None

    @property
    def mean(self) -> float:
        if self.totals and self.totals.mean is not None:
            return self.totals.mean
        return fmean(value for samples in self.rounds for value in samples)


@dataclass
class Result:
    """One benchmark in one file."""

    name: str
    alias: str | None = None  # what it is still called where `name` has another prefix or suffix
    status: str = OK
    message: str | None = None
    iterations: int | None = None
    figures: dict[str, Figure] = field(default_factory=dict)

    def add(self, metric: str, unit: str | None, *samples: float | None) -> None:
        """The samples of one round."""
        if kept := [value for value in samples if value is not None]:
            self.figures.setdefault(metric, Figure(unit)).rounds.append(kept)

    def add_each(self, metric: str, unit: str | None, samples: Iterable[float | None]) -> None:
        for value in samples:
            self.add(metric, unit, value)

    def summarise(self, metric: str, unit: str | None, totals: Totals) -> None:
        """For a figure without samples. One value stands for them."""
        typical = totals.mean if totals.median is None else totals.median
        if metric not in self.figures and typical is not None:
            self.figures[metric] = Figure(unit, [[typical]], totals)

    def end(self, status: str, message: Any = None) -> Result:
        self.status, self.message = status, str(message).strip() if message else None
        return self


@dataclass
class Suite:
    """One file."""

    results: list[Result] = field(default_factory=list)
    is_cut: bool = False
    warnings: list[str] = field(default_factory=list)
    facts: RunFacts = field(default_factory=RunFacts)
    devices: list[dict[str, str]] = field(default_factory=list)


def numbered(names: Iterable[str]) -> list[str]:
    """A name that comes again gets #2, #3 and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique


def text_of(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


class SuiteReader(Reader):
    """A benchmark that several files have gets the samples of all."""

    primary_metric = TIME
    # For those that run live: the harness's own functions and modules, and which of them
    # call the code that is measured.
    frames: ClassVar[str] = ""
    loop: ClassVar[str] = ""

    def parse(self, source: Source) -> Suite:
        raise NotImplementedError

    def suite(self, source: Source) -> Suite:
        try:
            suite = self.parse(source)
            names = numbered(each.name.encode(errors="replace").decode() for each in suite.results)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            what = f"{error} is missing or unknown" if type(error) is KeyError else str(error)
            raise InputError(f"not as {self.name} writes it: {what}", source.path) from None
        for result, name in zip(suite.results, names, strict=True):
            result.name = name
            if result.status == OK and not result.figures:
                result.end(FAILED, "it has no figure that is a number")
        return suite

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        results: dict[str, list[Result]] = defaultdict(list)
        for source in sources:
            suite = self.suite(source)
            for result in suite.results:
                results[result.name].append(result)
            yield suite.facts
            yield from batches_of("devices", suite.devices)
            if suite.is_cut:
                whole = sum(result.status == OK for result in suite.results)
                text = f"{source.name} is cut off; its whole benchmarks were read ({whole:,})"
                yield finding("truncated", text)
            yield from (finding("warning", text) for text in suite.warnings)
        if not results:
            raise InputError("it holds no whole benchmark", sources[0].path)
        yield from _tables(results)


def _tables(results: dict[str, list[Result]]) -> Iterator[Batch]:
    states = [
        {key: getattr(_telling(same), key) for key in ("name", "alias", "status", "message")}
        | {"iterations": count if (count := same[0].iterations) and abs(count) < 2**63 else None}
        for same in results.values()
    ]
    yield from batches_of("benchmarks", states)
    for status in (FAILED, SKIPPED):
        if names := [str(row["name"]) for row in states if row["status"] == status]:
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            yield finding(
                f"{status}_benchmarks", f"{status}: {', '.join(names[:_MOST_NAMED])}{more}"
            )

    figures: dict[tuple[str, str], list[Figure]] = defaultdict(list)
    for name, same in results.items():
        for result in same if _telling(same).status == OK else ():
            for metric, figure in result.figures.items():
                figures[name, metric].append(figure)
    yield from batches_of(
        "measurements",
        (
            {"name": name, "metric": metric, "unit": parts[0].unit, "round": n, "value": value}
            for (name, metric), parts in figures.items()
            for n, samples in enumerate(each for part in parts for each in part.rounds)
            for value in samples
        ),
    )
    yield from batches_of(
        "benchmark_totals",
        (
            {"name": name, "metric": metric, **asdict(first.totals)}
            for (name, metric), (first, *others) in figures.items()
            if first.totals and not others
        ),
    )


def _telling(same: Sequence[Result]) -> Result:
    """A failure in any file counts."""
    return min(same, key=lambda result: [FAILED, OK, SKIPPED].index(result.status))
