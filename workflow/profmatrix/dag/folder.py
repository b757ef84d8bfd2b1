"""results/work/dag: the files by which the DAG's jobs talk to each other.

Snakemake goes by files' times, and profmatrix by content. Where the content has changed, `renew`
writes attempt.json again, and Snakemake takes all that comes after it for out of date.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profmatrix.dag.slurm import without_kept_variables
from profmatrix.measure.machine import users_environment
from profmatrix.store.files import read_json, remove_tree, write_atomically, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import locked

if TYPE_CHECKING:
    from profmatrix.campaign.request import Request

# `profmatrix campaign` tells the Snakefile, on any node, which results folder it has prepared.
PREPARED = "PROFMATRIX_PREPARED"
# Snakemake sets these in every job, Python sets LC_CTYPE, and the Slurm executor drops SLURM_CONF.
# Programs must see the user's own.
_THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)
_CACHES = ("XDG_CACHE_HOME", "PROFMATRIX_CACHE")
_OVERWRITTEN = (*_THREAD_VARIABLES, *_CACHES, "LC_CTYPE", "SLURM_CONF", PREPARED)
_OVERWRITTEN_LOCALLY = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")


@dataclass(frozen=True)
class DagFolder:
    results: ResultsFolder

    @cached_property
    def root(self) -> Path:
        return self.results.work / "dag"

    @property
    def error_file(self) -> Path:
        return self.root / "error.txt"

    @property
    def progress_file(self) -> Path:
        """A line for each task that has been measured."""
        return self.root / "progress"

    @property
    def native_parts(self) -> Path:
        """Compiled for the nodes, which may have no compiler."""
        return self.root / "native"

    @property
    def measuring_lock(self) -> Path:
        return self.results.work / "measuring.lock"

    def path(self, name: str) -> Path:
        return self.root / f"{name}.json"

    def read(self, name: str) -> Any:
        return read_json(self.path(name))

    def write(self, name: str, content: Any) -> None:
        write_json(self.path(name), content)

    def has(self, name: str) -> bool:
        return self.path(name).exists()

    def request(self) -> Request:
        from profmatrix.campaign.request import Request

        return Request.model_validate_json(self.path("request").read_bytes())

    def environment(self) -> dict[str, str]:
        """What the user's programs inherit."""
        restored = self.read("environment")
        given = without_kept_variables(users_environment())
        kept = {name: value for name, value in given.items() if name not in restored}
        return kept | {name: value for name, value in restored.items() if value is not None}

    def renew(self, made: Mapping[str, Any]) -> None:
        """Forget the last campaign's jobs, and end any that a kill left running.

        `made` has the outputs of the builds that need no job.
        """
        self.path("attempt").unlink(missing_ok=True)
        with locked(self.measuring_lock):
            remove_tree(self.root)
        for name, content in made.items():
            self.write(f"builds/{name}", content)
        # Snakemake passes over a newer file whose content it has seen, so outputs repeat this.
        self.write("attempt", secrets.token_hex(8))

    def keep_request(self, request: Request) -> None:
        names = _OVERWRITTEN + (() if request.cluster else _OVERWRITTEN_LOCALLY)
        given = users_environment()
        self.write("environment", {name: given.get(name) for name in names})
        write_atomically(self.path("request"), request.model_dump_json())
        self.error_file.unlink(missing_ok=True)
