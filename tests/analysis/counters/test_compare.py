import re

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
    own = (row for row in found if row["name"] == found[0]["name"])
    return {row["metric"]: row for row in own if row["scope"] == "counter"}


def test_fewer_conflicts_are_an_improvement_and_lead_the_view(cli, rows, workload):
    cli.load("a", workload("a"))
    cli.load("b", workload("b", pmc_perf=PADDED))

    forth, back = heaviest(rows("compare", "a", "b")), heaviest(rows("compare", "b", "a"))

    assert list(heaviest(rows("compare", "a", "b", "--block", "12")))[:4] == LEADERS
    assert list(forth)[:3] == LEADERS[:3]
    assert {forth[name]["verdict"] for name in LEADERS} == {"improved"}
    assert {back[name]["verdict"] for name in LEADERS} == {"regressed"}
    cycles = forth["Bank conflict cycles"]
    assert [cycles[key] for key in ("baseline", "candidate", "ratio")] == [20000, 0, 0]
    assert (cycles["scope"], back["Bank conflict cycles"]["ratio"]) == ("counter", None)
    assert forth["LDS instructions"]["verdict"] == "unchanged"
    busy = forth["Busy cycles"]  # neither less nor more is better
    assert (busy["verdict"], busy["direction"], busy["better"]) == ("inconclusive", "less", None)
    assert busy["change"] == "lower"
    assert re.search(
        r"(?s)^Kernel time.*\nBank conflict rate [^\n]* improved", cli("compare", "a", "b").stdout
    )


def test_time_leads_also_for_a_renamed_kernel_and_counters_follow_by_weight(cli, rows, workload):
    faster = {"<16>": "<32>", "0001001": "0000501", "0005001": "0004001", ",24,0,16": ",32,0,16"}
    cli.load("a", workload("a"))
    cli.load("b", workload("b", pmc_perf=faster | {"128,512,": "128,520,"}))

    found = rows("compare", "a", "b")

    keys = ("scope", "metric", "baseline", "candidate", "verdict")
    assert [[row[key] for key in keys] for row in found[:3]] == [
        ["kernel", "total_ns", 3000, 1500, "improved"],
        ["kernel", "mean_ns", 1500, 750, "improved"],
        ["kernel", "calls", 2, 2, "unchanged"],
    ]
    assert ("<16>" in found[0]["baseline_name"], "<32>" in found[0]["name"]) == (True, True)
    ranked = list(heaviest(found).values())
    assert [row["metric"] for row in ranked[:2]] == [
        "wavefronts: Vector registers",
        "LDS instructions",
    ]
    assert ranked[1]["weight"] == pytest.approx(8 / 520 * 0.3)  # the LDS is busy 30% of the time
    assert rows("compare", "a", "b", "--block", "7.2.0")[0]["verdict"] == "improved"


@pytest.mark.parametrize(
    ("edit", "shown"),
    [({}, None), ({"0002251": "0002501"}, "inconclusive"), ({"0002251": "0003001"}, "regressed")],
)
def test_a_light_kernel_is_shown_when_it_has_changed(cli, rows, workload, edit, shown):
    long = {"0005001": "9005001"}
    cli.load("a", workload("a", pmc_perf=long))
    cli.load("b", workload("b", pmc_perf=long | edit))
    line = re.search(r"^fill .* (\w+) +1$", cli("compare", "a", "b").stdout, re.MULTILINE)
    assert (line and line[1]) == shown


def test_a_change_within_the_dispatches_spread_is_no_verdict(cli, rows, workload):
    cli.load("a", workload("a"))
    cli.load("b", workload("b", pmc_perf={"0005001": "0005601", "0002251": "0002301"}))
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
