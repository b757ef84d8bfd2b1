"""A campaign is interrupted or its files are damaged, and the next one finishes the job."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import duckdb
import pytest

from projects import programs_in, wait_until
from support import require_profiler


def is_whole(project, runs):
    report = project.cli.results / "report.html"
    rows = project.cli.sql("SELECT DISTINCT run_id FROM cells JOIN measurements USING (run_id)")
    return len(rows) == runs and report.read_text().rstrip().endswith("</html>")


def kill_everything(project, campaign):
    for pid in project.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


WAYS = {
    "ctrl-c": lambda project, campaign: os.killpg(campaign.pid, signal.SIGINT),
    "term": lambda project, campaign: campaign.terminate(),
    "kill": lambda project, campaign: campaign.kill(),
    "kill-everything": kill_everything,
}


@pytest.mark.parametrize("way", WAYS)
def test_an_interrupted_campaign_is_finished_by_the_next(project, way):
    for name in ("a", "held", "z"):
        project.add_program(name)
    hold = project.hold("held")
    campaign = project.start_campaign()
    project.await_start("held")
    done = programs_in(project.starts()) - {"held"}

    WAYS[way](project, campaign)
    _, errors = campaign.communicate(timeout=60)

    assert campaign.returncode
    assert "Traceback" not in errors
    wait_until(lambda: not project.processes())
    hold.unlink()
    project.campaign()
    assert programs_in(project.starts()) == {"a", "held", "z"} - done
    assert is_whole(project, runs=6)


@pytest.mark.parametrize("stage", ["build", "plan", "convert", "load", "render"])
def test_a_kill_at_any_other_stage_costs_no_run(project, stage):
    project.config["builds"]["v2"] = {"source": "out/v2", "command": "cp app {out}"}
    project.add_program("sort")
    campaign = project.start_campaign()

    # The shell opens a job's log just before the job starts.
    wait_until(lambda: any(project.cli.results.glob(f"work/dag/logs/{stage}*.log")))
    kill_everything(project, campaign)
    campaign.communicate(timeout=60)
    project.campaign()

    assert project.starts().total() == 6
    assert is_whole(project, runs=2)


def test_a_second_campaign_is_told_of_the_first(project):
    project.add_program("held")
    hold = project.hold("held")
    first = project.start_campaign()
    project.await_start("held")

    refusal = project.cli("campaign", status=2).stderr
    cleaning = project.cli("clean", "--all", "--yes", status=2).stderr
    hold.unlink()
    first.communicate(timeout=120)

    assert "another campaign is running" in refusal
    assert "is writing here" in cleaning
    assert first.returncode == 0


def test_a_reader_of_the_database_does_not_break_a_campaign(project):
    project.add_program("a")
    project.measure()
    project.cli("list")
    project.add_program("b")

    with duckdb.connect(project.cli.results / "results.duckdb", read_only=True) as reader:
        project.campaign()
        assert reader.sql("SELECT count(*) FROM runs").fetchall() == [(2,)]

    assert is_whole(project, runs=4)


def test_a_client_that_holds_the_database_for_writing_breaks_nothing(project):
    project.add_program("a")
    project.campaign()

    with duckdb.connect(project.cli.results / "results.duckdb"):
        project.campaign()
        assert len(project.cli.json("list")) == 2


def overwrite_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = b"\xa5" * 64
    path.write_bytes(content)


def test_deleted_and_damaged_files_are_made_again_without_a_run(project):
    require_profiler("callgrind")
    project.add_program("sort", profilers=["time", "callgrind"])
    project.campaign()
    project.starts()
    results = project.cli.results
    expected = project.cli.json("compare", "v1", "v2")
    first = next(results.glob("runs/*/tables/measurements-*.parquet"))
    second = next(results.glob("runs/*/tables/line_costs-*.parquet"))
    harms = [
        lambda: (first.unlink(), overwrite_middle(second), (results / "report.html").unlink()),
        lambda: overwrite_middle(results / "results.duckdb"),
        lambda: ((results / "results.duckdb").unlink(), shutil.rmtree(results / "timelines")),
    ]

    for harm in harms:
        harm()
        project.campaign()

        assert not project.starts()
        assert project.cli.json("compare", "v1", "v2") == expected
        assert project.cli.sql("FROM line_costs LIMIT 1")
        assert (results / "timelines/campaign.svg").exists()
        assert (results / "report.html").exists()


def test_a_run_that_has_lost_its_files_is_measured_again(project):
    project.add_program("a")
    project.add_program("b")
    project.measure()
    run = project.cli.sql("FROM cells WHERE program = 'a'")[0]["run_id"]
    (project.cli.results / "runs" / run / "run.json").write_text("{")

    assert programs_in(project.measure()) == {"a"}


def test_a_full_disk_stops_the_campaign_and_the_next_finishes_it(project):
    project.add_program("a")
    project.add_program(
        "z", prepare="test -e filled || ! cat /dev/zero > results/filler; touch filled"
    )
    project.save()
    project.cli.results.mkdir()
    script = f"""
        mount -t tmpfs -o size=16m tmpfs results || exit 77
        profmatrix() {{ {sys.executable} -m profmatrix "$@"; }}
        profmatrix campaign 2>first.txt; echo $? >>first.txt
        ls results/runs | wc -l >stored.txt
        rm results/filler log/starts
        profmatrix campaign && profmatrix sql "FROM runs" --format json >runs.json
    """
    in_namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*in_namespace, "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace, which this machine forbids")

    ended = subprocess.run([*in_namespace, "sh", "-c", script], cwd=project.folder, text=True)

    if ended.returncode == 77:
        pytest.skip("this machine forbids mounting a tmpfs")
    assert ended.returncode == 0
    first = (project.folder / "first.txt").read_text()
    assert "No space left on device" in first
    assert "Traceback" not in first
    assert not first.endswith("\n0\n")
    had_stored_a = (project.folder / "stored.txt").read_text().strip() == "2"
    assert programs_in(project.starts()) == ({"z"} if had_stored_a else {"a", "z"})
    runs = json.loads((project.folder / "runs.json").read_text())
    assert [run["status"] for run in runs] == ["ok"] * 4


@pytest.mark.parametrize("verb", ["campaign", "list", "report"])
def test_a_newer_format_is_refused_by_name(project, verb):
    project.add_program("sort")
    project.save()
    project.write("results/profmatrix.json", '{"format": 99}')

    assert "results format 99 is newer" in project.cli(verb, status=2).stderr
    assert [path.name for path in project.cli.results.iterdir()] == ["profmatrix.json"]
