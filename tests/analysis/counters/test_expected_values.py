"""The metrics equal what rocprof-compute 3.3.0 gave on real workloads."""

import csv
import math

import pytest

import profmatrix
from profmatrix.analysis.counters import catalogue
from profmatrix.analysis.counters.measuring import Scope, measure
from profmatrix.analysis.counters.workloads import load_workload, top_kernels
from profmatrix.errors import InputError
from profmatrix.profilers.common.demangle import demangle
from support import SHARED

CORPUS = SHARED / "corpus" / "rocprof-compute"
COLUMNS = {"avg": "mean", "min": "min", "max": "max", "peak": "peak"}
COLUMNS["pct_of_peak"] = "percent_of_peak"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def scope_of(path, kernels):
    option = path.stem.partition("-")[2]
    return Scope(
        kernels[0]["name"] if option == "kernel0" else None,
        300 if option == "dispatch300" else None,
        option.removeprefix("per_") if option.startswith("per_") else "kernel",
    )


def tool_misses_it(architecture, row):
    """The cases under "Where we differ" in docs/amd-counters.md."""
    block_17 = row["metric_id"].startswith("17.")
    return (
        row["metric_id"].startswith("16.2.")  # the tool prints quartiles, and no mean
        or (architecture == "gfx908" and (block_17 or row["metric"].startswith("Fabric")))
        or (architecture == "gfx90a" and row["metric"] == "Bytes written")
    )


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CORPUS.glob("*/expected.csv")))
def test_every_value_equals_the_real_tools(cli, name):
    (run,) = cli.load("real", CORPUS / name)
    with profmatrix.open(cli.results) as database:
        workload = load_workload(database, run.run_id)
        kernels = top_kernels(database, run.run_id)
        blocks = catalogue.blocks_of(workload)
        metrics = [m for b in blocks for m in catalogue.block_metrics(workload, b)]
        for path in set((CORPUS / name).glob("expected*.csv")) - {
            CORPUS / name / "expected-top.csv"
        }:
            ours = measure(database, workload, metrics, scope_of(path, kernels))
            for row, theirs in zip(ours, table(path), strict=True):
                assert row["metric_id"] == theirs["metric_id"]
                check_row(row, theirs, workload.architecture)

    theirs = {
        demangle(row["Kernel_Name"]): row for row in table(CORPUS / name / "expected-top.csv")
    }
    assert kernels[0]["name"] == next(iter(theirs))
    assert len(kernels) == len(theirs)
    for kernel in kernels:
        expected = [
            theirs[kernel["name"]][key] for key in ("Count", "Sum(ns)", "Median(ns)", "Pct")
        ]
        found = [kernel[key] for key in ("calls", "total_ns", "median_ns", "percent")]
        assert found == pytest.approx(list(map(float, expected)), rel=1e-5)


def check_row(row, theirs, architecture):
    if theirs["avg"] == "" and not tool_misses_it(architecture, row):
        assert row["mean"] is None, row
    for their_key, key in COLUMNS.items():
        if theirs[their_key]:
            value = float(theirs[their_key])
            lacks_clock = math.isinf(value) or (key == "peak" and value == 0)
            assert row[key] == (None if lacks_clock else pytest.approx(value, rel=1e-5)), row


@pytest.mark.parametrize(
    "case",
    [
        "blank-dispatch-rows",
        "zero-active-cycles",
        "comma-in-command-quoted",
        "comma-in-command-bare",
    ],
)
def test_the_tricky_cases(cli, rows, shared, case):
    cli.load("case", shared(f"cases/amd/{case}"))
    means = {row["metric"]: row["mean"] for row in rows("analyze", "case")}
    assert means["LDS utilization"] == pytest.approx(15)
    assert means["Bank conflicts per access"] == pytest.approx(0.625)


def test_a_ratio_of_sums_is_not_swayed_by_tiny_dispatches(cli, rows, shared):
    cli.load("gemm", shared("corpus/rocprof-compute/mi300-gemm-swizzle"))
    (row,) = rows("analyze", "gemm", "12.2.3")
    assert row["mean"] == pytest.approx(0.0044, rel=0.02)
    assert row["overall"] == pytest.approx(0.00000011, rel=0.05)
    assert "num_xcd 1" in cli.sql("FROM findings")[0]["message"]


def test_omniperf_1_names_are_understood(cli, rows, shared):
    cli.load("old", shared("corpus/rocprof-compute/mi200-mixbench-omniperf1"))
    (first,) = rows("analyze", "old", "7.2.0", "--dispatch", "0")
    assert first["mean"] == 14234006812983 - 14234006575542
    assert rows("analyze", "old", "17.1.5")[0]["mean"] == pytest.approx(1638.4)
    assert cli.sql("SELECT architecture, compute_units FROM devices") == [
        {"architecture": "gfx90a", "compute_units": 104}
    ]


def test_times_that_a_spreadsheet_rounded_give_no_rates(cli, rows, shared):
    cli.load("rounded", shared("corpus/rocprof-compute/mi300x-rounded-times"))
    found = {row["metric"]: row for row in rows("analyze", "rounded", "2")}
    assert (found["L2 bandwidth"]["mean"], found["L2 bandwidth"]["missing"]) == (
        None,
        "kernel times",
    )
    assert found["Active lanes"]["mean"] == 64


def test_a_workload_without_dispatches_says_so(cli, shared):
    with pytest.raises(InputError, match="no kernel ran"):
        cli.load("none", shared("corpus/rocprof-compute/mi200-no-dispatch"))


def test_swizzling_is_seen_and_untouched_kernels_raise_no_alarm(cli, rows, shared):
    for name in ("mi300x-bmm1", "mi300x-bmm2", "mi300-gemm-no-swizzle", "mi300-gemm-swizzle"):
        cli.load(name, shared(f"corpus/rocprof-compute/{name}"))
    found = rows("compare", "mi300x-bmm1", "mi300x-bmm2")
    moved = [(row["metric"], row["verdict"]) for row in found if "batched" in row["name"]]
    assert moved[0] == ("total_ns", "regressed")  # fewer conflicts, bought with unaligned accesses
    assert moved[3] == ("Stalls on unaligned access", "regressed")
    assert ("Bank conflict rate", "improved") in moved
    found = rows("compare", "mi300-gemm-no-swizzle", "mi300-gemm-swizzle", "--block", "17")
    verdicts = {row["verdict"] for row in found if "micro_tk" not in row["name"]}
    assert verdicts == {"unchanged", "inconclusive"}
