"""`profmatrix run`: one command as a build of its own, without a config or Snakemake."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from profmatrix.campaign.commands import how_to_name
from profmatrix.errors import InputError
from profmatrix.measure.convert import convert_run
from profmatrix.measure.digests import Digests
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import Side, Task
from profmatrix.store.folder import ResultsFolder, is_name
from profmatrix.store.records import BuildEntry, CellEntry, ProgramEntry, Record
from profmatrix.store.replacing import save_replacing
from profmatrix.store.runs import Run


def command_side(argv: Sequence[str], stdin: Path | None) -> Side:
    executable = shutil.which(argv[0])
    if executable is None:
        cause = "not an executable file" if os.path.lexists(argv[0]) else "no such executable"
        raise InputError(cause, argv[0], hint=how_to_name(argv))
    hashes = {argv[0]: Digests().of(executable)} if os.access(executable, os.R_OK) else {}
    source = str(stdin.absolute()) if stdin else None
    return Side(list(argv), str(Path.cwd()), stdin=source, hashes=hashes)


def process_name(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
    except OSError:
        raise InputError(f"there is no process {pid}") from None


def measure_tasks(folder: ResultsFolder, tasks: Sequence[Task]) -> list[Run]:
    """Measure, then convert, so that nothing of ours runs beside the rounds."""
    with Measurer(folder) as measurer:
        runs = [run for task in tasks for run in measurer.measure(task)]
    for run in runs:
        error = convert_run(folder, run).error
        if error and run.status == "ok":
            run.status, run.message = "failed", error
    return runs


def succeeded(runs: Sequence[Run]) -> bool:
    return {run.status for run in runs} - {"skipped"} == {"ok"}


def record_build(folder: ResultsFolder, name: str, program: str, runs: Sequence[Run]) -> bool:
    """Make these runs the build `name`, unless they failed and it has data. Says if it did."""
    program = program if is_name(program) else "program"
    cells = [CellEntry(name, program, "{}", run.profiler, run.run_id) for run in runs]
    record = Record("run", name, [BuildEntry(name)], [ProgramEntry(program)], cells)
    return save_replacing(folder, record, succeeded(runs))
