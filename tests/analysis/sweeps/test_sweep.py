"""Sweeps of a real program that prints a cost, on a "machine" that gets faster with each start."""

import csv
import io
import json
from collections import Counter

import pytest

import profmatrix
from conftest import Cli
from profmatrix.analysis.sweeps.points import load_field
from profmatrix.analysis.sweeps.table import sweep_of
from profmatrix.render.sweeps import conclusions
from projects import Project
from support import compile_c

# Its cost is argv[1] / argv[2], times $FACTOR, and halves every 100 starts.
DRIFTING = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
const char version[] = "version:0";
int main(int argc, char **argv) {
    FILE *log = fopen(getenv("STARTS"), "a");
    fprintf(log, "%s %s\n", argv[0], argv[1]);
    FILE *clock = fopen(getenv("CLOCK"), "a");
    fputc('.', clock);
    long starts = ftell(clock);
    double cost = atof(argv[1]) / (argc > 2 ? atof(argv[2]) : 1);
    if (cost < 0) return fputs("illegal tile\n", stderr), 3;
    srand48(starts * starts);
    cost *= pow(2, starts / -100.0) * (0.995 + drand48() / 100);
    printf("cost %f\n", cost * (getenv("FACTOR") ? atof(getenv("FACTOR")) : 1));
    return 0;
}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return compile_c(DRIFTING, tmp_path_factory.mktemp("drifting") / "app", "-lm")


def tuned(project, costs, command="{build}/app {n}", builds=("v1",), **keys):
    project.config = {"builds": {name: {"path": f"out/{name}"} for name in builds}, "programs": {}}
    keys = {"params": {"n": costs}, "metrics": {"cost": {"regex": r"cost (\S+)"}}} | keys
    project.add_program("p", command, env={"CLOCK": f"{project.log}.clock"}, **keys)
    return project


@pytest.fixture
def project(cli, app):
    return Project(cli, app)


def sweep(project, metric="cost", over=None, build=None):
    with profmatrix.open(project.cli.results) as database:
        return sweep_of(database, load_field(database, "p", build), metric, over)


def values_of(rows, name="n"):
    return [json.loads(row["params"])[name] for row in rows]


def by_value(starts):
    return Counter(value for _, value in starts.elements())


@pytest.fixture(scope="module")
def raced(tmp_path_factory, app):
    """In the config's order each point costs 5% more, and would be measured 7% faster."""
    costs = ["100", "100.01", "-1", *(f"{100 * 1.05**n:.0f}" for n in range(1, 28))]
    project = tuned(Project(Cli(tmp_path_factory.mktemp("raced")), app), costs)
    project.outcome = project.campaign(status=1)
    project.first_starts = project.starts()
    return project


def test_drift_does_not_pick_the_winner_and_beaten_points_stop_early(raced):
    rows = raced.cli.json("sweep", "p", "--metric", "cost")

    assert sorted(values_of(row for row in rows if row["best"] or row["tied"]))[:2] == [
        "100",
        "100.01",
    ]
    (best,) = [row for row in rows if row["best"]]
    assert values_of([best]) in (["100"], ["100.01"])
    assert best["ci_low"] < best["value"] < best["ci_high"]
    assert rows[-1]["ratio"] == pytest.approx(3.73, rel=0.05)
    assert not rows[-1]["tied"]
    assert min(row["rounds"] or 9 for row in rows) == 2
    assert raced.first_starts.total() <= 5 * len(rows)


def test_a_point_that_fails_is_a_row_with_its_reason_in_every_format(raced):
    text = raced.cli("sweep", "p", "--format", "csv").stdout
    failed = list(csv.DictReader(io.StringIO(text)))[2]

    assert text.startswith("build,program,params,metric,unit,value,ci_low,ci_high,status,best,")
    assert (failed["status"], failed["best"], failed["value"]) == ("failed", "false", "")
    assert "illegal tile" in failed["reason"]
    assert "illegal tile" in raced.cli("sweep", "p", "--format", "md").stdout
    assert "n=100.01" in raced.outcome.stdout
    assert "Best wall time of p: n=" in raced.outcome.stderr


def test_only_the_failed_point_is_tried_again(raced):
    assert by_value(raced.measure()) == {"-1": 1}
    assert raced.cli.sql("SELECT count(*) AS n FROM builds WHERE is_current") == [{"n": 1}]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["q"], "no program called 'q'"),
        (["p", "--metric", "cots"], "Did you mean cost?"),
        (["p", "--over", "m"], "no parameter 'm'"),
        (["p", "--build", "v9"], "no build called 'v9'"),
    ],
)
def test_an_unknown_name_is_refused(raced, words, cause):
    assert cause in raced.cli("sweep", *words, status=2).stderr


def test_an_added_point_is_timed_beside_the_leaders(project):
    costs = [str(100 + 20 * n) for n in range(12)]
    tuned(project, costs, repeats=4).measure()
    project.write("log/starts.clock", "." * 300)  # by now the machine is eight times as fast

    costs.append("110")
    again = by_value(project.measure())
    found = sweep(project)

    assert {"100", "110"} <= again.keys() and len(again) <= 9
    assert values_of([found.best]) == ["100"]
    assert found.rows[-1]["ratio"] == pytest.approx(1.1, rel=0.03)
    assert all(row["interleaved"] for row in found.rows)

    records = len(project.cli.sql("FROM campaigns"))
    assert not project.measure()
    assert len(project.cli.sql("FROM campaigns")) == records

    costs.append("90")
    project.measure()
    assert values_of([sweep(project).best]) == ["90"]

    project.measure(remeasure=True)
    assert {row["rounds"] for row in sweep(project).rows} == {4}


def test_a_sweep_of_several_heats_is_linked_by_their_leaders(project, monkeypatch):
    monkeypatch.setattr("profmatrix.measure.heats._MOST_TASKS", 8)
    tuned(project, [100 + 10 * n for n in range(20)], repeats=3).measure()

    found = sweep(project)

    assert len(project.cli.sql("SELECT DISTINCT details ->> '$.heat.id' FROM runs")) == 3
    assert values_of([found.best]) == ["100"]
    assert found.rows[-1]["ratio"] == pytest.approx(2.9, rel=0.06)
    assert not project.measure()
    assert len(project.cli.sql("FROM campaigns")) == 1


def test_builds_race_and_keep_their_verdicts_and_one_that_fails_is_a_row(project):
    tuned(project, [100], "{build}/app {n} {threads}", repeats=6)
    project.config["programs"]["p"]["params"]["threads"] = [4, 2]
    project.config["builds"] = {
        "opt": {
            "source": "out/v1",
            "command": "test {tile} != 7 || {{ echo 'error: odd tile'; exit 1; }}; cp app {out}",
            "env": {"FACTOR": "{tile}"},
            "params": {"tile": [3, 7, 2]},
        }
    }
    project.measure()

    found = sweep(project)

    assert (found.best["build"], found.over) == ("opt-2", "threads")
    assert json.loads(found.best["params"]) == {"tile": "2", "n": "100", "threads": "4"}
    assert [row["status"] for row in found.rows] == ["ok"] * 2 + ["failed"] * 2 + ["ok"] * 2
    assert "odd tile" in found.rows[2]["reason"]
    assert (found.best["speedup"], found.best["efficiency"]) == pytest.approx((2, 1), rel=0.03)
    assert sweep(project, over="tile").rows[0]["speedup"] == pytest.approx(2 / 3, rel=0.03)
    chosen = sweep(project, build="opt-3").best
    assert (chosen["build"], chosen["ci_low"]) == ("opt-3", found.rows[0]["ci_low"])
    verdicts = project.cli.sql("SELECT verdict, paired FROM comparisons WHERE metric = 'cost'")
    assert verdicts == [{"verdict": "improved", "paired": True}] * 2


def test_the_cells_of_two_builds_take_turns_at_no_cost_and_a_later_one_is_apart(project):
    costs = [100, 110, 120]
    starts = tuned(project, costs, builds=("v1", "v2"), repeats=10).measure()

    found = sweep(project, build="v2")

    assert set(starts.values()) == {11}
    assert [row["ratio"] for row in found.rows] == pytest.approx([1, 1.1, 1.2], rel=0.02)
    assert not found.tied

    costs.append(130)
    assert by_value(project.measure()).keys() == {"130"}
    found = sweep(project, build="v2")
    assert "measured apart" in " ".join(conclusions(found))
    assert "100" in values_of([found.best, *found.tied])


def test_points_with_other_resources_are_measured_apart_on_a_cluster(project):
    keys = {"params": {"ranks": [1, 4]}, "resources": {"tasks": "{ranks}"}, "repeats": 3}
    tuned(project, [], "{build}/app 100 {ranks}", **keys).measure(cluster=True)

    found = sweep(project)

    one, four = found.rows
    assert (four["best"], one["tied"], one["interleaved"]) == (True, False, False)
    assert four["speedup_low"] < 4 / 1.2 and four["speedup"] == pytest.approx(4, rel=0.05)
    assert "measured apart" in " ".join(conclusions(found))
    assert not project.measure(cluster=True)


def test_weak_scaling_follows_its_cases(project):
    cases = [{"ranks": ranks, "n": 100 * ranks} for ranks in (1, 2, 4)]
    tuned(project, [], "{build}/app {n} {ranks}", params={}, cases=cases, repeats=5).measure()

    found = sweep(project, over="ranks")

    assert [row["speedup"] for row in found.rows] == pytest.approx([1, 1, 1], rel=0.03)
    assert "weak-scaling" in " ".join(conclusions(found))


def test_a_builds_parameters_reach_its_setup_and_one_that_fails_cannot_win(project):
    tuned(project, [100], repeats=4)
    setup = "test {factor} != 1; export FACTOR={factor}"
    build = {"path": "out/v1", "setup": setup, "params": {"factor": [3, 1, 2]}}
    project.config["builds"] = {"opt": build}
    project.measure()

    found = sweep(project)

    assert [row["status"] for row in found.rows] == ["ok", "failed", "ok"]
    assert found.best["build"] == "opt-2"
    assert found.rows[0]["ratio"] == pytest.approx(1.5, rel=0.05)
