"""What the Snakefile asks of the package: its attempt, its builds and its batches."""

from __future__ import annotations

import atexit
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from profmatrix.campaign.request import Request
from profmatrix.dag import attempt as attempts
from profmatrix.dag.attempt import Attempt
from profmatrix.dag.shipped import default_config
from profmatrix.errors import InputError


class Pipeline:
    """Under `profmatrix campaign`, and on cluster nodes, the attempt has been started already."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        self._is_started = attempts.VARIABLE in os.environ
        try:
            if self._is_started:
                self._attempt = Attempt(Path(os.environ[attempts.VARIABLE]))
                self._request = self._attempt.request()
            else:
                from profmatrix.dag.survey import survey

                self._request = _request_of(workflow, config)
                finished = survey(self._request).finished_attempt
                self._attempt = finished or Attempt.new(self._request.folder)
        except InputError as error:
            _refuse(error)
        self.results = os.path.relpath(self._request.results)
        self.attempt = os.path.relpath(self._attempt.root)
        self.builds = self._request.campaign.to_make()
        self.step = f"{shlex.quote(sys.executable)} -P -m profmatrix.cli.step"
        self._plan = cache(lambda: self._attempt.read("plan"))

    def start(self) -> None:
        """Dry runs never get here, so they lock and write nothing."""
        _choose_status_command(self._workflow.executor_settings)
        if not self._is_started:
            held = ExitStack()
            atexit.register(held.close)
            try:
                held.enter_context(self._attempt.started(self._request))
            except InputError as error:
                _refuse(error)

    def batches(self) -> range:
        return range(len(self._plan()["batches"]))

    def conversions(self) -> range:
        return range(self._plan()["conversions"])

    def threads(self, wildcards: Any) -> int:
        """Timing takes every core, so that nothing else of ours runs beside it."""
        is_alone = self._batch(wildcards)["alone"] and not self._request.cluster
        return self._workflow.cores if is_alone else 1

    def _batch(self, wildcards: Any) -> Any:
        return self._plan()["batches"][int(wildcards.batch)]

    def resources(self) -> dict[str, Callable[[Any], Any]]:
        """Only those that a program sets, so that the profile's defaults hold for the rest."""
        if not self._request.cluster:
            return {}
        from profmatrix.campaign.batching import slurm_resource_names

        def of_batch(name: str) -> Callable[[Any], Any]:
            unset = 0 if name == "mem_mb" else None  # Snakemake refuses None for a size
            return lambda wildcards: self._batch(wildcards)["resources"].get(name, unset)

        named = {name: of_batch(name) for name in slurm_resource_names(self._request)}
        # With `mpi` present, the executor does not wrap the job in an srun of its own, which
        # would pin it to one CPU and leave a program's launcher none.
        return {**named, "mpi": lambda wildcards: ""}


def _request_of(workflow: Any, config: dict[str, Any]) -> Request:
    """The file is parsed anew: Snakemake's `config` has lost its lines, and made 3.10 into 3.1."""
    from profmatrix.config.loader import load_campaign

    files = list(workflow.overwrite_configfiles or [default_config()])
    if len(files) > 1:
        raise InputError("give one --configfile; campaigns are not merged")
    known = ("results", "only", "remeasure", "rebuild")
    for key in set(workflow.config_settings.config) - set(known):
        hint = f"It takes {', '.join(known)}; the rest belongs in the file."
        raise InputError(f"--config cannot set {key}", hint=hint)
    results = config.get("results") or os.environ.get("PROFMATRIX_RESULTS") or "results"
    return Request(
        campaign=load_campaign(Path(files[0])),
        results=Path(str(results)).resolve(),
        only=str(config["only"]).split(",") if "only" in config else [],
        remeasure=config.get("remeasure", False),
        rebuild=config.get("rebuild", False),
        cluster=workflow.resource_settings.nodes is not None,
        cores=min(workflow.resource_settings.cores or 1, len(os.sched_getaffinity(0))),
    )


def _choose_status_command(settings: Any) -> None:
    """The Slurm executor asks sacct if that is installed, and without accounting waits for ever."""
    if getattr(settings, "status_command", None) == "sacct":
        probe = subprocess.run(["sacct", "--noheader", "--jobs", "1"], capture_output=True)
        if probe.returncode:
            settings.status_command = "squeue"


def _refuse(error: InputError) -> None:
    print(error, file=sys.stderr)
    raise SystemExit(2)
