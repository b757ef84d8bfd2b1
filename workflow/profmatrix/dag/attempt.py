"""One start of the DAG, and the files by which its jobs talk to each other.

Snakemake's own test for staleness is files' times, and ours is content. So whenever there is
work, the DAG gets a fresh folder, and the plan step decides which runs are needed.
"""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profmatrix.measure.machine import users_environment
from profmatrix.store.files import read_json, remove_tree, write_atomically, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import locked, sole_campaign

if TYPE_CHECKING:
    from profmatrix.campaign.request import Request

VARIABLE = "PROFMATRIX_ATTEMPT"  # tells the Snakefile, on any node, which attempt it serves
# Snakemake sets these in every job, Python sets LC_CTYPE, and the Slurm executor drops SLURM_CONF.
# Programs must see the user's own.
_THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)
_OVERWRITTEN = (*_THREAD_VARIABLES, "LC_CTYPE", "SLURM_CONF", VARIABLE)
_OVERWRITTEN_LOCALLY = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")


@dataclass(frozen=True)
class Attempt:
    root: Path

    @classmethod
    def new(cls, folder: ResultsFolder) -> Attempt:
        return cls(folder.work / "campaigns" / secrets.token_hex(4))

    @cached_property
    def folder(self) -> ResultsFolder:
        return ResultsFolder(self.root.parent.parent.parent)

    @property
    def request_file(self) -> Path:
        return self.root / "request.json"

    @property
    def error_file(self) -> Path:
        return self.root / "error.txt"

    @property
    def progress_file(self) -> Path:
        """A line for each task that has been measured."""
        return self.root / "progress"

    @property
    def measuring_lock(self) -> Path:
        return self.folder.work / "measuring.lock"

    def read(self, name: str) -> Any:
        return read_json(self.root / f"{name}.json")

    def write(self, name: str, content: Any) -> None:
        write_json(self.root / f"{name}.json", content)

    def has(self, name: str) -> bool:
        return (self.root / f"{name}.json").exists()

    def request(self) -> Request:
        from profmatrix.campaign.request import Request

        return Request.model_validate_json(self.request_file.read_bytes())

    def environment(self) -> dict[str, str]:
        """What the user's programs inherit."""
        restored = self.read("environment")
        kept = {name: value for name, value in users_environment().items() if name not in restored}
        return kept | {name: value for name, value in restored.items() if value is not None}

    @contextmanager
    def started(self, request: Request) -> Iterator[None]:
        """Hold the folder, end what a killed campaign left running, and fix the request."""
        with sole_campaign(ResultsFolder.create(request.results)):
            for other in self.root.parent.glob("*"):
                if other != self.root:
                    Attempt(other).request_file.unlink(missing_ok=True)
            with locked(self.measuring_lock):
                for other in set(self.root.parent.glob("*")) - {self.root}:
                    remove_tree(other)
            if not self.request_file.exists():
                names = _OVERWRITTEN + (() if request.cluster else _OVERWRITTEN_LOCALLY)
                given = {**users_environment(), VARIABLE: None}
                self.write("environment", {name: given.get(name) for name in names})
                write_atomically(self.request_file, request.model_dump_json())
            os.environ[VARIABLE] = str(self.root)
            try:
                yield
            finally:
                del os.environ[VARIABLE]
