"""init, run, list, clean, status, sql and help."""

import csv
import io
import json
import os
import re

import pytest

import profmatrix
from profmatrix.cli.group import VERBS


def test_run_replaces_a_build_only_once_it_has_succeeded(cli):
    cli("run", "x", "--repeats", "2", "echo", "first")
    (first,) = cli.sql("FROM runs")

    assert "oops" in cli("run", "x", "sh", "-c", "echo oops >&2; exit 3", status=1).stderr
    assert cli.sql("FROM runs") == [first]

    cli("run", "x", "--repeats", "2", "--", "echo", "--second")
    assert [run["command"] for run in cli.sql("FROM runs")] == [["echo", "--second"]]
    assert len(list(cli.results.glob("runs/*"))) == 1


@pytest.mark.parametrize("name", ["../out", "a/b", "..", "a b", "é"])
def test_names_never_leave_the_results_folder(cli, name):
    assert "cannot be a name" in cli("run", name, "true", status=2).stderr
    assert not list(cli.folder.iterdir())


def test_list_marks_a_build_without_data(cli):
    cli("run", "good", "--repeats", "1", "true")
    cli("run", "bad", "false", status=1)

    rows = {row["build"]: row for row in cli.json("list")}

    assert rows["good"]["profilers"] == "time"
    assert rows["good"]["size_bytes"] > 0
    assert rows["good"]["status"] == "ok"
    assert "no data" in rows["bad"]["status"]


def test_clean_removes_only_what_was_named_and_what_profmatrix_wrote(project):
    cli = project.cli
    project.add_program("sort")
    project.measure()
    cli("run", "lone", "--repeats", "1", "true")
    own = [project.write(f"results/{path}", "mine") for path in ("notes", "runs/a", "timelines/b")]

    assert "Freed" in cli("clean", "lone").stderr
    assert {row["build"] for row in cli.json("list")} == {"v1", "v2"}
    assert "lone" in cli("clean", "lone", status=2).stderr

    assert "Nothing was removed" in cli("clean", "--all", input="n\n").stderr
    assert "Nothing was removed" in cli("clean", "--all").stderr
    cli("clean", "--all", input="y\n")
    assert cli.json("list") == []
    assert all(path.exists() for path in own)
    assert (project.folder / "out/v1/app").exists()


def test_clean_raw_keeps_the_tables(project):
    project.add_program("sort")
    project.measure()
    expected = project.cli.json("compare", "v1", "v2")

    assert "Freed 0" not in project.cli("clean", "--raw").stderr

    assert not list(project.cli.results.glob("runs/*/raw"))
    assert project.cli.json("compare", "v1", "v2") == expected
    assert not project.measure()


def test_clean_older_than_keeps_old_runs_that_a_newer_campaign_uses(project):
    project.add_program("kept")
    project.add_program("dropped")
    project.measure()
    (record,) = project.cli.results.glob("records/*.json")
    old = {**json.loads(record.read_text()), "created_at": "2020-01-01T00:00:00.000000"}
    record.write_text(json.dumps(old))
    del project.config["programs"]["dropped"]
    project.measure()

    assert "Freed" in project.cli("clean", "--older-than", "30d").stderr

    assert len(list(project.cli.results.glob("runs/*"))) == 2
    assert not project.measure()


def test_clean_older_than_keeps_what_a_campaign_has_just_found_current(project):
    project.config["builds"]["v2"] = {"source": "out/v2", "command": "cp app {out}"}
    project.add_program("sort")
    project.campaign()
    (record,) = project.cli.results.glob("records/*.json")
    record.write_text(re.sub(r'"created_at": "\d{4}', '"created_at": "2020', record.read_text()))
    for folder in project.cli.results.glob("builds/*"):
        os.utime(folder, (0, 0))

    assert "Nothing has changed" in project.campaign().stderr
    project.cli("clean", "--older-than", "30d")

    assert len(project.cli.json("list")) == 2
    assert project.cli.json("campaign", "--dry-run") == []


def test_sql_has_every_format_and_a_notebook_gets_a_data_frame(cli):
    cli("run", "x", "--repeats", "3", "true")
    query = "SELECT count(*) AS n, 9007199254740993 AS big FROM measurements"
    query += " WHERE metric = 'max_rss_bytes'"

    assert cli.json("sql", query) == [{"n": 3, "big": 9007199254740993}]
    rows = csv.DictReader(io.StringIO(cli("sql", query, "--format", "csv").stdout))
    assert list(rows) == [{"n": "3", "big": "9007199254740993"}]
    assert "| 3 |" in cli("sql", query, "--format", "md").stdout
    assert "nowhere" in cli("sql", "FROM nowhere", status=2).stderr
    assert profmatrix.open(cli.results).sql(query).to_dict("list") == {
        "n": [3],
        "big": [9007199254740993],
    }
    assert profmatrix.open(cli.results).sql("FROM spans").empty


def test_a_terminal_shows_500_runs_and_says_so(project):
    del project.config["builds"]["v2"]
    project.add_program("p", "true {n}", params={"n": list(range(501))}, repeats=1)
    project.measure()

    shown = project.cli("summary", "v1")

    assert shown.stdout.count("wall_ns") == 500
    assert "first 500 of 501 runs" in shown.stderr
    assert len({row["params"] for row in project.cli.json("summary", "v1")}) == 501


def test_init_overwrites_nothing(cli):
    cli("init")
    assert {row["builds"] for row in cli.json("campaign", "--dry-run")} == {"v1", "v2"}
    (cli.folder / "campaign.yaml").write_text("mine")

    assert "exists already" in cli("init", status=2).stderr
    assert (cli.folder / "campaign.yaml").read_text() == "mine"


def test_status_names_every_profiler_and_the_fix_for_each_missing_one(cli):
    rows = cli.json("status")

    assert len(rows) == 18
    assert all(bool(row["fix"]) != row["found"] for row in rows)


def test_help_imports_nothing_heavy(cli):
    ended = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert all(verb in ended.stdout for verb in VERBS)
    assert "click" in ended.stderr
    assert not any(name in ended.stderr for name in ("duckdb", "pandas", "pydantic", "snakemake"))
    assert "--only" in cli("help", "campaign").stdout


@pytest.mark.parametrize("name", sorted(VERBS.keys() - {"help"}))
def test_every_verb_takes_results(name):
    from profmatrix.cli import verbs

    assert "results" in [option.name for option in verbs.get_command(None, name).params]
