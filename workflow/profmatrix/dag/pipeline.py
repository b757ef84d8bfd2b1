"""What the Snakefile asks of the package: its paths, what is out of date, and its batches."""

from __future__ import annotations

import atexit
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.io import ancient

from profmatrix.campaign.request import Request
from profmatrix.dag import slurm
from profmatrix.dag.folder import PREPARED, DagFolder
from profmatrix.errors import InputError
from profmatrix.shipped import default_config, pipeline_root
from profmatrix.store.folder import TABLE_FILES, ResultsFolder

if TYPE_CHECKING:
    from profmatrix.dag.survey import Survey

_KEYS = ("campaign", "results", "only", "remeasure", "rebuild", "fail_on_regression", "strict")


class Pipeline:
    """A module has no `onstart`, so the campaign starts when Snakemake first asks for `trigger`."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        self._held = ExitStack()
        atexit.register(self._held.close)
        slurm.keep_job_variables()
        prepared = os.environ.get(PREPARED)
        given = config.get("results") or os.environ.get("PROFMATRIX_RESULTS") or "results"
        self.results = os.path.relpath(prepared) if prepared else os.path.normpath(str(given))
        # A module's `prefix` moves the rules' files.
        self.folder = str(workflow.modifier.modify_path(self.results, "output"))
        self._dag = DagFolder(ResultsFolder(Path(self.folder).resolve()))
        self._is_prepared = bool(prepared) or not workflow.is_main_process
        self._request = None
        with _refusals():
            if not self._is_prepared:
                self._request = _request_of(workflow, config, self._dag.results.root)
            elif self._dag.has("request"):
                self._request = self._dag.request()
        self.builds = self._request.campaign.to_make() if self._request else []
        self.tables = [f"{self.results}/tables/{name}.parquet" for name in TABLE_FILES]
        self.environment = str(pipeline_root() / "environment.yml")
        self.step = f"{shlex.quote(sys.executable)} -P -m profmatrix.cli.step"

    def trigger(self, wildcards: Any) -> list[str]:
        """An input that is newer than every output if this build, or else the plan, is stale."""
        attempt, found = f"{self.results}/work/dag/attempt.json", self._survey
        build = wildcards.get("build")
        if found is None:
            return [ancient(attempt) if build else attempt]
        if build not in found.to_build if build else found.is_current:
            return [ancient(attempt)] if self._dag.has("attempt") else []
        return [attempt if self._is_executing else self._stand_in]

    @property
    def _is_executing(self) -> bool:
        workflow = self._workflow
        return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)

    @cached_property
    def _survey(self) -> Survey | None:
        """None where another process has made it."""
        if self._is_executing:
            slurm.mend_status_checks(self._workflow.executor_settings)
        if self._is_prepared or self._request is None:
            return None
        from profmatrix.dag.survey import started, survey

        with _refusals():
            if not self._is_executing:
                return survey(self._request)
            found = self._held.enter_context(started(self._request))
        if found.is_current:
            _vouch_for_database(self._dag.results)
        if self._request.gate:  # it may have been checked on easier terms
            (self._dag.root / "checked").unlink(missing_ok=True)
        if self._request.gate or not found.is_current:
            self._workflow.iocache.deactivate()  # it may have listed the folder as it was
        return found

    @cached_property
    def _stand_in(self) -> str:
        """For attempt.json in a dry run, which leaves the results folder alone."""
        return self._held.enter_context(tempfile.NamedTemporaryFile(prefix="changed-")).name

    def batches(self) -> range:
        return range(len(self._dag.read("plan")["batches"]))

    def awaited_batches(self, wildcards: Any) -> list[str]:
        batches = self._dag.read("plan")["batches"] if self._batch(wildcards).get("waits") else []
        first = [number for number, batch in enumerate(batches) if not batch["waits"]]
        return [f"{self.results}/work/dag/measured/{number}.json" for number in first]

    def conversions(self) -> range:
        return range(self._dag.read("plan")["conversions"])

    def threads(self, wildcards: Any) -> int:
        """Timing takes every core, so that nothing else of the workflow runs beside it."""
        is_local = self._request and not self._request.cluster
        return self._workflow.cores if is_local and self._batch(wildcards)["alone"] else 1

    def _batch(self, wildcards: Any) -> Any:
        return self._dag.read("plan")["batches"][int(wildcards.batch)]

    def resources(self) -> dict[str, Callable[[Any], Any]]:
        """Only those that a program sets, so that the profile's defaults hold for the rest."""
        if not (self._request and self._request.cluster):
            return {}
        from profmatrix.campaign.batching import slurm_resource_names

        def of_batch(name: str) -> Callable[[Any], Any]:
            unset = 0 if name == "mem_mb" else None  # Snakemake refuses None for a size
            return lambda wildcards: self._batch(wildcards)["resources"].get(name, unset)

        named = {name: of_batch(name) for name in slurm_resource_names(self._request)}
        # With `mpi` present, the executor does not wrap the job in an srun of its own, which
        # would pin it to one CPU and leave a program's launcher none.
        return {**named, "mpi": lambda wildcards: ""}


def _request_of(workflow: Any, config: dict[str, Any], results: Path) -> Request:
    from profmatrix.config.loader import load_campaign

    lenient: Any = "lenient" if config.get("fail_on_regression") else None
    return Request(
        campaign=load_campaign(_config_file(workflow, config)),
        results=results,
        only=str(config["only"]).split(",") if "only" in config else [],
        remeasure=config.get("remeasure", False),
        rebuild=config.get("rebuild", False),
        cluster=workflow.resource_settings.nodes is not None,
        cores=min(workflow.resource_settings.cores or 1, len(os.sched_getaffinity(0))),
        gate="strict" if config.get("strict") else lenient,
    )


def _config_file(workflow: Any, config: dict[str, Any]) -> Path:
    """It is parsed anew: Snakemake's `config` has lost its lines, and made 3.10 into 3.1."""
    if Path(str(workflow.main_snakefile)).resolve() != pipeline_root() / "Snakefile":
        if "campaign" not in config:
            hint = 'Give it config: {"campaign": "campaign.yaml", "results": "results"}.'
            raise InputError("the profmatrix module names no campaign", hint=hint)
        return Path(str(config["campaign"]))
    for key in set(workflow.config_settings.config) - set(_KEYS):
        hint = f"It takes {', '.join(_KEYS)}; the rest belongs in the file."
        raise InputError(f"--config cannot set {key}", hint=hint)
    files = [*(workflow.overwrite_configfiles or ()), *filter(None, [config.get("campaign")])]
    if len(files) > 1:
        raise InputError("give one --configfile; campaigns are not merged")
    return Path(str(files[0])) if files else default_config()


def _vouch_for_database(folder: ResultsFolder) -> None:
    """No rule will make it again, and other workflows' rules open it as it is."""
    from profmatrix.analysis.load import open_database
    from profmatrix.store.database_file import is_ours

    if folder.database.exists() and not is_ours(folder):
        open_database(folder).close()


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None
