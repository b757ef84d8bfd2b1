"""profmatrix merge"""

import json
import shutil

import pytest

import profmatrix
from profmatrix.analysis.compare.table import compare_builds
from profmatrix.analysis.history import history
from profmatrix.errors import InputError
from profmatrix.store import merging
from profmatrix.store.merging import merge_folders
from support import ROOT

OLD = ROOT / "tests/formats/1"
TABLES = ("builds", "cells", "runs", "measurements", "costs", "spans", "stacks", "comparisons")


def counts(results):
    with profmatrix.open(results) as database:
        return [len(database.rows(f"FROM {table}")) for table in TABLES]


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def elsewhere(folder, host, mark):
    """The released folder, as if another machine had made it."""
    shutil.copytree(OLD, folder)
    for path in sorted(folder.rglob("*.json")):
        text = path.read_text().replace("-66376a", f"-{mark}")
        if path.name == "run.json":
            run = json.loads(text)
            text = json.dumps(run | {"host": host, "details": run["details"] | {"kernel": mark}})
        path.write_text(text)
    for path in list(folder.glob("records/*")):
        path.rename(path.with_name(f"{path.name[:21]}{mark}.json"))
    for path in list(folder.glob("runs/*")):
        path.rename(path.with_name(path.name.replace("-66376a", f"-{mark}")))
    return folder


def test_a_released_folder_arrives_whole_and_is_only_read(cli, tmp_path):
    source = shutil.copytree(OLD, tmp_path / "old")
    before = files(source)

    assert "9 runs of v1, v2" in cli("merge", source).stderr

    assert files(source) == before
    merged = files(cli.results / "runs")
    assert "nothing new" in cli("merge", source).stderr
    assert files(cli.results / "runs") == merged
    expected = counts(source)
    shutil.rmtree(source)
    assert counts(cli.results) == expected


def test_a_clash_is_refused_and_a_prefix_settles_it(cli, tmp_path):
    first, second = (elsewhere(tmp_path / name, name, name * 6) for name in "ab")

    assert "--prefix" in cli("merge", first, second, status=2).stderr
    assert not cli.results.exists()
    merge_folders(cli.results, [first], None)
    with pytest.raises(InputError, match="this folder also has a build called v1, v2"):
        merge_folders(cli.results, [second], None)
    for _ in range(2):
        merge_folders(cli.results, [second], "b")

    pairs = cli.sql("SELECT DISTINCT baseline_build, candidate_build FROM pairs ORDER BY 1")
    assert [tuple(pair.values()) for pair in pairs] == [("b-v1", "b-v2"), ("v1", "v2")]
    assert len(cli.sql("FROM builds")) == 10


def test_an_interrupted_merge_is_whole_so_far_and_goes_on(cli, tmp_path, monkeypatch):
    source, copy, left = shutil.copytree(OLD, tmp_path / "old"), shutil.copyfile, iter(range(45))

    def interrupted(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return copy(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(merging.shutil, "copyfile", interrupted)
        merge_folders(cli.results, [source], None)
    assert 0 < len(list(cli.results.glob("runs/*"))) < 9
    assert not cli.sql("FROM findings WHERE kind = 'damaged'")

    merge_folders(cli.results, [source], None)
    assert counts(cli.results) == counts(source)


def test_what_is_no_results_folder_is_refused(cli, tmp_path):
    later = shutil.copytree(OLD, tmp_path / "later")
    (later / "profmatrix.json").write_text('{"format": 99}')
    for paths, prefix, cause in [
        ([OLD, tmp_path / "missing"], None, "not a profmatrix results folder"),
        ([later], None, "format 99 is newer"),
        ([cli.results], None, "the folder to merge into"),
        ([OLD], "../up", "cannot be a name"),
    ]:
        with pytest.raises(InputError, match=cause):
            merge_folders(cli.results, paths, prefix)
    assert not cli.results.exists()


def test_a_link_brings_no_file_along(cli, tmp_path):
    source = shutil.copytree(OLD, tmp_path / "old")
    (tmp_path / "private").write_text("mine")
    (next(source.glob("runs/*")) / "link").symlink_to(tmp_path / "private")
    (arrival,) = merge_folders(cli.results, [source], None)
    assert list(arrival.faults.values()) == [1]
    assert not list(cli.results.glob("runs/*/link"))


def test_machines_stay_distinct(project, tmp_path):
    project.add_program("app")
    project.measure()
    other = tmp_path / "other"
    project.cli.results.rename(other)
    for path in other.glob("runs/*/run.json"):
        run = json.loads(path.read_text())
        run["details"] |= {"machine": "summit", "kernel": "9.9"}
        path.write_text(json.dumps(run))
    merge_folders(project.cli.results, [other], "far")

    assert project.measure(), "another machine's runs do not serve this one's campaign"

    with profmatrix.open(project.cli.results) as database:
        wall = compare_builds(database, "v1", "far-v2")[0].row()
        points = history(database, "app")
    assert not wall["paired"]
    assert "measured apart on different machines" in wall["note"]
    assert "against summit" in wall["note"]
    assert "against 9.9" in wall["note"]
    lines = [(p["build"], p["series"], p["machine"].startswith("summit")) for p in points]
    assert lines == [("far-v1", 0, True), ("far-v2", 0, True), ("v1", 1, False), ("v2", 1, False)]


def test_a_folder_that_has_grown_brings_only_the_rest(project, tmp_path):
    project.add_program("app")
    project.measure()
    merge_folders(tmp_path / "laptop", [project.cli.results], None)
    project.write_app("out/v2/app", 3)
    project.measure()

    (arrival,) = merge_folders(tmp_path / "laptop", [project.cli.results], None)

    assert (len(arrival.new), arrival.runs) == (1, 2)
    assert counts(tmp_path / "laptop") == counts(project.cli.results)
    assert len(list(tmp_path.glob("laptop/reads/*"))) == len(list(tmp_path.glob("results/reads/*")))
