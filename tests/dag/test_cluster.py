"""Campaigns on the real Slurm cluster that scripts/slurm-test starts."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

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
