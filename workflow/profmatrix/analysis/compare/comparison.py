"""What the judge says about one figure. Its fields are the columns of `comparisons`."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from profmatrix.store.database import Row
from profmatrix.store.schema import Columns

OUTPUT_DIFFERS = "output_differs"
SKIPPED = "skipped"  # a benchmark
# `unjudged` marks a blind spot: under the gate it is exit status 4.
# `floor` marks a verdict that the threshold alone would not have given.
# `unprofiled` marks a regression whose culprit one more profiler could find.
NoteKind = Literal[
    "warning",
    "no_verdict",
    "unjudged",
    "measured_apart",
    "advice",
    "floor",
    "culprit",
    "cause",
    "unprofiled",
    "suite",  # about all of its benchmarks
    "remark",
]


class Note(NamedTuple):
    kind: NoteKind
    text: str

    def __str__(self) -> str:
        return f"warning: {self.text}" if self.kind == "warning" else self.text


@dataclass(eq=False, slots=True)  # a trace can make hundreds of thousands
class Comparison:
    record_id: str | None = None
    baseline_build: str = ""
    candidate_build: str = ""
    program: str = ""
    params: str = "{}"
    profiler: str | None = None
    baseline_run: str | None = None
    candidate_run: str | None = None
    scope: str = ""
    name: str = ""
    metric: str | None = None
    unit: str | None = None
    baseline: float | None = None
    candidate: float | None = None
    ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    rounds: int | None = None
    paired: bool = False
    verdict: str | None = None
    culprit: str | None = None
    culprit_share: float | None = None
    culprit_source: str | None = None
    threshold: float | None = None
    status: str = "ok"
    is_headline: bool = False
    notes: list[Note] = field(default_factory=list)
    gates: bool = False
    direction: str | None = None  # of a clear change, better or not: `more` or `less`
    title: str | None = None  # these two are the metric's
    role: str | None = None
    cause: str | None = None
    culprit_path: list[str] | None = None
    culprit_lines: str | None = None  # the file's name, then the lines of `culprit_source`
    culprit_diff: str | None = None
    culprit_rank: int | None = None

    @property
    def is_whole_run(self) -> bool:
        return self.scope in ("program", "counter")

    @property
    def has_failed(self) -> bool:
        return self.status not in ("ok", OUTPUT_DIFFERS, SKIPPED)

    @property
    def change(self) -> float:
        return (self.candidate or 0) - (self.baseline or 0)

    def add_note(self, kind: NoteKind, text: str) -> None:
        self.notes.append(Note(kind, text.replace("; ", ", ")))

    def as_dict(self) -> Row:
        return dict(zip(_FIELDS, _values_of(self), strict=True))

    def row(self) -> Row:
        if not self.notes:
            return {**self.as_dict(), "note": None, "notes": None}
        typed = [note._asdict() for note in self.notes]
        return {**self.as_dict(), "note": "; ".join(map(str, self.notes)), "notes": typed}

    @classmethod
    def from_values(cls, values: tuple[Any, ...]) -> Comparison:
        """From a row of the table, without `note`, and with `notes` as JSON."""
        found = cls(*values)
        notes: Any = found.notes
        found.notes = list(_parsed_notes(notes)) if notes else []
        return found


@lru_cache(1024)  # rows share their notes
def _parsed_notes(text: str) -> tuple[Note, ...]:
    return tuple(Note(**note) for note in json.loads(text))


def _columns(name: str, annotation: str) -> Columns:
    if name == "notes":
        return {"note": "VARCHAR", name: "STRUCT(kind VARCHAR, text VARCHAR)[]"}
    kinds = {"str": "VARCHAR", "float": "DOUBLE", "int": "INTEGER", "bool": "BOOLEAN"}
    kinds["list[str]"] = "VARCHAR[]"
    return {name: kinds[annotation.removesuffix(" | None")]}


_FIELDS = [each.name for each in fields(Comparison)]
_values_of = attrgetter(*_FIELDS)
COLUMNS = {k: v for f in fields(Comparison) for k, v in _columns(f.name, str(f.type)).items()}
