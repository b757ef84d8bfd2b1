"""A checked campaign, with its commits resolved and its matrix spelt out."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from profmatrix.config.matrix import names_of, points_of
from profmatrix.config.placeholders import names_in
from profmatrix.config.schema import Build, Program, Resources
from profmatrix.config.varying import Templates, settings_for
from profmatrix.errors import InputError

_WIDTH = re.compile(
    r"(?i)(\w+[_-]|n|num)?(threads?|ranks|procs|processes|tasks|workers|cores|cpus)|np"
)
_COUNTED = ("tasks", "cpus", "nodes", "gpus")


class Commit(BaseModel):
    id: str
    order: int  # its number of ancestors
    subject: str
    date: str | None = None  # when it was committed, in UTC


class ResolvedBuild(Build):
    origin: str = ""  # its folder as typed, which stays the same when the project moves
    commit: Commit | None = None
    series: str | None = None  # the entry whose `revs` it is one of
    entry: str = ""  # its name in the config
    # Its parameters. They are still to be filled into shell text, and are in the rest already.
    values: dict[str, str] = Field(default_factory=dict)


class ResolvedProgram(Program):
    """With the config's defaults filled in."""

    lines: dict[str, int]
    # Left out of `timeout` and `resources`: ask the campaign for a cell's.
    varying: Templates = Field(default_factory=dict)
    gate_optional: tuple[str, ...] = ()  # what the config's `gate` names for other programs


@dataclass(frozen=True)
class Cell:
    program: str
    params: dict[str, str]

    @property
    def params_json(self) -> str:
        return json.dumps(self.params, ensure_ascii=False)

    @property
    def label(self) -> str:
        return " ".join([self.program, *(f"{name}={value}" for name, value in self.params.items())])


class Campaign(BaseModel):
    name: str
    config_file: Path  # absolute
    shown_config_file: str  # as the user named it
    builds: dict[str, ResolvedBuild]
    baseline: str
    programs: dict[str, ResolvedProgram]
    imports: dict[str, list[Path]]
    threshold: float
    gate: dict[str, float] = {}
    setup: str | None = None
    notes: list[str] = []  # what may not be as its author thinks

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self.config_file.parent

    def to_make(self) -> list[str]:
        """The builds and imports that need a job."""
        return [*(name for name, build in self.builds.items() if not build.path), *self.imports]

    def cells(self, program: str) -> Iterator[Cell]:
        return (Cell(program, params) for params in points_of(self.programs[program]))

    def timeout_of(self, cell: Cell) -> float | None:
        program = self.programs[cell.program]
        return program.timeout or settings_for(program.varying, cell.params).timeout

    def resources_of(self, cell: Cell) -> Resources:
        program = self.programs[cell.program]
        if not program.varying:
            return program.resources
        own = settings_for(program.varying, cell.params).resources
        return program.resources.model_copy(update=own.model_dump(exclude_unset=True))

    def widths_of(self, program: str) -> list[str]:
        """The parameters, its own or its builds', that count threads or ranks."""
        own = self.programs[program]
        texts = [text for key, text in own.varying.items() if key in _COUNTED]
        texts += [text for name, text in own.env.items() if name.endswith("_THREADS")]
        used = {name for text in texts for name in names_in(text)}
        names = [*names_of(own), *(name for build in self.builds.values() for name in build.values)]
        return [name for name in dict.fromkeys(names) if name in used or _WIDTH.fullmatch(name)]

    def profilers_of(self, program: str) -> dict[str, dict[str, Any]]:
        return self.programs[program].profilers or {}

    def threshold_of(self, program: str) -> float:
        own = self.programs[program].threshold
        return self.threshold if own is None else own

    def gate_of(self, program: str) -> dict[str, float]:
        """Empty where the metrics' own declarations decide."""
        gate, default = self.programs[program].gate or {}, self.threshold_of(program)
        return {name: default if own is None else own for name, own in gate.items()}

    def error(self, program: str, key: str, cause: str, hint: str | None = None) -> InputError:
        lines = self.programs[program].lines
        return InputError(cause, self.shown_config_file, lines.get(key, lines[""]), hint=hint)
