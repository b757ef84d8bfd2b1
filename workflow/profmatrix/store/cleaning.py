"""Removes builds, old records and raw files: only ever what profmatrix wrote."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.files import folder_size, remove_tree
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    Record,
    confirmations,
    read_records,
    record_path,
    record_paths,
    save_record,
)
from profmatrix.store.runs import read_run
from profmatrix.store.tables import damaged_file, read_manifest

_BUILD_FOLDER = re.compile(r"(from-)?[0-9a-f]{16}")
_OUR_TIMELINE = re.compile(r"campaign\.svg|.*-[0-9a-f]{8}\.svg")


def remove_builds(folder: ResultsFolder, names: Collection[str]) -> int:
    """Returns the bytes freed. Runs that other builds share stay."""
    before = read_records(folder)
    after = [_without(record, names) for record in before]
    for old, new in zip(before, after, strict=True):
        if not new.builds:
            record_path(folder, old.record_id).unlink()
        elif new != old:
            save_record(folder, new)
    return _remove_runs(folder, _runs_of(before) - _runs_of(after))


def save_replacing(folder: ResultsFolder, record: Record) -> None:
    """Save a `run` or an `import`, then drop the earlier ones of that name. Campaigns stay."""
    earlier = read_records(folder)
    save_record(folder, record)
    replaced = [r for r in earlier if r.kind != "campaign" and r.campaign == record.campaign]
    _remove_records(folder, replaced, [record, *(r for r in earlier if r not in replaced)])


def remove_older(folder: ResultsFolder, cutoff: str) -> int:
    """Records from before `cutoff`, and the old runs and built folders that no later one needs."""
    records = read_records(folder)
    confirmed = confirmations(folder)
    dates = [(confirmed.get(record.record_id, record.created_at), record) for record in records]
    kept = [record for date, record in dates if date >= cutoff]
    freed = _remove_records(folder, [record for date, record in dates if date < cutoff], kept)
    unused = set(folder.run_ids()) - _runs_of(kept)
    return freed + _remove_runs(folder, [run for run in unused if _is_older(folder, run, cutoff)])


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
        if not (run_folder / "raw").is_dir() or (cutoff and not _is_older(folder, run_id, cutoff)):
            continue
        manifest = read_manifest(run_folder)
        if manifest and not manifest.error and not damaged_file(run_folder, manifest):
            freed += _remove(run_folder / "raw")
    return freed


def remove_everything(folder: ResultsFolder) -> int:
    freed = sum(map(_remove, record_paths(folder))) + _remove_runs(folder, folder.run_ids())
    freed += remove_unused_reads(folder)
    for name in ("dag", "campaigns", "drafts", "snakemake.log", "digests.json", "finished.json"):
        freed += _remove(folder.work / name)
    return freed + remove_built_folders(folder) + remove_rendered(folder) + _remove(folder.database)


def remove_unused_reads(folder: ResultsFolder) -> int:
    used = set()
    for run_id in folder.run_ids():
        with suppress(InputError):
            used.update((read_run(folder, run_id).reads or {}).get("sets", ()))
    sets = folder.reads.glob("[0-9a-f]" * 16 + ".json")
    return sum(_remove(path) for path in sets if path.stem not in used)


def remove_rendered(folder: ResultsFolder) -> int:
    timelines = [path for path in folder.timelines.glob("*") if _OUR_TIMELINE.fullmatch(path.name)]
    return sum(map(_remove, [folder.report, *timelines, *folder.table_files.values()]))


def _without(record: Record, names: Collection[str]) -> Record:
    return replace(
        record,
        builds=[build for build in record.builds if build.build not in names],
        cells=[cell for cell in record.cells if cell.build not in names],
        pairs=[
            pair
            for pair in record.pairs
            if pair.baseline_build not in names and pair.candidate_build not in names
        ],
        baseline=None if record.baseline in names else record.baseline,
    )


def _runs_of(records: Iterable[Record]) -> set[str]:
    return set().union(*(record.run_ids() for record in records))


def _remove_records(folder: ResultsFolder, gone: list[Record], kept: list[Record]) -> int:
    freed = sum(_remove(record_path(folder, record.record_id)) for record in gone)
    return freed + _remove_runs(folder, _runs_of(gone) - _runs_of(kept))


def _is_older(folder: ResultsFolder, run_id: str, cutoff: str) -> bool:
    with suppress(InputError):
        return read_run(folder, run_id).started_at < cutoff
    return False


def _remove_runs(folder: ResultsFolder, run_ids: Iterable[str]) -> int:
    return sum(_remove(folder.run_folder(run_id)) for run_id in run_ids)


def _remove(path: Path) -> int:
    """A link goes, never what it points to."""
    if path.is_dir() and not path.is_symlink():
        size = folder_size(path)
        remove_tree(path)
        return size
    size = path.lstat().st_size if path.exists() else 0
    path.unlink(missing_ok=True)
    return size
