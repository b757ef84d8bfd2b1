"""Makes up for what Snakemake's Slurm executor does not do."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

_KEPT = "PROFMATRIX_SLURM_VARIABLES"


def keep_job_variables() -> None:
    """A job reads the Snakefile, and then starts its step without the variables that describe
    the allocation, which `mpirun` and `srun` need. So they travel under another name."""
    if "SLURM_JOB_NODELIST" in os.environ:
        own = {n: value for n, value in os.environ.items() if n.startswith(("SLURM_", "SRUN_"))}
        os.environ[_KEPT] = json.dumps(own)


def without_kept_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name != _KEPT}


def job_variables() -> dict[str, str]:
    """Those that the executor has taken away; none outside its jobs."""
    if "SLURM_JOB_NODELIST" in os.environ:
        return {}
    kept: dict[str, str] = json.loads(os.environ.get(_KEPT, "{}"))
    if cpus := kept.get("SLURM_CPUS_PER_TASK"):  # from Slurm 22.05 on, srun reads only this
        kept.setdefault("SRUN_CPUS_PER_TASK", cpus)
    return kept


def mend_status_checks(settings: Any) -> None:
    """The executor waits for ever where accounting is off, and for a job that was pre-empted."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if not (plugin and isinstance(settings, plugin.ExecutorSettings)):
        return
    if getattr(settings, "status_command", None) == "sacct":
        probe = subprocess.run(["sacct", "--noheader", "--jobs", "1"], capture_output=True)
        if probe.returncode:
            settings.status_command = "squeue"
    if (ask := getattr(plugin, "query_job_status", None)) is None:
        return

    async def query_job_status(*args: Any, **options: Any) -> Any:
        states, duration = await ask(*args, **options)
        for job, state in (states or {}).items():
            if state == "PREEMPTED" and not _is_queued(job):
                states[job] = "CANCELLED"
        return states, duration

    plugin.query_job_status = query_job_status


def _is_queued(job: str) -> bool:
    """Slurm may have put it back in the queue."""
    command = ["squeue", "--me", "--noheader", "--format", "%i"]
    listed = subprocess.run(command, capture_output=True, text=True)
    return bool(listed.returncode) or job in listed.stdout.split()
