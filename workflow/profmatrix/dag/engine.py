"""Starts Snakemake for `profmatrix campaign`, with its chatter kept in a log."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from profmatrix.dag.folder import PREPARED, DagFolder
from profmatrix.measure.process import Launcher
from profmatrix.native import cache_folder, cache_home
from profmatrix.shipped import pipeline_root
from profmatrix.store.files import file_tail

_SECONDS_TO_CANCEL = {False: 3.0, True: 30.0}  # locally, and on a cluster
_JOB_MESSAGE = re.compile(r"^    message: (.*(?:\n(?!For further)\S.*)*)", re.MULTILINE)


def log_file(dag: DagFolder) -> Path:
    return dag.results.work / "snakemake.log"


def usage_error(dag: DagFolder) -> str | None:
    found = re.search(r"^\S+: error: (.*)\Z", file_tail(log_file(dag)).strip(), re.MULTILINE)
    return f"Snakemake: {found[1]}" if found else None


def executors_reasons(dag: DagFolder) -> list[str]:
    """Why the cluster refused or ended jobs, in its own words."""
    found = _JOB_MESSAGE.findall(file_tail(log_file(dag), 1 << 20))
    alike: dict[str, list[str]] = defaultdict(list)
    for message in dict.fromkeys(message for message in found if message != "None"):
        alike[re.sub(r"\d+", "", message)].append(message.partition("For further error")[0])
    return [
        first
        + f" So did {len(others)} more." * bool(others)
        + " Raise `runtime` under `resources`." * ("'TIMEOUT'" in first)
        for first, *others in alike.values()
    ][:5]


def run_snakemake(
    dag: DagFolder, cores: int, executor: str | None, extra: Sequence[str]
) -> tuple[int, str]:
    """Its exit status and its stdout. Snakemake and its jobs end when this process does."""
    root, cluster = pipeline_root(), executor is not None
    profile = root / ("workflow/profiles/slurm" if executor == "slurm" else "profiles/default")
    argv = [
        *(sys.executable, "-P", "-m", "snakemake", "load", "render"),
        *("--snakefile", str(root / "Snakefile"), "--workflow-profile", str(profile)),
        *(("--executor", executor, "--jobs", "64") if executor else ()),
        *("--local-cores" if cluster else "--cores", str(cores)),
        *extra,
    ]
    folders = {
        PREPARED: dag.results.root,
        "XDG_CACHE_HOME": cache_home("snakemake/snakemake/source-cache"),
        "PROFMATRIX_CACHE": cache_folder(),
    }
    stdout = dag.root / "stdout"
    with Launcher() as launcher:
        ending = launcher.run(
            argv,
            env={**os.environ, **{name: str(path) for name, path in folders.items()}},
            cwd=dag.root.parent,
            stdout=stdout,
            stderr=log_file(dag),
            stop_signal=signal.SIGINT,
            grace=_SECONDS_TO_CANCEL[cluster],
        )
    return ending.exit_code, stdout.read_text(errors="replace")
