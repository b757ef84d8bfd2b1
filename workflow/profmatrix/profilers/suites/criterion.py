"""criterion's folders: one for each benchmark, with `new` and the saved baselines in it."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.documents import whole_bytes
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites.results import (
    OTHER_FIGURES,
    TIME,
    Result,
    Suite,
    SuiteReader,
    Totals,
    cost,
    number,
)
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.metrics import ITERATION_TIME

_FILES = ("benchmark.json", "sample.json", "estimates.json", "tukey.json", "raw.csv")


class Criterion(SuiteReader):
    title = "criterion's folders"
    metrics = (ITERATION_TIME, cost("*/iter"), OTHER_FIGURES)

    def recognises(self, source: Source) -> bool:
        about = source.path.with_name(_FILES[0])
        return source.name in _FILES and about.is_file() and b'"group_id"' in Source(about).head

    def claim(self, sources: Sequence[Source]) -> list[Source]:
        """Also the reports and changes that criterion made of them."""
        homes = {each.path.parent.parent for each in sources if self.recognises(each)}
        return [
            each
            for each in sources
            if (each.path.parent.parent in homes and (self.recognises(each) or not each.named))
            or (homes and not each.named and "report" in each.path.parts[-3:-1])
        ]

    def read(self, sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
        saved: dict[Path, set[str]] = defaultdict(set)
        for source in filter(self.recognises, sources):
            saved[source.path.parent.parent].add(source.path.parent.name)
        chosen = []
        for home, names in saved.items():
            if "new" not in names and len(names) > 1:
                cause = f"it has several baselines and no `new`: {', '.join(sorted(names))}"
                raise InputError(cause, home, hint="Name the folders of one.")
            name = "new" if "new" in names else min(names)
            chosen.append(Source(home / name / _FILES[0]))
        return super().read(chosen)

    def parse(self, source: Source) -> Suite:
        about, samples, estimates = (_json(source.path.with_name(name)) for name in _FILES[:3])
        if about is None:
            return Suite(is_cut=True)
        parts = (about.get(key) for key in ("group_id", "function_id", "value_str"))
        result = Result(about.get("full_id") or "/".join(filter(None, parts)))
        unit = _unit(source.path.with_name(_FILES[4]))
        metric = TIME if unit == "ns" else f"{unit}/iter"
        if samples:
            counts, totals = (
                samples if type(samples) is list else map(samples.get, ("iters", "times"))
            )
            each = (number(total, 1 / count) for count, total in zip(counts, totals, strict=True))
            result.add_each(metric, unit, each)
            result.iterations = int(sum(counts))
        elif estimates:
            points = {
                key.lower(): part["point_estimate"] for key, part in estimates.items() if part
            }
            result.summarise(
                metric, unit, Totals(None, number(points["mean"]), number(points["median"]))
            )
        suite = Suite([result] if result.figures else [])
        text = f"the samples of {result.name} are missing or cut off"
        return suite if samples else replace(suite, warnings=[text])


def _json(path: Path) -> Any:
    """None for a file that is missing or cut off."""
    try:
        return json.loads(whole_bytes(Source(path))) if path.is_file() else None
    except (json.JSONDecodeError, RecursionError):
        return None


def _unit(raw: Path) -> str:
    """Only raw.csv tells of a custom measurement."""
    lines = Source(raw).head_text.splitlines()[:2] if raw.is_file() else []
    return next(csv.DictReader(lines), {}).get("unit") or "ns"
