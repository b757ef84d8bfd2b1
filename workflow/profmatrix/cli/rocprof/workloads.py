"""Imports ck-rocprof's workload folders when a verb first names them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from profmatrix.cli.common import note
from profmatrix.errors import InputError
from profmatrix.profilers.rocprof_compute import folders
from profmatrix.store.files import read_json, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import read_records


def import_if_needed(results: Path, builds: Sequence[str], workloads: Mapping[str, Path]) -> None:
    stored = _current_records(results)
    for name in builds:
        if name not in stored and name not in workloads:
            known = ", ".join(sorted({*stored, *workloads}))
            raise InputError(
                f"no build or workload is called {name!r}",
                hint=f"Known names: {known}." if known else "There are none yet; `run` makes one.",
            )
    for name in dict.fromkeys(builds):
        folder = workloads.get(name)
        if folder and (name not in stored or _has_changed(results, name, stored[name], folder)):
            from profmatrix.campaign.importing import import_build

            if not any(folder.rglob(f"{folders.SYSTEM_FILE}*")) and not _signature(folder):
                raise InputError(f"no data: {folders.COUNTER_FILE} is missing", folder)
            note(f"{name}: importing {folder}")
            import_build(results, name, [folder])
            remember_origin(results, name, folder)


def remember_origin(results: Path, name: str, folder: Path) -> None:
    origin = {"record_id": _current_records(results).get(name), "files": _signature(folder)}
    write_json(_origin_file(results, name), origin)


def is_origin(results: Path, name: str, folder: Path) -> bool:
    """Whether the build is what the folder holds now."""
    return _remembered(results, name, _current_records(results).get(name)) == _signature(folder)


def _has_changed(results: Path, name: str, record_id: str, folder: Path) -> bool:
    """False for a build that came from elsewhere: a folder of its name does not replace it."""
    files = _signature(folder)
    return bool(files) and _remembered(results, name, record_id) not in (None, files)


def _remembered(results: Path, name: str, record_id: str | None) -> Any:
    with suppress(OSError, InputError, KeyError, TypeError):
        origin = read_json(_origin_file(results, name))
        return origin["files"] if origin["record_id"] == record_id else None
    return None


def _signature(folder: Path) -> list[Any]:
    data = folders.folder_with_data(folder)
    names = (folders.SYSTEM_FILE, folders.COUNTER_FILE) if data else ()
    sources = (folders.find_file(data or folder, name) for name in names)
    states = (source.path.stat() for source in sources if source)
    return [[state.st_size, state.st_mtime_ns] for state in states]


def _current_records(results: Path) -> dict[str, str]:
    """The record that says what each build is now."""
    records = read_records(ResultsFolder(results.absolute()))
    return {entry.build: record.record_id for record in records for entry in record.builds}


def _origin_file(results: Path, name: str) -> Path:
    return ResultsFolder(results).work / "workloads" / f"{name}.json"
