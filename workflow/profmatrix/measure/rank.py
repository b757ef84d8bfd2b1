"""What a program's `launcher` starts once a rank, so that each rank has a profile of its own."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from pathlib import Path

from profmatrix import native, profilers
from profmatrix.measure.machine import users_environment
from profmatrix.measure.task import options_from_json
from profmatrix.measure.wrapping import finished, shim_for, tool_environment
from profmatrix.profilers.common.base import Launch, Outcome, Tool
from profmatrix.store.files import read_json, write_json

REQUEST_FILE = ".ranks.json"
OUTCOME_FILE = ".outcome.json"
# Slurm's comes last: under mpirun in a Slurm job it is the same for every rank.
_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "RANK",
    "LOCAL_RANK",
    "SLURM_PROCID",
)


def rank_folders(raw: Path) -> list[Path]:
    """In rank order; empty where the execution had no launcher."""
    if not (raw / REQUEST_FILE).exists():
        return []
    return sorted(raw.glob("rank-*"), key=rank_of)


def rank_of(folder: Path) -> int:
    return int(folder.name.removeprefix("rank-"))


def _claim_folder(raw: Path) -> Path:
    """Where the launcher names no rank, or one twice, the next free number serves."""
    given = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    rank = next((int(value) for value in given if value.isdigit()), 0)
    while True:
        try:
            (raw / f"rank-{rank}").mkdir()
        except FileExistsError:
            rank += 1
        else:
            return raw / f"rank-{rank}"


def main(raw: Path, argv: list[str]) -> int:
    request = read_json(raw / REQUEST_FILE)
    profiler = profilers.profiler(request["profiler"])
    assert profiler
    native.use_shipped(*map(Path, request["shipped"]))
    folder, environment = _claim_folder(raw), users_environment()
    options = options_from_json(profiler, request["options"])
    tool = Tool(**request["tool"])
    launch = Launch(argv, environment, Path.cwd(), folder, tool, options, shim_for(folder))
    command = profiler.command(launch)
    signal.signal(signal.SIGTERM, lambda *_: None)  # the tool gets it too, and may still write
    # MPI hands its connection down as an open file.
    code = subprocess.call(
        command.argv, env=tool_environment(command, environment), close_fds=False
    )
    outcome = finished(profiler, launch, Outcome(code), request["exit_codes"])
    write_json(folder / OUTCOME_FILE, {"exit_code": outcome.exit_code, "failure": outcome.failure})
    return outcome.exit_code if outcome.exit_code >= 0 else 128 - outcome.exit_code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
