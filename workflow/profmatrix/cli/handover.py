"""Passes a block that we do not compute to `rocprof-compute analyze`."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.families import AMD
from profmatrix.analysis.counters.workloads import load_workload
from profmatrix.cli.common import note
from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Unavailable
from profmatrix.profilers.common.source import sources_under
from profmatrix.profilers.rocprof_compute import RAW_FOLDER, folders, installation
from profmatrix.profilers.rocprof_compute.system import updated_system_file
from profmatrix.store.database import Database, Row


def analyze_with_the_tool(
    database: Database, runs: list[Row], selector: str, options: list[str], writable: Path | None
) -> int:
    """The exit status: 1 where the tool failed.

    The tool writes into the folder that it reads, so it gets a copy unless the workload lies in
    `writable`.
    """
    workload = load_workload(database, runs[0]["run_id"])
    lack = f"profmatrix does not compute block {catalogue.block_of(selector)}"
    hint = f"Its blocks: {catalogue.listed_blocks(workload)}."
    if workload.family is not AMD:
        raise InputError(f"{lack} from Nsight Compute's metrics", hint=hint)
    if not workload.has_formulas:
        lack += f" for {workload.architecture}, a Radeon GPU"
        hint += f" For others: rocprof-compute analyze --path FOLDER --block {selector}"
    try:
        tool = Path(installation.ready_tool().path)
    except Unavailable as reason:
        raise InputError(f"{lack}, and {reason}", hint=hint) from None
    failed = False
    for run in runs:
        folder = _files_of(database, run, writable)
        if folder is None:
            raise InputError(f"{lack}, and the workload's files are gone", hint=hint)
        note(f"{lack}; handing over to {tool}, which prints in its own layout")
        with tempfile.TemporaryDirectory(prefix="profmatrix-") as scratch:
            system = folders.find_file(folder, folders.SYSTEM_FILE)
            updated = updated_system_file(system) if system else None
            if updated or not (writable and folder.is_relative_to(writable)):
                folders.copy_essentials(sources_under(folder), folder, Path(scratch))
                folder = Path(scratch)
            if updated:
                (folder / folders.SYSTEM_FILE).write_text(updated)
            argv = [*installation.launcher(tool), "analyze", "--path", str(folder), *options]
            failed |= subprocess.run(argv).returncode != 0
    return int(failed)


def _files_of(database: Database, run: Row, writable: Path | None) -> Path | None:
    places = [
        *([writable] if writable else []),
        database.folder.run_folder(run["run_id"]) / "raw" / RAW_FOLDER,
        Path(load_workload(database, run["run_id"]).system["workload_folder"]),
    ]
    return next(filter(None, map(folders.folder_with_data, places)), None)
