"""Campaigns on the real Slurm cluster that scripts/slurm-test starts."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import profmatrix
from projects import programs_in, wait_until
from support import ROOT, require_profiler

pytestmark = pytest.mark.skipif(
    "PROFMATRIX_TEST_CLUSTER" not in os.environ, reason="scripts/slurm-test starts their cluster"
)
QUICK = ("--executor", "slurm", "--", "--slurm-init-seconds-before-status-checks", "1")


def jobs(fields="%i", states="all"):
    command = ["squeue", "--noheader", "--states", states, "--format", fields]
    return subprocess.check_output(command, text=True).splitlines()


@pytest.fixture
def submitted():
    """The fields of the jobs that were submitted during the test."""
    before = set(jobs())
    return lambda fields: [
        line.split("|")[1:] for line in jobs(f"%i|{fields}") if line.split("|")[0] not in before
    ]


def tables(results):
    """All that does not depend on the clock or on run ids."""
    queries = [
        """SELECT build, program, params, cells.profiler, status, rounds, paired_with IS NULL
        FROM cells JOIN runs USING (run_id)""",
        """SELECT build, program, params, round, metric, unit
        FROM cells JOIN measurements USING (run_id) WHERE profiler = 'time'""",
        """SELECT build, program, params, function, metric, self, calls
        FROM cells JOIN costs USING (run_id) WHERE function = 'main'""",
        "SELECT program, params, metric, rounds, paired FROM comparisons WHERE scope = 'program'",
    ]
    with profmatrix.open(results) as database:
        return [
            database.rows(f"SELECT DISTINCT * FROM ({query}) ORDER BY ALL") for query in queries
        ]


def test_a_cancelled_job_is_resumed_and_the_tables_equal_a_local_campaigns(project, submitted):
    require_profiler("callgrind")
    project.config["resources"] = {"memory": "300M", "runtime": "5m"}
    project.add_program("first", profilers=["time", "callgrind"])
    project.add_program("held", resources={"partition": "other"})
    hold = project.hold("held")

    campaign = project.start_campaign(*QUICK)
    project.await_start("held")
    (job,) = [line.split()[0] for line in jobs("%i %P", "running") if line.endswith("other")]
    subprocess.run(["scancel", job], check=True)
    _, errors = campaign.communicate(timeout=300)

    assert campaign.returncode == 1, errors
    assert "run it again" in errors
    assert programs_in(project.starts()) == {"first", "held"}
    assert not project.processes()

    hold.unlink()
    project.campaign(*QUICK)
    assert programs_in(project.starts()) == {"held"}
    timing, counting = ["main", "NO", "300M", "10:00"], ["main", "OK", "300M", "5:00"]
    held = ["other", *timing[1:]]
    assert sorted(submitted("%P|%h|%m|%l")) == [timing, counting, counting, held, held]

    project.campaign(*QUICK)
    assert not project.starts()
    project.campaign("--results", "local")
    on_cluster = tables(project.cli.results)
    assert all(on_cluster)
    assert on_cluster == tables(project.folder / "local")


def test_each_rank_keeps_its_profile_under_plain_snakemake(project):
    require_profiler("callgrind")
    project.add_program(
        "ranks", launcher="srun -n 2", resources={"tasks": 2}, profilers=["time", "callgrind"]
    )
    command = [
        *(Path(sys.executable).with_name("snakemake"), "--snakefile", ROOT / "Snakefile"),
        *("--workflow-profile", ROOT / "workflow/profiles/slurm", *QUICK[3:]),
        *("--configfile", project.save()),
    ]
    ended = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    ranks = project.cli.sql(
        """SELECT build, list(rank ORDER BY rank) AS ranks FROM cells JOIN rank_costs USING (run_id)
        WHERE function = 'main' GROUP BY ALL ORDER BY ALL"""
    )
    assert ranks == [{"build": "v1", "ranks": [0, 1]}, {"build": "v2", "ranks": [0, 1]}]


def test_a_thousand_cells_are_few_submissions(project, submitted):
    project.config["repeats"] = 1
    project.add_program("many", "{build}/app many {n}", params={"n": list(range(1000))})

    project.campaign(*QUICK)

    assert len(submitted("%T")) == 32
    assert project.cli.sql("SELECT count(*) AS n FROM runs WHERE status = 'ok'") == [{"n": 2000}]


def test_ctrl_c_cancels_the_jobs(project):
    project.add_program("held")
    project.hold("held")
    campaign = project.start_campaign(*QUICK)
    project.await_start("held")

    os.killpg(campaign.pid, signal.SIGINT)
    campaign.communicate(timeout=120)

    assert campaign.returncode == 130
    wait_until(lambda: not jobs(states="pending,running") and not project.processes())


def test_a_refused_submission_gives_slurms_reason(project):
    project.add_program("lost", resources={"partition": "nowhere"})

    assert "invalid partition" in project.campaign(*QUICK, status=1).stderr.lower()


def allocation_of(project, name):
    """Each task's node and GPUs, as Slurm started it."""
    (run,) = project.cli.sql(f"FROM cells WHERE program = '{name}'")
    return sorted((project.cli.results / "runs" / run["run_id"] / "stdout").read_text().split())


def test_gpu_jobs_get_the_shape_that_they_ask_for(project, submitted):
    del project.config["builds"]["v2"]
    shown = ["sh", "-c", "echo $SLURMD_NODENAME:$SLURM_NTASKS:$SLURM_GPUS_ON_NODE"]
    wide = {"nodes": 2, "tasks": 8, "gpus": 4, "gpu_model": "test-80gb"}
    project.add_program("wide", shown, launcher="srun", resources=wide)
    project.add_program("lone", shown, launcher="srun", resources={"tasks": 1, "gpus": 4})
    project.add_program("spread", shown, launcher="srun", resources={"nodes": 2, "gpus": 1})

    project.campaign(*QUICK)

    assert allocation_of(project, "wide") == ["node1:8:4"] * 4 + ["node2:8:4"] * 4
    assert [line[5:] for line in allocation_of(project, "lone")] == [":1:4"]
    assert allocation_of(project, "spread") == ["node1:2:1", "node2:2:1"]
    assert sorted(nodes for (nodes,) in submitted("%D")) == ["1", "2", "2"]


def test_nodes_need_no_compiler(project):
    for name in (profilers := ["callgrind", "massif", "strace"]):
        require_profiler(name)
    assert subprocess.run(["srun", "cc", "--version"], capture_output=True).returncode
    del project.config["builds"]["v2"]
    project.add_program("app", launcher="srun", resources={"nodes": 2}, profilers=profilers)

    project.campaign(*QUICK)

    assert [run["status"] for run in project.cli.sql("FROM runs")] == ["ok"] * 3


def test_modules_are_loaded_once_on_the_node(project):
    project.write("modules/tool/1", "#%Module\nsetenv TOOL one\n")
    lines = ["module use modules", "module load tool/1", "hostname >>log/setups"]
    project.config["setup"] = lines
    project.add_program("app", "{build}/app app", launcher="sh -c 'echo $TOOL; $0'", expect="one")
    project.add_program("there", setup='test -n "$SLURM_JOB_ID"')

    project.campaign(*QUICK)

    hosts = (project.folder / "log/setups").read_text().split()
    assert len([host for host in hosts if host != "login"]) == len(["app", "there"])
    project.save()
    (again,) = project.cli.json("campaign", "--dry-run", *QUICK[:2])
    assert again["program"] == "there"
    assert "its `setup` fails where the campaign starts" in again["why"]


def pre_empt():
    command = ["srun", "--partition", "urgent", "--nodes", "2", "--exclusive", "true"]
    subprocess.run(command, check=True, timeout=120)


def test_a_job_that_is_pre_empted_ends_the_campaign(project):
    project.add_program("held")
    project.hold("held")
    campaign = project.start_campaign(*QUICK)
    project.await_start("held")

    pre_empt()
    _, errors = campaign.communicate(timeout=200)

    assert campaign.returncode == 1
    assert "run it again" in errors


def test_finished_runs_outlast_a_requeue_and_the_time_limit(project, submitted):
    """Of 33 cells, the first and the last share a job."""
    del project.config["builds"]["v2"]
    project.config |= {"repeats": 1, "resources": {"partition": "requeued", "runtime": "30s"}}
    project.add_program("many", "{build}/app {n}", params={"n": list(range(33))})
    hold = project.hold("32")
    campaign = project.start_campaign(*QUICK)
    wait_until(lambda: len(submitted("%T")) == 32)
    listed = map(str.split, jobs("%i %k", "pending,running"))
    others = [job for job, comment in listed if not comment.endswith("wildcards_0")]
    subprocess.run(["scancel", *others], check=True)
    project.await_start("32")
    assert "0" in programs_in(project.starts())

    pre_empt()
    _, errors = campaign.communicate(timeout=400)

    assert (campaign.returncode, "TIMEOUT" in errors) == (1, True), errors
    assert programs_in(project.starts()) & {"0", "32"} == {"32"}
    hold.unlink()
    project.config["programs"]["many"]["params"]["n"] = [0, 32]
    project.campaign(*QUICK)
    assert programs_in(project.starts()) == {"32"}


@pytest.mark.parametrize("launcher", ["mpirun -n {ranks} --map-by node", "srun"])
def test_a_strong_scaling_campaign_finds_the_slow_rank(cli, submitted, launcher):
    require_profiler("perf-record")
    shutil.copytree(ROOT / "config/examples/mpi", cli.folder, dirs_exist_ok=True)
    yaml, path = YAML(), cli.folder / "campaign.yaml"
    config = yaml.load(path)
    heat = config["programs"]["heat"]
    del heat["params"]
    heat["cases"] = [{"ranks": 1, "nodes": 1}, {"ranks": 2, "nodes": 2}, {"ranks": 4, "nodes": 2}]
    heat["launcher"], heat["resources"]["nodes"] = launcher, "{nodes}"
    yaml.dump(config, path)

    rows = cli.json("campaign", *QUICK)

    assert sorted(nodes for (nodes,) in submitted("%D")) == ["1"] * 3 + ["2"] * 6
    walls = [row for row in rows if row["metric"] == "wall_ns"]
    found = [(row["verdict"], row["culprit"], row["culprit_rank"]) for row in walls[1:]]
    assert found == [("regressed", "relax", 1)] * 2
    spread = cli.json("summary", "slow", "--kind", "rank")
    assert [(row["ranks"], row["max_rank"]) for row in spread if row["name"] == "relax"] == [
        (2, 1),
        (4, 1),
    ]
    scaling = cli.json("sweep", "heat", "--over", "ranks", "--build", "even")
    assert [row["speedup"] > 0 for row in scaling] == [True] * 3
    assert "on rank 1" in (cli.results / "report.html").read_text()
