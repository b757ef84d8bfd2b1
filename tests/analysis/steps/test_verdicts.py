"""Comparing traces by their steps."""

import json

import pytest


@pytest.fixture
def compared(verb):
    """Rows by (scope, name). A part's first row is its total."""

    def run(a="a", b="b"):
        found = json.loads(verb("compare", a, b, "--format", "json").stdout)
        return {(row["scope"], row["name"]): row for row in reversed(found)}

    return run


STEP, KERNELS = ("program", "step_ns"), ("program", "kernel_ns")


def test_a_starved_device_fails_the_gate_and_the_loader_is_blamed(cli, loop, compared):
    loop.steps().load("a")
    loop.steps(load=1500).load("b")
    rows = compared()
    step = rows[STEP]
    assert (step["verdict"], step["gates"], step["rounds"]) == ("regressed", True, 4)
    assert (step["culprit"], step["culprit_share"]) == (loop.LOADER, pytest.approx(1))
    assert (step["cause"], step["culprit_path"]) == ("waiting", [loop.LOADER])
    assert "changed by +1.400 ms: idle +1.400 ms" in step["note"]
    assert (rows[KERNELS]["ratio"], rows[KERNELS]["gates"]) == (1, False)
    assert rows["step", "idle"]["verdict"] == "regressed"
    assert compared("b", "a")[STEP]["culprit"] == loop.LOADER
    cli("compare", "a", "b", "--fail-on-regression", status=3)


@pytest.mark.parametrize(
    "load",
    [
        [100, 100, 100, 4000] * 3,
        [100, 100, 100, 9000] * 2,
        [100, 4000] * 4,
        [4000, 100, 4000, 100, 4000],
        [100, 4000, 4000] * 3,
        [100, 4000, 100, 100, 4000, 4000, 100, 4000, 100],
    ],
)
def test_a_loader_that_stalls_every_few_steps_is_found(loop, compared, load):
    loop.steps(len(load)).load("a")
    loop.steps(len(load), load=load).load("b")
    rows = compared()
    assert (rows[STEP]["verdict"], rows[STEP]["culprit"]) == ("regressed", loop.LOADER)
    assert rows["step", "idle"]["verdict"] == "regressed"


def test_the_same_stalls_out_of_step_are_no_regression(loop, compared):
    loop.steps(7, load=[100, 4000] * 4).load("a")
    loop.steps(5, load=[4000, 100] * 3).load("b")
    assert compared()[STEP]["ratio"] == pytest.approx(1, abs=0.01)


def test_operators_line_up_though_no_kernel_does(loop, compared):
    loop.steps(kernel="cutlass").load("a")
    loop.steps(kernel="Cijk", gemm=1000).load("b")
    rows = compared()
    assert (rows[STEP]["verdict"], rows[STEP]["culprit"]) == ("regressed", "aten::mm")
    assert [rows["operator", name]["ratio"] for name in ("aten::mm", "aten::add")] == [2, 1]


def test_a_slower_collective_is_blamed(loop, compared):
    loop.steps(reduce=100).load("a")
    loop.steps(reduce=900).load("b")
    assert compared()[STEP]["culprit"] == "ncclKernel"


def test_a_hidden_collective_is_not_blamed_for_slower_compute(loop, compared):
    for build, length, hidden in (("a", 1000, 10), ("b", 2000, 1900)):
        loop.range("ProfilerStep#1", 100, 200 + length)
        loop.launch("aten::mm", 110, "gemm", 120, 120 + length)
        loop.launch("all_reduce", 115, "ncclKernel", 130, 130 + hidden, stream=9)
        loop.load(build)
    step = compared()[STEP]
    assert (step["culprit"], step["cause"]) == ("aten::mm", "slower_work")


def test_waiting_for_a_straggler_is_laid_to_what_delays_it(cli, loop, compared):
    for rank in range(4):
        loop.steps(reduce=50).save(f"a/{rank}.json", rank)
        times = {"load": 1100, "reduce": 50} if rank == 2 else {"reduce": 1050}
        loop.steps(**times).save(f"b/{rank}.json", rank)
    for build in "ab":
        cli.load(build, cli.folder / build)
    step = compared()[STEP]
    assert (step["verdict"], step["culprit"]) == ("regressed", loop.LOADER)
    assert "wait longer for rank 2" in step["note"]


@pytest.mark.parametrize(("steps", "ranks"), [(6, 1), (3, 2)])
def test_more_steps_or_ranks_of_the_same_run_are_no_regression(cli, loop, compared, steps, ranks):
    loop.steps(3).load("a")
    cli.load("b", *(loop.steps(steps).save(f"{rank}.json", rank) for rank in range(ranks)))
    rows = compared()
    assert (rows[KERNELS]["candidate"], rows[KERNELS]["verdict"]) == (3_600_000, None)
    assert (
        rows["kernel", "gemm"]["candidate"] == rows["operator", "aten::mm"]["baseline"] == 500_000
    )
    assert not [key for key, row in rows.items() if row["verdict"] in ("regressed", "improved")]


def test_odd_steps_are_set_aside_with_a_note(loop, compared):
    loop.steps().load("a")
    loop.steps(load=[9000, 100, 100, 100]).range("ProfilerStep#4", 20_000, 20_050)
    loop.load("b")
    step = compared()[STEP]
    assert (step["rounds"], step["ratio"]) == (3, pytest.approx(1, abs=0.01))
    assert "b: step 0 is set aside as warm-up; b: step 4 is set aside as cut off" in step["note"]


def test_what_lies_outside_the_steps_is_warned_of(loop, compared):
    for build, pause in (("a", 0), ("b", 500)):
        for n in range(3):
            loop.range(f"ProfilerStep#{n}", start := 100 + n * (200 + pause), start + 200)
            loop.launch("aten::mm", start + 1, "gemm", start + 10, start + 100)
        loop.launch("aten::mm", 5000, "gemm", 5010, 6000)
        loop.load(build)
    note = compared()[STEP]["note"]
    assert "warning: the time between steps grew by 0.5 ms" in note
    assert "warning: b: 25% of the kernels and copies lie outside the steps" in note


def load_kernels(trace, build, durations):
    for place, (name, microseconds) in enumerate(durations):
        trace.kernel(name, start := (place + 1) * 10**7, start + 1000 * microseconds)
    trace.load(build)


def test_unrelated_traces_get_no_verdict_and_do_not_pass_the_gate(cli, trace, compared):
    load_kernels(trace, "a", [(name, 10) for name in "abc"])
    load_kernels(trace, "b", [(name, 900) for name in "xyz"])
    row = compared()[KERNELS]
    assert (row["verdict"], row["culprit"]) == (None, None)
    assert "too few kernels and operators in common" in row["note"]
    assert "no verdict" in cli("compare", "a", "b", "--fail-on-regression", status=4).stdout


@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [
        (
            [("triton_poi_fused_add_1", 10), ("triton_poi_fused_add_2", 50)],
            [("triton_poi_fused_add_2", 10), ("triton_poi_fused_add_3", 50)],
            {"triton_poi_fused_add_2": (10, 10), "triton_poi_fused_add_3": (50, 50)},
        ),
        (
            [("loop_fusion", 10), ("loop_fusion.1", 20)],
            [("loop_fusion.7", 40)],
            {"loop_fusion*": (30, 40)},
        ),
        ([("naive", 10)], [("tiled", 30), ("tiled", 30)], {"tiled": (10, 60)}),
        (
            [("same", 1), ("gemm<64>(int)", 10), ("old", 5)],
            [("same", 1), ("gemm<128>(int)", 20), ("new", 6)],
            {"same": (1, 1), "gemm<128>(int)": (10, 20), "new": (5, 6)},
        ),
        (
            [("same", 1), ("gemm_64", 10)],
            [("same", 1), ("gemm_128", 20), ("gemm_128", 20)],
            {"same": (1, 1), "gemm_64": (10, None), "gemm_128": (None, 40)},
        ),
    ],
)
def test_renumbered_and_renamed_kernels_pair(trace, compared, before, after, wanted):
    load_kernels(trace, "a", before)
    load_kernels(trace, "b", after)
    assert {
        name: tuple(row[side] and row[side] / 1000 for side in ("baseline", "candidate"))
        for (scope, name), row in compared().items()
        if scope == "kernel"
    } == wanted


def test_a_faster_step_on_another_gpu_is_no_regression(cli, shared, compared):
    for build, gpu in zip("ab", ("h100", "mi300"), strict=True):
        cli.load(build, shared(f"corpus/pytorch-ops/vit-{gpu}.json.gz"))
    rows = compared()
    assert (rows[STEP]["baseline"], rows[STEP]["candidate"]) == (7_894_065, 7_453_325)
    assert not any(row["gates"] and row["verdict"] == "regressed" for row in rows.values())
    assert rows["operator", "aten::addmm"]["ratio"] == pytest.approx(1.282, abs=0.001)
