"""Puts a profiler's tool around one process, and finds out how the program really ended."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.measure.process import described_exit, helper_program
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


def finished(
    profiler: Profiler, launch: Launch, outcome: Outcome, exit_codes: Collection[int]
) -> Outcome:
    status = launch.raw / _STATUS_FILE
    reported = status.read_text().strip() if status.is_file() else ""
    code = int(reported or 0) or outcome.exit_code
    is_tools_own = reported == "0" and code != 0
    as_if = replace(outcome, exit_code=0 if code in exit_codes and not is_tools_own else code)
    try:
        outcome = profiler.finish(launch, as_if)
    except InputError as error:
        outcome = replace(outcome, failure=str(error))
    if is_tools_own and not (outcome.failure or outcome.timed_out):
        outcome = replace(outcome, failure=f"{profiler.name} {described_exit(code)}")
    return replace(outcome, exit_code=outcome.exit_code or code)
