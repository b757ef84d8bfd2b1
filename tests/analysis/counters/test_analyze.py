import pytest

from profmatrix.amd_gpus import architectures
from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.formulas import compile_formula
from profmatrix.analysis.counters.workloads import Workload
from profmatrix.errors import InputError


@pytest.fixture
def demo(cli, workload):
    cli.load("demo", workload())


def test_the_default_is_the_lds_block_with_both_averages(demo, rows):
    found = {row["metric_id"]: row for row in rows("analyze", "demo")}
    conflicts = found["12.2.9"]  # 2 and 0.5; `fill` has no accesses, and is left out
    assert [conflicts[key] for key in ("mean", "overall", "min", "max")] == [1.25, 0.8, 0.5, 2]
    assert found["12.1.0"]["mean"] == pytest.approx(20)  # 30%, 0% and 30%
    assert found["12.2.8"]["mean"] == 60  # with the pass's own 500 instructions, not 512


@pytest.mark.parametrize(
    ("options", "mean", "unit"),
    [
        (["--kernel", "0"], 20000, "cycles per kernel"),
        (["--kernel", "fill"], 0, "cycles per kernel"),
        (["--kernel", "transpose", "--per", "wave"], 156.25, "cycles per wave"),
        (["--dispatch", "2", "--per", "cycle"], 5, "cycles per cycle"),
        (["--dispatch", "0", "--per", "second"], 2e10, "cycles per second"),
    ],
)
def test_dispatches_are_chosen_and_counts_divided(demo, rows, options, mean, unit):
    (row,) = rows("analyze", "demo", "12.2.12", *options)
    assert (row["mean"], row["unit"]) == (pytest.approx(mean), unit)


def test_block_0_lists_the_kernels_by_time(demo, rows):
    found = [
        (row["calls"], row["total_ns"], row["median_ns"]) for row in rows("analyze", "demo", "0")
    ]
    assert found == [(2, 3000, 1500), (1, 250, 250)]


def test_peaks_come_from_the_gpus_facts(demo, rows):
    (row,) = rows("analyze", "demo", "2.1.18", "--dispatch", "0")
    assert (row["mean"], row["peak"], row["percent_of_peak"]) == (1280, 12800, 10)


def test_a_counter_that_was_not_collected_is_named(cli, demo, rows):
    (row,) = rows("analyze", "demo", "12.1.1")
    assert (row["mean"], row["missing"]) == (None, "SQ_ACTIVE_INST_LDS")
    result = cli("analyze", "demo", "12.1")
    assert "12.1.1: not collected: SQ_ACTIVE_INST_LDS" in result.stderr
    assert "Bank conflict rate" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lds"], "not a block"),
        (["12.1.9"], "12.1.0 to 12.1.3"),
        (["18"], "does not compute block 18"),
        (["--kernel", "7"], "no kernel matches"),
        (["--kernel", "l"], "2 kernels match"),
        (["--dispatch", "9"], "from 0 to 2"),
        (["--dispatch", "1", "--kernel", "0"], "another kernel: fill"),
    ],
)
def test_a_bad_choice_says_what_there_is(demo, rows, arguments, message):
    with pytest.raises(InputError, match=message):
        rows("analyze", "demo", *arguments)


def test_another_block_is_handed_to_the_tool_which_gets_a_copy(cli, demo, machine):
    result = machine("analyze", "demo", "18", "--kernel", "fill", executable="profmatrix")
    assert result.stdout == "the tool's block 18\n"
    assert "does not compute block 18" in result.stderr
    assert machine.calls[0]["argv"][3:] == ["--block", "18", "--kernel", "1"]
    assert not (cli.folder / "demo" / "pmc_kernel_top.csv").exists()


def test_the_tool_gets_the_column_that_an_older_workload_lacks(machine, workload):
    old = {",num_hbm_channels": ",hbm_bw", ",2,64": ",2,2048.0"}
    folder = workload("build/workloads/old", sysinfo=old)
    before = (folder / "sysinfo.csv").read_text()
    assert "block 18" in machine("analyze", "old", "18").stdout
    assert (folder / "sysinfo.csv").read_text() == before


def test_a_metric_whose_divisor_is_always_0_says_so(cli, demo):
    result = cli("analyze", "demo", "12.2.9", "--kernel", "fill", "--format", "json")
    assert '"mean": null' in result.stdout
    assert "12.2.9: no value, since the divisor is 0" in result.stderr


def every_metric(architecture):
    workload = Workload("", architecture, {})
    return [catalogue.block_metrics(workload, block) for block in catalogue.blocks_of(workload)]


@pytest.mark.parametrize("architecture", [*architectures(), "sm_86"])
def test_every_definition_is_whole(architecture):
    for metrics in every_metric(architecture):
        assert len({metric.name for metric in metrics}) == len(metrics)
        for metric in metrics:
            assert bool(metric.of) != bool(metric.count)
            assert metric.better in (None, "less", "more")
            texts = (metric.of, metric.per, metric.count, metric.peak, metric.then, metric.matters)
            assert set().union(*(compile_formula(f, architecture).inputs for f in texts if f))


@pytest.mark.parametrize("architecture", [*architectures(), "sm_86"])
def test_a_metric_is_judged_alike_in_every_block(architecture):
    rules = {}
    for metric in (metric for metrics in every_metric(architecture) for metric in metrics):
        texts = (metric.of, metric.per, metric.count, metric.then)
        formula = tuple(text and compile_formula(text, architecture).sql for text in texts)
        first = rules.setdefault(formula, metric)
        assert (metric.better, metric.exact) == (first.better, first.exact), (metric, first)


def test_a_radeon_workload_gives_its_times_and_names_the_tool_for_its_blocks(cli, rows, workload):
    cli.load("a", workload(sysinfo={"gfx950": "gfx1151"}))
    assert [row["total_ns"] for row in rows("analyze", "a", "0")] == [3000, 250]
    assert {row["scope"] for row in rows("compare", "a", "a")} == {"kernel"}
    assert rows("analyze", "a", "occupancy")[0]["missing"] == "the limits of gfx1151"
    for block in ("12", "roofline"):
        with pytest.raises(InputError, match=r"(?s)gfx1151, a Radeon.*rocprof-compute analyze"):
            rows("analyze", "a", block)


@pytest.mark.parametrize("text", ["read_text('x')", "SQ_WAVES; 1", "typo * 2"])
def test_a_formula_is_only_arithmetic(text):
    with pytest.raises(ValueError, match="means nothing"):
        compile_formula(text, "gfx942")
