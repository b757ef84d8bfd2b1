"""ck-rocprof's folder of workloads, one for each name, imported when a verb first names them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from profmatrix.cli.common import note
from profmatrix.errors import InputError
from profmatrix.profilers.rocprof_compute import folders, installation
from profmatrix.store.files import read_json, write_json
from profmatrix.store.folder import ResultsFolder, is_name
from profmatrix.store.records import read_records


def workload_folders() -> dict[str, Path]:
    root = installation.workload_root()
    found = sorted(root.iterdir()) if root.is_dir() else []
    return {path.name: path for path in found if path.is_dir() and is_name(path.name)}


def import_if_needed(results: Path, builds: Sequence[str]) -> None:
    """Also again, where the folder that a build came from has changed since."""
    stored, workloads = _current_records(results), workload_folders()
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
    """The build is this folder's for as long as nothing else takes its name."""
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
