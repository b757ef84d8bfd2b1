"""Records: which build had which runs in a campaign, a `run` or an `import`."""

from __future__ import annotations

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.store.files import from_fields, now, read_json, read_json_or_empty, write_json
from profmatrix.store.folder import ResultsFolder, is_name
from profmatrix.store.runs import read_run

DEFAULT_THRESHOLD = 0.02


@dataclass
class BuildEntry:
    build: str
    commit: str | None = None
    commit_order: int | None = None  # the commit's number of ancestors
    subject: str | None = None
    status: str = "ok"
    message: str | None = None
    sources: str | None = None  # their digest in store/sources.py
    committed_at: str | None = None
    params: str = "{}"  # JSON text
    entry: str | None = None  # the config's entry, where that has parameters


@dataclass
class ProgramEntry:
    program: str
    threshold: float = DEFAULT_THRESHOLD
    same_output: bool = False
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # unit, higher_is_better
    gate: dict[str, float] | None = None  # by metric, its threshold
    gate_optional: list[str] = field(default_factory=list)  # named for other programs' sake
    widths: list[str] = field(default_factory=list)  # the parameters that count threads or ranks
    harness: str | None = None


@dataclass
class CellEntry:
    build: str
    program: str
    params: str  # JSON text
    profiler: str
    run_id: str


@dataclass
class PairEntry:
    """The two runs to compare for a cell. One id twice means two builds with one key."""

    baseline_build: str
    candidate_build: str
    program: str
    params: str
    profiler: str
    baseline_run: str
    candidate_run: str


@dataclass
class ProfileEntry:
    """The profile of one benchmark, which the run of a suite names."""

    run_id: str


@dataclass
class Record:
    kind: str  # campaign, run or import
    campaign: str
    builds: list[BuildEntry]
    programs: list[ProgramEntry] = field(default_factory=list)
    cells: list[CellEntry] = field(default_factory=list)
    pairs: list[PairEntry] = field(default_factory=list)
    baseline: str | None = None
    neighbours: list[PairEntry] = field(default_factory=list)  # along `revs`; only for `history`
    sweeps: list[CellEntry] = field(default_factory=list)  # each run of each point that raced
    profiles: list[ProfileEntry] = field(
        default_factory=list, compare=False
    )  # follow from the runs
    created_at: str = field(default_factory=now, compare=False)
    record_id: str = field(default="", compare=False)
    config: str | None = field(default=None, compare=False)  # from the results folder
    note: str | None = field(default=None, compare=False)  # whose build names it took
    merged_from: str | None = None  # the results folder in which it was made

    def __post_init__(self) -> None:
        if not self.record_id:
            self.record_id = re.sub(r"\D", "", self.created_at) + "-" + secrets.token_hex(3)

    def run_ids(self) -> set[str]:
        pairs = (*self.pairs, *self.neighbours)
        in_pairs = {run for pair in pairs for run in (pair.baseline_run, pair.candidate_run)}
        return (
            in_pairs
            | {cell.run_id for cell in (*self.cells, *self.sweeps)}
            | {p.run_id for p in self.profiles}
        )


def again_slot(first_run: str, run_id: str) -> str:
    """Stands for a later run of the point that has this first one."""
    return f"{first_run}+{run_id}"


def filled_sweeps(entries: Iterable[CellEntry], made: Mapping[str, str]) -> list[CellEntry]:
    """With runs in place of their slots, and in one order, so that equal records compare equal."""
    later = defaultdict(list)
    for slot, run_id in made.items():
        if "+" in slot:
            later[slot.partition("+")[0]].append(run_id)
    filled = (
        CellEntry(**vars(entry) | {"run_id": run_id})
        for entry in entries
        for first in [made.get(entry.run_id, entry.run_id)]
        for run_id in (first, *later.get(first, ()))
    )
    return sorted(filled, key=lambda entry: tuple(vars(entry).values()))


def record_path(folder: ResultsFolder, record_id: str) -> Path:
    return folder.records / f"{record_id}.json"


def record_paths(folder: ResultsFolder) -> list[Path]:
    """Oldest first. The last record that names a build says what that build is now."""
    return sorted(folder.records.glob("[0-9]" * 20 + "-*.json"))


def record_json(record: Record) -> dict[str, Any]:
    return {
        name: [vars(entry) for entry in value] if isinstance(value, list) else value
        for name, value in vars(record).items()
    }


def record_from_json(content: dict[str, Any]) -> Record:
    kinds = {"builds": BuildEntry, "programs": ProgramEntry, "cells": CellEntry, "pairs": PairEntry}
    kinds |= {"neighbours": PairEntry} if "neighbours" in content else {}
    kinds |= {"profiles": ProfileEntry} if "profiles" in content else {}
    kinds |= {"sweeps": CellEntry} if "sweeps" in content else {}
    entries: dict[str, Any] = {
        name: [from_fields(kind, values) for values in content[name]]
        for name, kind in kinds.items()
    }
    return from_fields(Record, {**content, **entries})


def save_record(folder: ResultsFolder, record: Record) -> None:
    record.profiles = _profiles_of_suites(folder, record)
    write_json(record_path(folder, record.record_id), record_json(record))


def _profiles_of_suites(folder: ResultsFolder, record: Record) -> list[ProfileEntry]:
    suites = {each.program for each in record.programs if each.harness}
    runs = {cell.run_id for cell in record.cells if cell.program in suites}
    runs |= {pair.baseline_run for pair in record.pairs if pair.program in suites}
    named: set[str] = set()
    for run_id in runs:
        with suppress(InputError):
            named.update(filter(is_name, read_run(folder, run_id).profile_runs))
    return [ProfileEntry(each) for each in sorted(named) if folder.run_folder(each).exists()]


def confirm_record(folder: ResultsFolder, record_id: str) -> None:
    """A campaign has just found what this record says."""
    write_json(folder.work / "confirmed.json", {**confirmations(folder), record_id: now()})


def confirmations(folder: ResultsFolder) -> dict[str, str]:
    return read_json_or_empty(folder.work / "confirmed.json")


def read_record(path: Path) -> Record:
    try:
        return record_from_json({**read_json(path), "record_id": path.stem})
    except (InputError, KeyError, TypeError):
        raise InputError(
            "this record is damaged",
            path,
            hint="Delete it; the next campaign finds its runs again.",
        ) from None


def read_records(folder: ResultsFolder) -> list[Record]:
    return [read_record(path) for path in record_paths(folder)]
