"""Steps, operators, collectives and gaps, on traces with chosen times."""

import pytest

PARTS = "duration_ns compute_ns communication_ns exposed_communication_ns copy_ns idle_ns"


def microseconds(found):
    return [tuple(value / 1000 for value in row) for row in found]


def test_a_step_is_split_into_parts_that_add_up(loop, trace, rows):
    loop.range("ProfilerStep#7", 100, 1100)
    loop.range("ProfilerStep#7", 200, 900, "gpu_user_annotation", pid=0, tid=7)
    loop.range("augment", 100, 180)
    loop.launch("aten::mm", 190, "gemm", 200, 500)
    loop.launch("all_reduce", 210, "ncclDevKernel_AllReduce", 400, 700, stream=9)
    trace.copy(650_000, 750_000)
    loop.launch("aten::add", 220, "add", 800, 900)
    loop.load()
    step = "summary", "t", "--kind", "step"
    assert rows("name step", *step) == [("ProfilerStep", 7)]
    assert microseconds(rows(f"{PARTS} host_wait_ns stream_wait_ns", *step)) == [
        (1000, 400, 300, 200, 50, 350, 300, 50)
    ]
    assert rows("duration_ns cause host", "summary", "t", "--kind", "gap") == [
        (200_000, "host", ["[host code outside any range]"]),
        (100_000, "host", ["augment", "[host code outside any range]", "aten::mm"]),
        (50_000, "stream", ["[host code outside any range]"]),
    ]


def test_a_host_that_runs_ahead_makes_no_step_look_short(loop, rows):
    for n in range(3):
        loop.range(f"ProfilerStep#{n}", 100 + 10 * n, 110 + 10 * n)
        loop.launch("aten::mm", 101 + 10 * n, "gemm", 105 + 1000 * n, 1105 + 1000 * n)
    loop.load()
    found = rows("duration_ns compute_ns", "summary", "t", "--kind", "step")
    assert microseconds(found) == [(1005, 1000), (1000, 1000), (1000, 1000)]


def test_several_devices_of_a_rank_count_as_their_mean(loop, trace, rows):
    loop.range("train", 100, 1100, None, step_num="3")
    trace.kernel("a", 100_000, 900_000, device=0)
    trace.kernel("a", 100_000, 500_000, device=1)
    trace.kernel("stray", 100_000, 101_000, device=2)
    loop.load()
    found = rows("name step compute_ns idle_ns", "summary", "t", "--kind", "step")
    assert found == [("train", 3, 600_000, 400_000)]


def test_warm_up_and_cut_off_steps_are_marked(loop, rows):
    loop.steps(5, load=[5000, 100, 100, 100, 100]).range("ProfilerStep#5", 20_000, 20_050)
    loop.load()
    found = [why for (why,) in rows("set_aside", "summary", "t", "--kind", "step")]
    assert found == ["warm-up", None, None, None, None, "cut off"]


@pytest.mark.parametrize("given", ["iteration", "iter*"])
def test_the_user_names_the_range_that_is_a_step(loop, trace, verb, rows, given):
    loop.steps(2, name="iteration 1{}")
    path = trace.save()
    assert "no range is called 'epoch'" in verb("import", "t", path, "--step", "epoch").stderr
    verb("import", "t", path, "--step", given)
    assert rows("name step", "summary", "t", "--kind", "step") == [
        ("iteration", 10),
        ("iteration", 11),
    ]


def test_device_time_goes_to_the_innermost_operator_on_the_launching_thread(loop, rows):
    small, large = ({"Input Dims": [[n, 100], [100, 50]]} for n in (100, 1000))
    loop.range("nn.Module: Net_0", 1, 90, "python_function")
    loop.range("nn.Module: Linear_0", 5, 30, "python_function")
    loop.range("aten::linear", 8, 29, "cpu_op")
    loop.launch("aten::mm", 10, "gemm", 100, 110, **small)
    loop.launch("aten::mm", 40, "gemm", 110, 150, **large)
    loop.range("aten::conv", 50, 80, "cpu_op")
    loop.launch(None, 55, "one", 200, 220)
    loop.launch(None, 65, "overlapping", 210, 230, stream=8)
    loop.launch(None, 60, "elsewhere", 300, 320, tid=51)
    loop.load()
    assert rows("name calls total_ns percent", "summary", "t", "--kind", "operator") == [
        ("aten::mm", 2, 50_000, 50),
        ("aten::conv", 1, 30_000, 30),
        ("cudaLaunchKernel", 1, 20_000, 20),
    ]
    by_shape = rows("name shapes tflops", "summary", "t", "--by", "shape")
    assert [row[1:] for row in by_shape if row[0] == "aten::mm"] == [
        ("[[1000, 100], [100, 50]]", 0.25),
        ("[[100, 100], [100, 50]]", 0.1),
    ]
    assert rows("name module module_path", "summary", "t", "--by", "module") == [
        ("aten::mm", "Net_0", "Net_0"),
        ("aten::conv", "Net_0", "Net_0"),
        ("cudaLaunchKernel", None, None),
        ("aten::mm", "Linear_0", "Net_0/Linear_0"),
    ]


def test_without_a_device_operators_have_their_own_time_on_the_host(loop, rows):
    loop.range("ProfilerStep#1", 100, 1100)
    loop.range(loop.LOADER, 100, 400)
    loop.range("aten::stack", 150, 200, "cpu_op")
    loop.range("aten::linear", 400, 1000, "cpu_op")
    loop.range("aten::addmm", 450, 950, "cpu_op")
    loop.load()
    assert rows("name total_ns", "summary", "t", "--kind", "operator") == [
        ("aten::addmm", 500_000),
        ("aten::linear", 100_000),
        ("aten::stack", 50_000),
    ]
    found = rows("compute_ns idle_ns idle_in", "summary", "t", "--kind", "step")
    assert found == [(600_000, 400_000, loop.LOADER)]


def test_ranks_wait_in_a_collective_for_the_straggler(cli, loop, rows):
    loop.steps(2, load=100, reduce=450).save("in/a.json", 0)
    loop.steps(2, load=500, reduce=50).save("in/b.json", 1)
    cli.load("t", cli.folder / "in")
    found = rows("name calls total_ns wait_ns straggler", "summary", "t", "--kind", "collective")
    assert found == [("ncclKernel", 4, 1_000_000, 800_000, 1)]
    assert set(rows("rank is_straggler", "summary", "t", "--kind", "step")) == {
        (0, False),
        (1, True),
    }


def test_a_kernels_share_covers_all_devices(trace, rows):
    trace.kernel("spread", 1000, 1300, device=0)
    trace.kernel("spread", 1000, 1300, device=1)
    trace.kernel("lone", 2000, 2400)
    trace.load()
    assert rows("name percent all_devices_ns all_devices_percent", "summary", "t") == [
        ("lone", 40, 400, 40),
        *[("spread", 30, 600, 60)] * 2,
    ]
