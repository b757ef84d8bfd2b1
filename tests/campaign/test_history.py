"""history and bisect, on a repository with one slow commit and one that does not build."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.campaign.bisection import narrow
from profmatrix.campaign.neighbours import is_step_suspected
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run, new_run_id
from projects import commit, new_repository
from support import require_profiler, store_run

SOURCE = """
#include <unistd.h>
const int version = %d;
__attribute__((noinline)) void guilty(void) {
    for (volatile int i = 0; i < %d; i++) {}
}
int main(void) { guilty(); }
"""
SLOW_FROM, BROKEN = 5, 3


@pytest.fixture
def commits(project):
    repository = new_repository(project.folder / "repo")
    ids = []
    for number in range(8):
        source = SOURCE % (number, 40_000_000 if number >= SLOW_FROM else 2_000_000)
        ids.append(commit(repository, f"Step {number}", app_c="}" if number == BROKEN else source))
    command = f"echo 'built/x make' >> {project.log}; cc -g -o {{out}}/app app.c"
    project.config["builds"] = {"main": {"git": "repo", "command": command}}
    project.add_program("app", "{build}/app", repeats=20, threshold=0.5)
    return ids


def test_history_is_in_commit_order_and_marks_the_step(project, commits):
    build = project.config["builds"]["main"]
    project.config["builds"] = {
        "c": {**build, "revs": f"{commits[4]}..{commits[6]}"},
        "edited": {"source": "repo", "command": build["command"]},
    }
    project.measure()
    project.config["builds"] = {"c": {**build, "revs": f"{commits[2]}..{commits[4]}"}}
    project.measure()

    rows = project.cli.json("history", "app")

    assert [row["commit"] for row in rows] == [*(commits[n] for n in (2, 4, 5, 6)), None]
    assert [row["step"] for row in rows] == [None, None, "slower", None, None]
    assert rows[0]["ratio"] == 1
    assert {row["series"] for row in rows} == {0}


def test_bisect_finds_the_commit_and_the_function_and_reuses_its_runs(project, commits):
    require_profiler("callgrind")
    project.save()

    (found,) = project.cli.json("bisect", "app", commits[0], "main")

    assert (found["commit"], found["culprit"]) == (commits[SLOW_FROM], "guilty")
    assert project.starts().total() <= 6
    runs = set(project.cli.results.glob("runs/*"))

    assert project.cli.json("bisect", "app", commits[0], "main") == [found]
    assert set(project.cli.results.glob("runs/*")) == runs


@given(st.data(), st.integers(2, 200))
def test_narrowing_always_brackets_the_first_bad_commit(data, count):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(1, count - 1), max_size=4)) - {count - 1}
    tried = []

    def is_bad(number):
        tried.append(number)
        return None if number in broken else number >= first_bad

    good, *skipped, bad = narrow(range(count), is_bad)

    assert good < first_bad <= bad
    assert set(skipped) <= broken
    assert len(tried) <= math.ceil(math.log2(count)) + len(broken)


@pytest.fixture
def naps(project):
    """Commits that sleep for so many milliseconds; None does not build."""

    def make(*lengths):
        repository = new_repository(project.folder / "repo")
        scripts = (f"#!/bin/sh\nsleep {(ms or 0) / 1000} # {n}\n" for n, ms in enumerate(lengths))
        ids = [
            commit(repository, "Step", app_sh=script, check_sh=f"exit {int(ms is None)}")
            for ms, script in zip(lengths, scripts, strict=True)
        ]
        command = "sh check.sh; install app.sh {out}/app"
        project.config["builds"] = {"c": {"git": "repo", "revs": f"{ids[0]}..", "command": command}}
        project.add_program("app", "{build}/app", repeats=14, threshold=0.3)
        return ids

    return make


def test_neighbours_are_timed_at_a_step_and_a_broken_commit_widens_it(project, naps):
    ids = naps(1, 120, None, 40)

    project.campaign(status=1)

    rows = project.cli.json("history", "app")
    assert [(row["step"], row["range"], row["skipped"]) for row in rows] == [
        (None, None, None),
        ("slower", None, None),
        ("faster", f"{ids[1][:10]}..{ids[3][:10]}", ids[2]),
    ]
    (pair,) = project.cli.sql("FROM neighbours")
    assert (pair["baseline_build"][2:], pair["candidate_build"][2:]) == (ids[1][:10], ids[3][:10])
    baselines = project.cli.sql("SELECT DISTINCT baseline_build AS build FROM comparisons")
    assert baselines == [{"build": f"c-{ids[0][:10]}"}]
    runs = set(project.cli.results.glob("runs/*"))
    project.measure()
    assert set(project.cli.results.glob("runs/*")) == runs


def test_neighbours_that_are_level_are_not_timed(project):
    def level(ratio):
        runs = [Run(new_run_id(), "time", primary_metric="wall_ns") for _ in "ab"]
        for run, value in zip(runs, (1e8, ratio * 1e8), strict=True):
            times = (value * (1 + random.Random(f"{value}{n}").random() / 200) for n in range(10))
            rows = [{"round": n, "metric": "wall_ns", "value": t} for n, t in enumerate(times)]
            store_run(folder, run, {"measurements": rows})
        return [run.run_id for run in runs]

    folder = ResultsFolder.create(project.cli.results)

    assert not is_step_suspected(folder, level(2) + level(2.001), 0.02)
    assert is_step_suspected(folder, level(2) + level(1.9), 0.02)


def test_bisect_finds_a_speed_up(project, naps):
    ids = naps(60, 60, 1, 1)
    project.save()

    (found,) = project.cli.json("bisect", "app", ids[0], "main")

    assert (found["commit"], found["verdict"]) == (ids[2], "improved")
