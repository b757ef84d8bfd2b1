"""Puts a profiler's tool around one process, and finds out how the program really ended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.measure.process import helper_program
from profmatrix.profilers.common.base import Command, Launch, Outcome, Profiler

_STATUS_FILE = ".status"


def shim_for(raw: Path) -> list[str]:
    return [str(helper_program("shim")), str(raw / _STATUS_FILE), "--"]


def tool_environment(command: Command, environment: Mapping[str, str]) -> dict[str, str]:
    shared = {**environment, **command.env}
    restore = {
        f"PROFMATRIX_RESTORE_{number}": f"{name}={shared[name]}" if name in shared else name
        for number, name in enumerate(command.tool_env)
    }
    uses_shim = str(helper_program("shim")) in command.argv if restore else False
    return {**shared, **command.tool_env, **(restore if uses_shim else {})}


def finished(profiler: Profiler, launch: Launch, outcome: Outcome) -> Outcome:
    status = launch.raw / _STATUS_FILE
    if status.is_file() and (code := status.read_text().strip()) and int(code) != 0:
        outcome = replace(outcome, exit_code=int(code))
    try:
        return profiler.finish(launch, outcome)
    except InputError as error:
        return replace(outcome, failure=str(error))
