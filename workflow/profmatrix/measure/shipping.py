"""Compiles, where a campaign starts, the C parts that its jobs need on the nodes."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from profmatrix import native, profilers
from profmatrix.errors import InputError
from profmatrix.measure.process import helper_program
from profmatrix.measure.session import located
from profmatrix.measure.task import Task, options_from_json
from profmatrix.profilers.common.base import Tool


def ship_native_parts(tasks: Iterable[Task], folder: Path) -> None:
    """What cannot be compiled here is left to the nodes, which say why if they cannot either."""
    kinds = {(t.profiler, repr(t.options), s.prepared): t for t in tasks for s in t.sides}
    with suppress(InputError):
        helper_program("launcher")
        helper_program("shim")
    for (name, _, prepared), task in kinds.items():
        profiler = profilers.profiler(name)
        assert profiler
        tool, options = located(profiler, prepared), options_from_json(profiler, task.options)
        with suppress(InputError):
            profiler.compile_parts(tool if isinstance(tool, Tool) else None, options)
    native.ship(folder)
