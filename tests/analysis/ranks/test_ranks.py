"""Made-up profiles of several ranks, imported as a user would."""

import json

import pytest

import profmatrix
from profmatrix.analysis.breakdown import summary_rows
from profmatrix.analysis.compare.table import compare_builds

BARRIER = "main;step;PMPI_Barrier;opal_progress"


def load(cli, name, ranks):
    """`ranks` has, for each, the samples of each stack."""
    for rank, stacks in enumerate(ranks):
        path = cli.folder / name / f"rank{rank}.folded"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    return cli.load(name, cli.folder / name)[0]


def in_step(works, wait=BARRIER, messages=100):
    """Each rank waits for the slowest."""
    return [
        {"main;step;relax": work, "main;step;pack": 500, wait: max(works) - work + messages}
        for work in works
    ]


def compared(cli, before, after):
    load(cli, "a", before)
    load(cli, "b", after)
    with profmatrix.open(cli.results) as database:
        return compare_builds(database, "a", "b")[0].row()


def test_one_rank_of_four_with_five_times_the_work(cli):
    load(cli, "slow", in_step([1000, 1000, 5000, 1000]))

    first, *_, last = cli.json("summary", "slow", "--kind", "rank")

    shown = ("name", "mean", "max", "max_rank", "imbalance", "waiting")
    assert [first[key] for key in shown] == ["relax", 2000, 5000, 2, 2.5, False]
    assert (last["name"], last["waiting"]) == ("opal_progress", True)
    assert cli.sql("SELECT self FROM costs WHERE function = 'relax'") == [{"self": 8000}]


def test_what_the_waiting_calls_is_waiting_too(cli):
    run = load(cli, "yield", in_step([1000, 5000], "__sched_yield;schedule"))
    with profmatrix.open(cli.results) as database:
        rows = summary_rows(database, [run.run_id], "rank")
    assert [row["name"] for row in rows if row["waiting"]] == ["schedule"]


def test_a_function_that_a_rank_never_ran_is_zero_there(cli):
    run = load(cli, "io", [{"main;write": 400, "main;sum": 9}, *[{"main;sum": 9}] * 3])
    with profmatrix.open(cli.results) as database:
        row = summary_rows(database, [run.run_id], "rank")[0]
    assert [row[key] for key in ("name", "min", "mean", "imbalance")] == ["write", 0, 100, 4]


def test_files_that_name_no_rank_are_only_added_up(cli):
    folder = cli.folder / "rank7"
    folder.mkdir()
    for name in "ab":
        (folder / f"{name}.folded").write_text("main;f 5\n")
    cli.load("plain", folder)
    assert not cli.sql("FROM rank_costs")


@pytest.mark.parametrize(
    ("before", "after", "wait", "found"),
    [
        ([1000] * 4, [1000, 1000, 5000, 1000], BARRIER, ("relax", 2)),
        ([1000] * 4, [5000, 1000, 1000, 1000], "__sched_yield;schedule_[k]", ("relax", 0)),
        ([1000, 1000, 5000, 1000], [1000] * 4, BARRIER, ("relax", 2)),
        ([2000] * 4, [1000, 5000, 1000, 1000], BARRIER, ("relax", 1)),
        ([1000] * 4, [3000, 3100, 2900, 3000], BARRIER, ("relax", None)),
    ],
    ids=["spinning", "cut stacks", "mended", "the same work, moved", "all alike"],
)
def test_the_culprit_is_the_work_and_not_the_waiting(cli, before, after, wait, found):
    row = compared(cli, in_step(before, wait), in_step(after, wait))
    assert (row["culprit"], row["culprit_rank"]) == found


def test_more_messages_on_every_rank_are_their_senders(cli):
    row = compared(cli, in_step([1000] * 4), in_step([1000] * 4, messages=4000))
    assert row["culprit_path"][:2] == ["main", "step"]
    assert row["culprit"] != "relax"
    assert row["culprit_rank"] is None


def test_waiting_for_a_rank_that_sleeps_blames_no_function(cli):
    after = in_step([1000] * 4, messages=4000)
    after[3][BARRIER] = 100
    row = compared(cli, in_step([1000] * 4), after)
    assert (row["verdict"], row["culprit"]) == ("regressed", None)


def test_kernels_of_ranks(cli):
    for name, times in (("a", [1000] * 4), ("b", [1000, 5000, 1000, 1000])):
        (cli.folder / name).mkdir()
        for rank, time in enumerate(times):
            spans = [("gemm", 0, time), ("ncclKernel_AllReduce", time, max(times) - time + 50)]
            events = [
                {"ph": "X", "cat": "kernel", "name": kernel, "pid": 0, "tid": 7, "ts": ts, "dur": d}
                for kernel, ts, d in spans
            ]
            trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
            (cli.folder / name / f"{rank}.json").write_text(json.dumps(trace))
        (run,) = cli.load(name, cli.folder / name)

    with profmatrix.open(cli.results) as database:
        gemm, collective = summary_rows(database, [run.run_id], "rank")
        total = compare_builds(database, "a", "b")[0]

    assert (gemm["metric"], gemm["max_rank"], gemm["imbalance"]) == ("kernel_ns", 1, 2.5)
    assert collective["waiting"]
    assert (total.culprit, total.culprit_rank) == ("gemm", 1)
