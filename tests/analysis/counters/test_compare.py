import pytest

from profmatrix.analysis.counters.comparing import match_kernels

LEADERS = [
    "Bank conflict rate",
    "Bank conflicts per access",
    "Bank conflict cycles",
    "Data FIFO full",
]
PADDED = {"30000,20000,900": "10000,0,100", "60000,20000,904": "40000,0,102"}


def heaviest(found):
    return {row["metric"]: row for row in found if row["name"] == found[0]["name"]}


def test_fewer_conflicts_are_an_improvement_and_lead_the_view(cli, rows, workload):
    cli.load("a", workload("a"))
    cli.load("b", workload("b", pmc_perf=PADDED))

    forth, back = heaviest(rows("compare", "a", "b")), heaviest(rows("compare", "b", "a"))

    assert list(forth)[:4] == LEADERS
    assert {forth[name]["verdict"] for name in LEADERS} == {"improved"}
    assert {back[name]["verdict"] for name in LEADERS} == {"regressed"}
    cycles = forth["Bank conflict cycles"]
    assert [cycles[key] for key in ("baseline", "candidate", "ratio")] == [20000, 0, 0]
    assert (cycles["scope"], back["Bank conflict cycles"]["ratio"]) == ("counter", None)
    assert forth["LDS instructions"]["verdict"] == "unchanged"
    busy = forth["Busy cycles"]  # neither less nor more is better
    assert (busy["verdict"], busy["direction"], busy["better"]) == ("inconclusive", "less", None)
    lines = cli("compare", "a", "b").stdout.splitlines()
    assert lines[3].startswith("Bank conflict rate")
    assert lines[3].endswith("improved")


def test_a_change_within_the_dispatches_spread_is_no_verdict(cli, rows, workload):
    cli.load("a", workload("a"))
    cli.load("b", workload("b", pmc_perf={"0005001": "0005601", "0002251": "0002951"}))
    found = list(rows("compare", "a", "b", "--block", "7.2.0"))
    assert [row["verdict"] for row in found] == ["inconclusive"] * 2  # `fill` ran only once
    assert found[0]["ratio"] == pytest.approx(1.2)


def test_architectures_are_compared_by_metric_and_not_by_number(cli, rows, workload):
    cli.load("a", workload("a", sysinfo={"gfx950": "gfx942"}))
    cli.load("b", workload("b"))
    (row, _) = rows("compare", "a", "b", "--block", "12.2.3")
    assert (row["metric"], row["baseline"], row["candidate"]) == (LEADERS[1], 1.25, 1.25)
    fifo = heaviest(rows("compare", "a", "b"))["Data FIFO full"]
    assert (fifo["baseline"], fifo["candidate"], fifo["verdict"]) == (None, 902, "inconclusive")


def test_a_kernel_on_one_side_only_is_added_or_removed(cli, rows, workload):
    cli.load("a", workload("a", pmc_perf={"fill.kd": ""}))
    cli.load("b", workload("b"))
    for sides, verdict in ((("a", "b"), "added"), (("b", "a"), "removed")):
        found = rows("compare", *sides)
        assert {row["verdict"] for row in found if row["name"] == "fill"} == {verdict}


def test_a_kernel_that_tuning_renamed_keeps_its_partner():
    def kernels(*names):
        return [{"name": name, "percent": 50 - place} for place, name in enumerate(names)]

    old, new = kernels("gemm<16>()", "fill", "x", "y"), kernels("gemm<32>()", "fill", "z")
    assert set(match_kernels(old, new)) == {
        ("gemm<16>()", "gemm<32>()"),
        ("fill", "fill"),
        *(("x", None), ("y", None), (None, "z")),
    }
    assert match_kernels(kernels("naive"), kernels("tiled")) == [("naive", "tiled")]
