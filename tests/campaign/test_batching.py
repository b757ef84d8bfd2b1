"""What a cluster's jobs ask for, and take along. tests/dag/test_cluster.py has real Slurm."""

import json
import os
import subprocess
import sys

import pytest

from profmatrix.campaign.batching import make_batches
from profmatrix.campaign.request import Request
from profmatrix.config.loader import load_campaign
from profmatrix.dag import steps
from profmatrix.dag.folder import DagFolder
from profmatrix.dag.survey import started, survey
from projects import programs_in
from support import require_profiler


def request_of(project):
    campaign = load_campaign(project.save())
    return Request(campaign=campaign, results=project.cli.results, cluster=True)


@pytest.mark.parametrize(
    ("resources", "tasks", "extra"),
    [
        ({"nodes": 2, "tasks": 8, "gpus": 4}, 8, "--gpus-per-node=4"),
        ({"gpus": 4, "gpu_model": "a100-80gb"}, None, "--gpus-per-node=a100-80gb:4"),
        ({"nodes": 2, "gpu_model": "a;b"}, 2, "'--gpus-per-node=a;b:1'"),
        ({"gpus": 0, "gpu_model": "h100"}, None, ""),
    ],
)
def test_gpus_do_not_multiply_tasks(project, resources, tasks, extra):
    project.add_program("p", resources=resources)
    request = request_of(project)
    (batch,) = make_batches(request, survey(request).pending)
    assert batch["resources"].get("tasks") == tasks
    assert batch["resources"]["slurm_extra"] == f"--exclusive {extra}".strip()
    assert not {"gres", "tasks_per_gpu"} & batch["resources"].keys()


def test_a_job_needs_no_compiler_and_repeats_no_finished_task(project, tmp_path):
    require_profiler("massif")
    project.add_program("p", profilers=["massif"], launcher="env")
    request = request_of(project)
    dag = DagFolder(request.folder)
    with started(request):
        steps.plan(dag)
    node = {**os.environ, "CC": "no-compiler", "PROFMATRIX_CACHE": str(tmp_path / "empty")}
    dag.write("environment", {})
    job = [sys.executable, "-m", "profmatrix.cli.step", "measure", request.results, "0"]

    subprocess.run(job, env=node, check=True)

    first = dag.read("measured/0")
    runs = [json.loads(path.read_text()) for path in request.results.glob("runs/*/run.json")]
    assert {run["status"] for run in runs} == {"ok"}
    assert programs_in(project.starts()) == {"p"}
    subprocess.run(job, env=node, check=True)
    assert (dag.read("measured/0"), project.starts()) == (first, {})
