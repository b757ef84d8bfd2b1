"""What `profmatrix-rocprof` and the CK_* variables add to the ordinary verbs.

ck-rocprof keeps a folder of workloads, one for each name. It is in play under
`profmatrix-rocprof`, and wherever CK_WORKLOAD_DIR is set. Every verb loads this module, so
its imports are late.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from profmatrix.errors import InputError

PROFILER = "rocprof-compute"
_VARIABLES = {
    "CK_ROCPROF_BIN": "rocprof-compute (default: PATH, ~/.local, /opt/rocm*)",
    "CK_ROCM_REQUIREMENTS": "Its requirements file (default: in its libexec folder)",
    "CK_PROFILE_VENV": "Its Python environment (default: .ck-rocprof-venv)",
    "CK_WORKLOAD_DIR": "The folder of workloads (default: build/workloads)",
    "CK_GPU_TARGET": "The GPU to report, as gfx950 or MI300X (default: ask rocminfo)",
}


def is_on() -> bool:
    from profmatrix.cli import ROCPROF_MODE

    context = click.get_current_context(silent=True)
    return context is not None and context.find_root().obj == ROCPROF_MODE


def workload_root() -> Path | None:
    """None where ck-rocprof's workloads are not in play."""
    if not (is_on() or os.environ.get("CK_WORKLOAD_DIR")):
        return None
    from profmatrix.profilers.rocprof_compute import installation

    return installation.workload_root()


def workload_names() -> list[str]:
    return list(_workloads())


def workload_rows(results: Path) -> list[dict[str, Any]]:
    """For `list`: `build, size_bytes, created_at, status`."""
    from datetime import UTC, datetime

    from profmatrix.store.files import folder_size

    return [
        {
            "build": name,
            "size_bytes": folder_size(folder),
            "created_at": datetime.fromtimestamp(folder.stat().st_mtime, UTC).replace(tzinfo=None),
            "status": "not imported yet" if _data_in(folder) else "no data",
        }
        for name, folder in _workloads().items()
    ]


def remove_workload(name: str) -> bool:
    folder = _workloads().get(name)
    if folder:
        from profmatrix.profilers.rocprof_compute import folders

        folders.remove(folder)
    return folder is not None


def import_workloads_on_first_use(results: Path, builds: Sequence[str]) -> None:
    """Also again, where the folder that a build came from has changed since."""
    if builds and workload_root():
        from profmatrix.cli.rocprof.workload_imports import import_if_needed

        import_if_needed(results, builds, _workloads())


def default_profilers() -> list[str] | None:
    return [PROFILER] if is_on() else None


def before_run(name: str, profilers: Sequence[str]) -> None:
    if PROFILER not in profilers:
        return
    from profmatrix import profilers as registry
    from profmatrix.cli.common import note
    from profmatrix.profilers.common.base import Unavailable
    from profmatrix.profilers.rocprof_compute import RocprofCompute, folders, installation
    from profmatrix.store.folder import checked_name

    profiler = registry.profiler(PROFILER)
    assert isinstance(profiler, RocprofCompute)
    profiler.workload_name = checked_name(name)
    if root := workload_root():
        profiler.destination = root / name
        folders.check_replaceable(root / name)
    if is_on():
        try:
            profiler.locate()
        except Unavailable as reason:
            raise InputError(str(reason)) from None
    note(f"GPU architecture: {installation.gpu_target()}")


def after_run(results: Path, name: str) -> None:
    """The build is this folder's for as long as nothing else takes its name."""
    if folder := _workloads().get(name):
        from profmatrix.cli.rocprof.workload_imports import remember_origin

        remember_origin(results, name, folder)


def status_rows(results: Path) -> list[tuple[str, str]]:
    root = workload_root()
    if root is None:
        return []
    from profmatrix.profilers.common.base import Unavailable
    from profmatrix.profilers.rocprof_compute import installation

    tool = None
    try:
        tool = installation.find_tool()
        readiness = f"ready (version {installation.ready_tool().version})"
    except Unavailable as reason:
        readiness = f"not ready: {reason}"
    venv = installation.venv_folder()
    if tool and tool.is_relative_to(installation.user_prefix()):
        venv = installation.user_prefix() / "venv"
    return [
        (PROFILER, str(tool or "not found")),
        ("venv", f"{venv}{'' if installation.is_set_up(venv) else ' (not set up)'}"),
        ("workloads", str(root)),
        ("GPU", installation.gpu_target()),
        ("GPU access", installation.gpu_access_problem() or "ok"),
        ("set-up", readiness),
        ("runs", str(len(_workloads()))),
    ]


def write_help(formatter: click.HelpFormatter) -> None:
    from profmatrix.analysis.counters.catalogue import DEFAULT_BLOCK, block_titles

    with formatter.section("With rocprof-compute, the default profiler here"):
        for usage in ("setup", "run NAME EXE [ARGS]", "analyze NAME [BLOCK]", "compare A B"):
            formatter.write_text(f"profmatrix-rocprof {usage}")
    with formatter.section("Variables"):
        formatter.write_dl(list(_VARIABLES.items()))
    with formatter.section("Blocks"):
        formatter.write_dl(
            [
                (number, f"{title} (the default)" if number == DEFAULT_BLOCK else title)
                for number, title in block_titles().items()
            ]
        )


def _workloads() -> dict[str, Path]:
    from profmatrix.store.folder import is_name

    root = workload_root()
    found = sorted(root.iterdir()) if root and root.is_dir() else []
    return {path.name: path for path in found if path.is_dir() and is_name(path.name)}


def _data_in(folder: Path) -> bool:
    from profmatrix.profilers.rocprof_compute import folders

    return folders.folder_with_data(folder) is not None
