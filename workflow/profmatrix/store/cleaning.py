"""Removes builds, old records and raw files: only ever what profmatrix wrote."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.files import folder_size, read_json_or_empty, remove_tree
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    PairEntry,
    Record,
    confirmations,
    read_records,
    record_path,
    record_paths,
    save_record,
)
from profmatrix.store.runs import read_run
from profmatrix.store.sources import unused_sources
from profmatrix.store.tables import damaged_file, read_manifest

_BUILD_FOLDER = re.compile(r"(from-)?[0-9a-f]{16}")
_OUR_TIMELINE = re.compile(r"campaign\.svg|.*-[0-9a-f]{8}\.svg")


def remove_builds(folder: ResultsFolder, names: Collection[str], cutoff: str | None = None) -> int:
    """Of all records, or those from before `cutoff`. Runs that other builds share stay.

    Like the others here, it returns the bytes freed.
    """
    records = read_records(folder)
    chosen = _older(folder, records, cutoff) if cutoff else records
    return _take_out(folder, records, {record.record_id: names for record in chosen})


def remove_older(folder: ResultsFolder, cutoff: str) -> tuple[int, list[str]]:
    """Records from before `cutoff`, and the old runs that no later one needs.

    Imported builds stay, as they may be the only copy; their names are returned too.
    """
    records = read_records(folder)
    spared, gone = set(), {}
    for record in _older(folder, records, cutoff):
        imported = _imported_builds(folder, record)
        gone[record.record_id] = {build.build for build in record.builds} - imported
        spared |= imported
    freed = _take_out(folder, records, gone)
    unused = set(folder.run_ids()) - _runs_of(read_records(folder))
    freed += remove_runs(folder, [run for run in unused if _is_older(folder, run, cutoff)])
    return freed, sorted(spared)


def remove_records(folder: ResultsFolder, gone: list[Record], kept: list[Record]) -> int:
    freed = sum(_remove(record_path(folder, record.record_id)) for record in gone)
    return freed + remove_runs(folder, _runs_of(gone) - _runs_of(kept))


def remove_runs(folder: ResultsFolder, run_ids: Iterable[str]) -> int:
    return sum(_remove(folder.run_folder(run_id)) for run_id in run_ids)


def remove_built_folders(folder: ResultsFolder, before: float | None = None) -> int:
    """They are a cache: a campaign builds them again."""
    built = [path for path in folder.builds.glob("*") if _BUILD_FOLDER.fullmatch(path.name)]
    if before is not None:
        built = [p for p in built if p.stat().st_mtime < before and not p.name.startswith("from-")]
    return sum(map(_remove, built))


def remove_raw_files(folder: ResultsFolder, names: Collection[str], cutoff: str | None) -> int:
    """Only of runs whose tables are whole, so that nothing is lost but a later reconversion."""
    run_ids: Iterable[str] = folder.run_ids()
    if names:
        cells = (cell for record in read_records(folder) for cell in record.cells)
        run_ids = {cell.run_id for cell in cells if cell.build in names}
    freed = 0
    for run_id in run_ids:
        run_folder = folder.run_folder(run_id)
        if run_folder.is_symlink() or not (run_folder / "raw").is_dir():
            continue
        if cutoff and not _is_older(folder, run_id, cutoff):
            continue
        manifest = read_manifest(run_folder)
        if manifest and not manifest.error and not damaged_file(run_folder, manifest):
            freed += _remove(run_folder / "raw")
    return freed


def remove_everything(folder: ResultsFolder) -> int:
    freed = sum(map(_remove, record_paths(folder))) + remove_runs(folder, folder.run_ids())
    freed += remove_unused_reads(folder)
    for name in ("dag", "campaigns", "drafts", "snakemake.log", "digests.json", "confirmed.json"):
        freed += _remove(folder.work / name)
    freed += remove_built_folders(folder) + remove_unused_sources(folder)
    return freed + remove_rendered(folder) + _remove(folder.database)


def remove_unused_reads(folder: ResultsFolder) -> int:
    used = set()
    for run_id in folder.run_ids():
        with suppress(InputError):
            used.update((read_run(folder, run_id).reads or {}).get("sets", ()))
    sets = folder.reads.glob("[0-9a-f]" * 16 + ".json")
    return sum(_remove(path) for path in sets if path.stem not in used)


def remove_unused_sources(folder: ResultsFolder) -> int:
    """A built folder that is kept would have to be built again without its sources."""
    trees = [build.sources for record in read_records(folder) for build in record.builds]
    trees += [read_json_or_empty(p).get("sources") for p in folder.builds.glob("*/built.json")]
    return sum(map(_remove, unused_sources(folder, trees)))


def remove_rendered(folder: ResultsFolder) -> int:
    timelines = [path for path in folder.timelines.glob("*") if _OUR_TIMELINE.fullmatch(path.name)]
    return sum(map(_remove, [folder.report, *timelines, *folder.table_files.values()]))


def _older(folder: ResultsFolder, records: list[Record], cutoff: str) -> list[Record]:
    confirmed = confirmations(folder)
    return [each for each in records if confirmed.get(each.record_id, each.created_at) < cutoff]


def _imported_builds(folder: ResultsFolder, record: Record) -> set[str]:
    if record.kind == "import":
        return {build.build for build in record.builds}
    imported = set()
    for name, run_id in {cell.build: cell.run_id for cell in record.cells}.items():
        with suppress(InputError):
            if read_run(folder, run_id).imported:
                imported.add(name)
    return imported


def _take_out(
    folder: ResultsFolder, records: list[Record], names: Mapping[str, Collection[str]]
) -> int:
    """`names` has the builds to remove from each record."""
    after = [_without(record, names.get(record.record_id, ())) for record in records]
    freed = 0
    for old, new in zip(records, after, strict=True):
        if not new.builds:
            freed += _remove(record_path(folder, old.record_id))
        elif new != old:
            save_record(folder, new)
    return freed + remove_runs(folder, _runs_of(records) - _runs_of(after))


def _without(record: Record, names: Collection[str]) -> Record:
    def kept(pairs: list[PairEntry]) -> list[PairEntry]:
        return [
            p for p in pairs if p.baseline_build not in names and p.candidate_build not in names
        ]

    return replace(
        record,
        builds=[build for build in record.builds if build.build not in names],
        cells=[cell for cell in record.cells if cell.build not in names],
        pairs=kept(record.pairs),
        neighbours=kept(record.neighbours),
        sweeps=[cell for cell in record.sweeps if cell.build not in names],
        baseline=None if record.baseline in names else record.baseline,
    )


def _runs_of(records: Iterable[Record]) -> set[str]:
    return set().union(*(record.run_ids() for record in records))


def _is_older(folder: ResultsFolder, run_id: str, cutoff: str) -> bool:
    with suppress(InputError):
        return read_run(folder, run_id).started_at < cutoff
    return False


def _remove(path: Path) -> int:
    """A link goes, never what it points to."""
    if path.is_dir() and not path.is_symlink():
        size = folder_size(path)
        remove_tree(path)
        return size
    size = path.lstat().st_size if path.exists() else 0
    path.unlink(missing_ok=True)
    return size
