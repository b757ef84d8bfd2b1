"""One run from Nsight Compute's files. Several pages of one report give each launch once."""

from __future__ import annotations

import json
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Unavailable
from profmatrix.profilers.common.demangle import span_names
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.ncu import reports
from profmatrix.profilers.ncu.metrics import DURATION
from profmatrix.profilers.ncu.page import KernelLaunch, Page
from profmatrix.profilers.ncu.parsing import read_page
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

_REGISTERS, _UNITS = "launch__registers_per_thread", "launch__sm_count"
_STATIC, _DYNAMIC = (f"launch__shared_mem_per_block_{kind}" for kind in ("static", "dynamic"))
_BLOCKS, _THREADS = "launch__grid_size", "launch__block_size"
_OF_SPANS = (DURATION, _REGISTERS, _UNITS, _STATIC, _DYNAMIC, _BLOCKS, _THREADS)
_FOLDERS = re.compile(r"(?<![\w/:.])(?:[A-Z]:)?(?:[/\\][\w.+@~-]+)+[/\\]")
_ROUNDING = 0.01  # the details page gives a time in three digits


@dataclass
class _Span:
    launch: KernelLaunch
    facts: dict[str, float]

    def row(self, span_id: int) -> dict[str, Any]:
        launch, facts = self.launch, self.facts
        threads = launch.threads or [round(facts.get(_THREADS, 0))]
        blocks = launch.blocks or [round(facts.get(_BLOCKS, 0))]
        row = {
            "span_id": span_id,
            "kind": "kernel",
            "category": "CUDA",
            **span_names(launch.name),
            "device": f"GPU {launch.device}",
            "pid": launch.pid,
            "context": launch.context,
            "stream": launch.stream,
            "queue": None if launch.stream is None else str(launch.stream),
            "dispatch_id": launch.number,
            "registers": _bounded(facts.get(_REGISTERS), 31),
        }
        if _STATIC in facts:
            row["lds_bytes"] = _bounded(facts[_STATIC] + facts.get(_DYNAMIC, 0), 31)
        for axis, size, count in zip("xyz", threads, blocks, strict=False):
            row[f"workgroup_{axis}"] = _bounded(size, 31) or None
            row[f"grid_{axis}"] = _bounded(size * count, 62) or None
        if self.duration:
            row["attributes"] = json.dumps({"duration_ns": self.duration})
        return row

    @property
    def duration(self) -> int | None:
        return _bounded(self.facts.get(DURATION), 53) or None


def read_run(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    pages = [page for source in sources for page in _pages(source, sources)]
    errors = list(dict.fromkeys(error for page in pages for error in page.errors))
    if not any(page.launches for page in pages):
        raise _no_launch(sources, errors)
    # The page with the most metrics has the most digits too, so it comes first.
    pages.sort(key=lambda page: -len(page.measures))
    run = _Run()
    for page in pages:
        run.add(page)
    yield from run.batches(all(page.are_chosen for page in pages if page.launches))
    if errors:
        yield RunFacts(failure=f"Nsight Compute reported an error: {_without_folders(errors[0])}")


def _pages(source: Source, among: Sequence[Source]) -> list[Page]:
    if not reports.is_report(source):
        return [read_page(source)]
    try:
        ncu = reports.find_ncu().path
    except Unavailable as reason:
        if any(
            other.name.startswith(f"{source.stem.name}.")
            for other in among
            if not reports.is_report(other)
        ):
            return []  # its export lies beside it
        raise InputError(
            f"only ncu can read Nsight Compute's own reports, and {reason}",
            source.path,
            "offset 0",
            hint=f"Export it, which needs no GPU: {reports.export_command(source.path)}",
        ) from None
    with tempfile.TemporaryDirectory(prefix="profmatrix-") as scratch:
        report = source.path
        if source.gzipped or not report.suffix.startswith(".ncu-rep"):
            report = Path(scratch) / "report.ncu-rep"
            with source.open() as original, report.open("wb") as copy:
                shutil.copyfileobj(original, copy)
        try:
            return [read_page(Source(p)) for p in reports.export_pages(ncu, report, Path(scratch))]
        except InputError as error:
            raise InputError(error.cause, source.path, hint=error.hint) from None


def _no_launch(sources: Sequence[Source], errors: list[str]) -> InputError:
    cause = "it holds no profiled kernel"
    if any("ERR_NVGPUCTRPERM" in error for error in errors):
        cause = f"{cause}, since {reports.NOT_PERMITTED}"
    elif errors:
        cause = f"{cause}; Nsight Compute says: {errors[0]}"
    hint = "With --export, the figures are in the .ncu-rep file: import that."
    path = sources[0].path if sources else None
    return InputError(cause, path, hint=None if errors else hint)


class _Run:
    def __init__(self) -> None:
        self._spans: list[_Span] = []
        self._earlier: dict[tuple[int | None, int, str], list[int]] = {}
        self._names: dict[str, int] = {}
        self._units: dict[str, str] = {}
        self._cells: list[np.ndarray] = []  # a counter's number above a span's
        self._values: list[np.ndarray] = []

    def add(self, page: Page) -> None:
        launches, measures, values = page.values()
        facts: list[dict[str, float]] = [{} for _ in page.launches]
        numbers = np.zeros(len(page.measures), np.int64)
        collected = set(np.unique(measures).tolist())
        for measure, position in page.measures.items():
            numbers[position] = self._names.setdefault(measure.name, len(self._names))
            if "__" in measure.name and position in collected:
                self._units.setdefault(measure.name, measure.unit)
            if measure.name in _OF_SPANS:
                own = measures == position
                for launch, value in zip(launches[own].tolist(), values[own].tolist(), strict=True):
                    facts[launch].setdefault(measure.name, value)
        first_new = len(self._spans)
        spans = map(_Span, page.launches, facts)
        span_ids = np.array([self._span_id(span, first_new) for span in spans], np.int64)
        self._cells.append(numbers[measures] << 32 | span_ids[launches])
        self._values.append(values)

    def batches(self, are_chosen: bool) -> Iterator[Batch]:
        cells, first = np.unique(np.concatenate(self._cells), return_index=True)
        names = pa.DictionaryArray.from_arrays(
            (cells >> 32).astype(np.int32), pa.array(list(self._names), pa.string())
        )
        values = np.concatenate(self._values)[first]
        yield Batch(
            "counters", pa.table({"span_id": cells & 0xFFFFFFFF, "name": names, "value": values})
        )
        rows = [span.row(span_id) for span_id, span in enumerate(self._spans)]
        yield from batches_of("spans", rows)
        # A replayed launch has no start, so it has no place on a timeline, and counts as a total.
        yield from batches_of(
            "span_totals",
            (
                {name: row[name] for name in ("kind", "name", "device")}
                | {"calls": 1, "stddev_ns": 0}
                | dict.fromkeys(("total_ns", "min_ns", "max_ns"), span.duration)
                for row, span in zip(rows, self._spans, strict=True)
                if span.duration
            ),
        )
        yield from batches_of("devices", self._devices(are_chosen))
        if untimed := sum(span.duration is None for span in self._spans):
            message = f"{untimed} of {len(rows)} launches have no duration ({DURATION})"
            yield finding("warning", message, count=untimed)
        yield from batches_of("findings", self._advice(rows))

    def _span_id(self, span: _Span, first_new: int) -> int:
        launch = span.launch
        alike = self._earlier.setdefault((launch.pid, launch.number, launch.name), [])
        for span_id in alike:
            known = self._spans[span_id]
            times = known.duration, span.duration
            is_same = None in times or math.isclose(times[0] or 0, times[1] or 0, rel_tol=_ROUNDING)
            if span_id < first_new and is_same:
                known.facts = span.facts | known.facts
                known.launch.rules = known.launch.rules or launch.rules
                return span_id
        alike.append(len(self._spans))
        self._spans.append(span)
        return alike[-1]

    def _devices(self, are_chosen: bool) -> Iterator[dict[str, Any]]:
        units = {n: unit for n, unit in self._units.items() if not n.startswith("device__")}
        for number, span in {span.launch.device: span for span in self._spans[::-1]}.items():
            major, minor = [*re.findall(r"\d+", span.launch.capability or ""), "0", "0"][:2]
            yield {
                "device": f"GPU {number}",
                "type": "GPU",
                "name": span.launch.model or None,
                "architecture": "sm_unknown" if major == "0" else f"sm_{major}{minor}",
                "compute_units": _bounded(span.facts.get(_UNITS), 31),
                "attributes": json.dumps({"units": units, "are_chosen": are_chosen}),
            }

    def _advice(self, rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """The rules' texts on each kernel's longest launch, the heaviest kernel first."""
        totals: Counter[str] = Counter()
        longest: dict[str, _Span] = {}
        for row, span in zip(rows, self._spans, strict=True):
            totals[row["name"]] += span.duration or 0
            if (span.duration or 0) > (longest.setdefault(row["name"], span).duration or 0):
                longest[row["name"]] = span
        for name, _ in totals.most_common():
            label = re.split(r"(?<=\w)[<(]", name.removeprefix("void "))[0].rpartition("::")[2]
            for kind, text in dict.fromkeys(longest[name].launch.rules):
                if kind != "ERR":  # a rule that crashed, with paths of the tool's own files
                    message = f"{label[:60]}: {_without_folders(' '.join(text.split()))}"
                    yield {
                        "kind": "advice",
                        "message": message,
                        "function": name,
                        "signature": kind,
                    }


def _bounded(value: float | None, bits: int) -> int | None:
    return round(value) if value is not None and 0 <= value < 2**bits - 1 else None


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("", text)
