"""The ordinary verbs, with what ck-rocprof does before and after each."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from profmatrix.cli import clean
from profmatrix.cli.common import note
from profmatrix.cli.group import Verbs
from profmatrix.cli.rocprof import workloads
from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Unavailable
from profmatrix.profilers.rocprof_compute import RocprofCompute, folders, installation
from profmatrix.render.units import size
from profmatrix.store.files import folder_size
from profmatrix.store.folder import checked_name

Verb = Callable[..., int | None]

PROFILER = "rocprof-compute"
_BUILD_ARGUMENTS = ("name", "other", "a", "b")
_VARIABLES = {
    "CK_ROCPROF_BIN": "rocprof-compute (default: PATH, ~/.local, /opt/rocm*)",
    "CK_ROCM_REQUIREMENTS": "Its requirements file (default: in its libexec folder)",
    "CK_PROFILE_VENV": "Its Python environment (default: .ck-rocprof-venv)",
    "CK_WORKLOAD_DIR": "The folder of workloads (default: build/workloads)",
    "CK_GPU_TARGET": "The GPU to report, as gfx950 or MI300X (default: ask rocminfo)",
}


class VerbsWithWorkloads(Verbs):
    """`profmatrix` where CK_WORKLOAD_DIR is set."""

    def wrappers(self) -> dict[str, Verb]:
        """Each takes the ordinary verb's function, and then that verb's arguments."""
        return {
            **dict.fromkeys(("compare", "summary", "top", "timeline", "export"), _read),
            "analyze": _analyze,
            "run": _run,
            "list": _list,
            "clean": _clean,
            "status": _status,
            "setup": _setup,
        }

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = copy(super().get_command(ctx, cmd_name))
        if command and (wrapper := self.wrappers().get(cmd_name)):
            command.callback = partial(wrapper, command.callback)
        return command


class RocprofVerbs(VerbsWithWorkloads):
    """`profmatrix-rocprof`, whose default profiler is rocprof-compute."""

    def wrappers(self) -> dict[str, Verb]:
        return {**super().wrappers(), "run": _run_with_counters}

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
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


def _read(verb: Verb, **given: Any) -> int | None:
    builds = [given[key] for key in _BUILD_ARGUMENTS if given.get(key) is not None]
    workloads.import_if_needed(given["results"], builds)
    return verb(**given)


def _analyze(verb: Verb, name: str, results: Path, **given: Any) -> int | None:
    workloads.import_if_needed(results, [name])
    folder = installation.workload_root() / name
    writable = folder if workloads.is_origin(results, name, folder) else None
    return verb(name=name, results=results, writable_folder=writable, **given)


def _run(verb: Verb, name: str, **given: Any) -> int | None:
    if profiler := _counter_profiler(given["names"]):
        profiler.destination = installation.workload_root() / checked_name(name)
        folders.check_replaceable(profiler.destination)
    status = verb(name=name, **given)
    if status == 0 and (folder := workloads.workload_folders().get(name)):
        workloads.remember_origin(given["results"], name, folder)
    return status


def _run_with_counters(verb: Verb, name: str, names: tuple[str, ...], **given: Any) -> int | None:
    """A missing tool is an error here, not a skipped run."""
    checked_name(name)
    names = names or (PROFILER,)
    if profiler := _counter_profiler(names):
        try:
            profiler.locate()
        except Unavailable as reason:
            raise InputError(str(reason)) from None
    return _run(verb, name, names=names, **given)


def _counter_profiler(names: tuple[str, ...]) -> RocprofCompute | None:
    from profmatrix.config.options import known_profiler

    chosen = map(known_profiler, names)
    return next((each for each in chosen if isinstance(each, RocprofCompute)), None)


def _list(verb: Verb, **given: Any) -> None:
    rows = [
        {
            "build": name,
            "size_bytes": folder_size(folder),
            "created_at": datetime.fromtimestamp(folder.stat().st_mtime, UTC).replace(tzinfo=None),
            "status": "not imported yet" if folders.folder_with_data(folder) else "no data",
        }
        for name, folder in workloads.workload_folders().items()
    ]
    verb(unstored=rows, **given)


def _clean(_: Verb, **given: Any) -> None:
    found = workloads.workload_folders()
    also = f", and the workloads in {installation.workload_root()}" if found else ""
    freed = clean.remove(**given, unstored=list(found), also=also)
    if freed is None:
        return
    for name, folder in found.items():
        is_chosen = given["everything"] or name in given["names"]
        if is_chosen and not (given["raw"] or given["older_than"]):
            folders.remove(folder)
            note(f"Removed the workload {name}.")
    note(f"Freed {size(freed)}.")


def _setup(verb: Verb, **given: Any) -> None:
    verb(**given)
    installation.workload_root().mkdir(parents=True, exist_ok=True)
    note(f"workloads: {installation.workload_root()}")


def _status(verb: Verb, **given: Any) -> None:
    tool = None
    try:
        tool = installation.find_tool()
        readiness = f"ready (version {installation.ready_tool().version})"
    except Unavailable as reason:
        readiness = f"not ready: {reason}"
    venv = installation.venv_folder()
    if tool and tool.is_relative_to(installation.user_prefix()):
        venv = installation.user_prefix() / "venv"
    lines = [
        (PROFILER, str(tool or "not found")),
        ("venv", f"{venv}{'' if installation.is_set_up(venv) else ' (not set up)'}"),
        ("workloads", str(installation.workload_root())),
        ("GPU", installation.gpu_target()),
        ("GPU access", installation.gpu_access_problem() or "ok"),
        ("set-up", readiness),
        ("runs", str(len(workloads.workload_folders()))),
    ]
    verb(more_lines=lines, **given)
