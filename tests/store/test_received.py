"""A results folder from someone else is data."""

import json
import os
import shutil

import duckdb
import pytest

from profmatrix import InputError, native
from profmatrix.store import database_file
from profmatrix.store.files import file_signature
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import failure_output

TIMES = "real 1.00\nuser 1.00\nsys 0.00\n"
FORGERY = "ALTER TABLE builds RENAME TO old; CREATE VIEW builds AS SELECT 'forged' AS build"


@pytest.fixture
def times(cli):
    (cli.folder / "times.txt").write_text(TIMES)
    return cli.folder / "times.txt"


def contents(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def move_outside(paths, outside):
    """Leaves a link in each one's place."""
    outside.mkdir(exist_ok=True)
    for path in paths:
        target = outside / f"{len(list(outside.iterdir()))}-{path.name}"
        path.rename(target)
        path.symlink_to(target)


def test_links_among_derived_files_lead_nothing_outside(project):
    project.config["builds"]["v2"] = {"source": "out/v2", "command": "cp app {out}"}
    project.add_program("sort")
    project.campaign()
    results, outside = project.cli.results, project.folder / "outside"
    assert database_file.is_ours(ResultsFolder(shutil.copytree(results, project.folder / "copy")))
    (results / "timelines/plot-20260101.svg").write_text("mine")
    (results / "tables/.cells.parquet").write_text("mine")
    folders = [results / name for name in ("work", "timelines", "tables", "builds")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    move_outside([*files, results / "report.html", results / "results.duckdb"], outside)
    move_outside([*results.glob("work/.snakemake/*"), *results.glob("builds/from-*")], outside)
    before = contents(outside)

    assert "sort" in project.campaign("--rebuild").stdout
    project.cli("clean", "--all", "--yes")

    assert contents(outside) == before


@pytest.mark.parametrize("verb", [["list"], ["report"], ["clean", "x"]], ids=lambda verb: verb[0])
def test_no_verb_writes_through_a_link(cli, times, verb):
    cli.load("x", times)
    (outside := cli.folder / "outside").mkdir()
    for name in ("database.json", "campaign.svg", "plot-20260101.svg"):
        (outside / name).write_text("mine")
    shutil.rmtree(cli.results / "work")
    for name in ("work", "timelines", "tables", "builds"):
        (cli.results / name).symlink_to(outside)
    (cli.results / "results.duckdb.wal").symlink_to(outside / "database.json")
    before = contents(outside)

    cli(*verb)

    assert contents(outside) == before


@pytest.mark.parametrize("name", ["runs", "records"])
def test_linked_results_are_read_but_not_changed(cli, times, name):
    cli.load("x", times)
    move_outside([cli.results / name], outside := cli.folder / "outside")
    before = contents(outside)

    assert cli.sql("FROM measurements JOIN cells USING (run_id)")
    with pytest.raises(InputError, match=f"{name}: a link to"):
        cli.load("x", times)
    assert "a link to" in cli("clean", "--all", "--yes", status=2).stderr
    assert contents(outside) == before


@pytest.mark.parametrize("linked", ["runs/*", "runs/*/*"])
def test_a_linked_run_is_neither_converted_nor_emptied(project, linked):
    project.add_program("sort")
    project.measure()
    move_outside(list(project.cli.results.glob(linked)), outside := project.folder / "outside")
    next(outside.rglob("*.parquet")).write_text("damaged")
    before = contents(outside)

    if linked == "runs/*":
        with pytest.raises(InputError, match="a link to"):
            project.measure()
    else:
        assert not project.measure()
    project.cli("clean", "--raw")
    project.cli("clean", "v1", "v2")

    assert contents(outside) == before


def test_a_runs_files_pull_in_none_of_the_readers(cli, times):
    (run,) = cli.load("x", times)
    stored, private = cli.results / "runs" / run.run_id, cli.folder / "private.parquet"
    (stored / "stderr").symlink_to(times)
    os.mkfifo(stored / "stdout")
    assert failure_output(ResultsFolder(cli.results), run.run_id) == ""

    next(stored.glob("tables/*.parquet")).rename(private)
    (stored / "tables/measurements-0").mkdir()
    manifest = json.loads((stored / "tables/manifest.json").read_text())
    manifest["files"] = {"measurements-0/../../../../../private.parquet": file_signature(private)}
    (stored / "tables/manifest.json").write_text(json.dumps(manifest))

    assert not cli.sql("FROM measurements")
    assert [row["kind"] for row in cli.sql("FROM findings")] == ["damaged"]


def test_a_pipe_in_a_files_place_is_not_waited_for(cli, times):
    cli.load("x", times)
    for path in (next(cli.results.glob("runs/*/tables/*.parquet")), cli.results / "results.duckdb"):
        path.unlink(missing_ok=True)
        os.mkfifo(path)

    assert [row["kind"] for row in cli.sql("FROM findings")] == ["damaged"]


def test_a_database_that_another_user_signed_is_made_again(cli, times, monkeypatch):
    cli.load("x", times)
    cli.sql("SELECT 1")
    folder, forged = ResultsFolder(cli.results), cli.folder / "forged.duckdb"
    with duckdb.connect(shutil.copy(folder.database, forged)) as connection:
        connection.execute(f"{FORGERY}; UPDATE measurements SET value = -1")
    monkeypatch.setattr(database_file, "cache_folder", lambda: cli.folder)
    database_file.publish(folder, forged)
    assert cli.sql("SELECT build FROM builds") == [{"build": "forged"}]

    monkeypatch.setattr(database_file, "cache_folder", native.cache_folder)

    assert cli.sql("SELECT build FROM builds") == [{"build": "x"}]
    assert not cli.sql("FROM measurements WHERE value < 0")


def test_a_write_ahead_log_is_not_replayed(cli, times):
    cli.load("x", times)
    cli.sql("SELECT 1")
    copy = shutil.copy(cli.results / "results.duckdb", cli.folder / "copy.duckdb")
    with duckdb.connect(copy) as connection:
        connection.execute(FORGERY)
        shutil.copy(f"{copy}.wal", cli.results / "results.duckdb.wal")

    assert cli.sql("SELECT build FROM builds") == [{"build": "x"}]
    assert not (cli.results / "results.duckdb.wal").exists()
