"""The raw file of a suite that was timed live: each benchmark's figures, round by round."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from profmatrix.store.batches import Batch, RunFacts, batches_of
from profmatrix.store.files import from_fields, read_json, write_draft_json
from profmatrix.store.metrics import Metric, metrics_text, stored_declarations

SHEET_FILE = "benchmarks.json"


@dataclass
class Profiled:
    method: str  # the tool's version and options
    profile_run: str | None = None
    message: str | None = None  # why there is none, or what is wrong with it
    iterations: int | None = None  # that its costs are scaled to: the same on both sides
    executed: int | None = None


@dataclass
class Entry:
    name: str
    status: str = "ok"
    message: str | None = None
    iterations: int | None = None
    alpha: float | None = None
    stopping: str | None = None
    attempt: int = 1
    rounds: int = 0
    units: dict[str, str | None] = field(default_factory=dict)
    values: dict[str, dict[str, float]] = field(default_factory=dict)  # by metric, then round
    profiles: dict[str, Profiled] = field(default_factory=dict)  # by profiler


@dataclass
class Sheet:
    metrics: tuple[Metric, ...]
    entries: dict[str, Entry] = field(default_factory=dict)

    def write(self, raw: Path) -> None:
        raw.mkdir()
        content = {"metrics": metrics_text(self.metrics)}
        entries = list(map(asdict, self.entries.values()))
        write_draft_json(raw / SHEET_FILE, {**content, "entries": entries})

    @classmethod
    def read(cls, raw: Path) -> Sheet:
        content = read_json(raw / SHEET_FILE)
        sheet = cls(stored_declarations(content["metrics"]).declared)
        for fields in content["entries"]:
            entry = sheet.entries[fields["name"]] = from_fields(Entry, fields)
            entry.profiles = {n: from_fields(Profiled, p) for n, p in fields["profiles"].items()}
        return sheet

    def batches(self) -> Iterator[Batch | RunFacts]:
        yield RunFacts(metrics=self.metrics)
        entries = self.entries.values()
        columns = ("name", "status", "message", "iterations", "alpha", "stopping")
        yield from batches_of("benchmarks", ({c: getattr(e, c) for c in columns} for e in entries))
        yield from batches_of(
            "measurements",
            (
                {"name": e.name, "metric": m, "unit": e.units[m], "round": int(n), "value": value}
                for e in entries
                for m, values in e.values.items()
                for n, value in values.items()
            ),
        )
        shown = ("profile_run", "message", "iterations", "executed")
        yield from batches_of(
            "benchmark_profiles",
            (
                {"name": e.name, "profiler": name, **{c: getattr(each, c) for c in shown}}
                for e in entries
                for name, each in e.profiles.items()
            ),
        )
