"""Copies other results folders into this one. They are only read."""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.files import write_draft_json
from profmatrix.store.folder import ResultsFolder, checked_name, is_name
from profmatrix.store.locks import sole_campaign
from profmatrix.store.records import PairEntry, Record, read_records, save_record
from profmatrix.store.runs import MERGED_FROM, draft_run, read_run
from profmatrix.store.sources import source_tree

_MOST_NAMED = 5


@dataclass
class Arrival:
    """What one folder brings."""

    source: ResultsFolder
    records: list[Record]  # all of them, as they are called here
    new: list[Record] = field(default_factory=list)
    runs: int = 0  # that were copied
    faults: Counter[str] = field(default_factory=Counter)  # what could not be

    @property
    def builds(self) -> list[str]:
        return list(dict.fromkeys(build.build for each in self.new for build in each.builds))


def merge_folders(results: Path, paths: Sequence[Path], prefix: str | None) -> list[Arrival]:
    """Nothing is written unless every folder can be merged.

    A record comes after its runs, each by a rename, so a merge that was stopped can be repeated.
    """
    if prefix is not None:
        checked_name(prefix)
    arrivals = [_arrival(results, path, prefix) for path in dict.fromkeys(map(Path.resolve, paths))]
    _find_new(arrivals, [], prefix)  # before there is a folder to leave behind
    folder = ResultsFolder.create(results)
    with sole_campaign(folder):
        _find_new(arrivals, read_records(folder), prefix)
        for arrival in arrivals:
            for record in arrival.new:
                for run_id in sorted(record.run_ids()):
                    _copy_run(arrival, folder, run_id, record.merged_from)
                for tree in {build.sources for build in record.builds if build.sources}:
                    files = {tree, *source_tree(arrival.source, tree).values()}
                    _copy_files(arrival.source.sources, folder.sources, files)
                save_record(folder, record)
    return arrivals


def _arrival(results: Path, path: Path, prefix: str | None) -> Arrival:
    if path == results.resolve():
        raise InputError("this is the folder to merge into", path, hint="Give other --results.")
    if not ResultsFolder(path).exists():
        inner = path / "results"
        hint = f"Its results are in {inner}." if ResultsFolder(inner).exists() else None
        raise InputError("not a profmatrix results folder", path, hint=hint)
    source = ResultsFolder.existing(path)
    records = [
        replace(record, merged_from=record.merged_from or str(path), config=None, note=None)
        for record in read_records(source)
    ]
    for record in records:
        if not all(map(is_name, record.run_ids())):
            raise InputError(f"the record {record.record_id} is damaged: it names no run", path)
    return Arrival(source, [_prefixed(each, prefix) for each in records] if prefix else records)


def _prefixed(record: Record, prefix: str) -> Record:
    def named(build: str) -> str:
        return checked_name(f"{prefix}-{build}")

    def paired(pairs: list[PairEntry]) -> list[PairEntry]:
        return [
            replace(
                p, baseline_build=named(p.baseline_build), candidate_build=named(p.candidate_build)
            )
            for p in pairs
        ]

    # Its time stays, and with that its place among the records.
    mark = hashlib.sha256(f"{prefix} {record.record_id}".encode()).hexdigest()[:6]
    return replace(
        record,
        record_id=f"{record.record_id.partition('-')[0]}-{mark}",
        campaign=f"{prefix}-{record.campaign}",
        baseline=record.baseline and named(record.baseline),
        builds=[
            replace(build, build=named(build.build), entry=build.entry and named(build.entry))
            for build in record.builds
        ],
        cells=[replace(cell, build=named(cell.build)) for cell in record.cells],
        sweeps=[replace(cell, build=named(cell.build)) for cell in record.sweeps],
        pairs=paired(record.pairs),
        neighbours=paired(record.neighbours),
    )


def _find_new(arrivals: Sequence[Arrival], held: Sequence[Record], prefix: str | None) -> None:
    """A name may arrive again only from a folder that has the record which now holds it."""
    known = {record.record_id for record in held}
    holders = {
        build.build: (each.record_id, "this folder") for each in held for build in each.builds
    }
    for arrival in arrivals:
        own = {record.record_id for record in arrival.records}
        arrival.new = [record for record in arrival.records if record.record_id not in known]
        clashes = defaultdict(list)
        for name in arrival.builds:
            if name in holders and holders[name][0] not in own:
                clashes[holders[name][1]].append(name)
        for place, names in clashes.items():
            listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
            how = "another --prefix" if prefix else "--prefix P, and its builds arrive as P-NAME"
            raise InputError(
                f"{place} also has a build called {listed}, so nothing was merged",
                arrival.source.root,
                hint=f"Merge this folder by itself with {how}.",
            )
        known |= own
        for record in arrival.new:
            holder = record.record_id, str(arrival.source.root)
            for build in record.builds:
                holders[build.build] = max(holder, holders.get(build.build, holder))


def _copy_run(arrival: Arrival, folder: ResultsFolder, run_id: str, origin: str | None) -> None:
    source, target = arrival.source, folder.run_folder(run_id)
    if target.exists():
        return
    try:
        run = read_run(source, run_id)
    except InputError:
        arrival.faults["runs are missing or damaged there, and count as failed"] += 1
        return
    run.details = {MERGED_FROM: origin, **run.details}
    sets = [f"{name}.json" for name in (run.reads or {}).get("sets", ())]
    _copy_files(source.reads, folder.reads, sets)
    with draft_run(folder, run_id) as draft:
        top = source.run_folder(run_id)
        for path in _plain_entries(top, arrival.faults):
            copy = draft / path.relative_to(top)
            copy.mkdir() if path.is_dir() else shutil.copyfile(path, copy)
        write_draft_json(draft / "run.json", vars(run))
        folder.runs.mkdir(exist_ok=True)
        draft.rename(target)
    arrival.runs += 1


def _plain_entries(top: Path, faults: Counter[str]) -> Iterator[Path]:
    """Parents first. A link in someone else's folder could bring in any of the user's files."""
    with os.scandir(top) as entries:
        for entry in list(entries):
            if entry.is_dir(follow_symlinks=False):
                yield Path(entry.path)
                yield from _plain_entries(Path(entry.path), faults)
            elif entry.is_file(follow_symlinks=False):
                yield Path(entry.path)
            else:
                faults["links or special files in runs were left out"] += 1


def _copy_files(source: Path, target: Path, names: Iterable[str]) -> None:
    """Those that are named after their content; a result does without any that is lost."""
    for name in filter(is_name, names):
        path = source / name
        if not (target / name).exists() and path.is_file() and not path.is_symlink():
            target.mkdir(exist_ok=True)
            draft = target / f".{secrets.token_hex(8)}"
            try:
                shutil.copyfile(path, draft).replace(target / name)
            finally:
                draft.unlink(missing_ok=True)
