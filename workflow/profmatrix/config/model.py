"""A checked campaign, with its commits resolved and its matrix spelt out."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from profmatrix.config.schema import Build, Program
from profmatrix.errors import InputError


class Commit(BaseModel):
    id: str
    order: int  # its number of ancestors
    subject: str
    date: str | None = None  # when it was committed, in UTC


class ResolvedBuild(Build):
    origin: str = ""  # its folder as typed, which stays the same when the project moves
    commit: Commit | None = None
    series: str | None = None  # the entry whose `revs` it is one of


class ResolvedProgram(Program):
    """With the config's defaults filled in."""

    lines: dict[str, int]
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
    notes: list[str] = []  # what may not be as its author thinks

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self.config_file.parent

    def to_make(self) -> list[str]:
        """The builds and imports that need a job."""
        return [*(name for name, build in self.builds.items() if not build.path), *self.imports]

    def cells(self, program: str) -> Iterator[Cell]:
        settings = self.programs[program]
        for values in itertools.product(*settings.params.values()):
            params = dict(zip(settings.params, values, strict=True))
            if not any(_matches(params, entry) for entry in settings.exclude):
                yield Cell(program, params)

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


def _matches(params: dict[str, str], entry: dict[str, list[str]]) -> bool:
    return all(params[name] in values for name, values in entry.items())
