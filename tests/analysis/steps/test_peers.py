"""Real traces, against what TraceLens and HolisticTraceAnalysis say of them."""

import ast
import csv
import json

import pytest


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["vit-h100", "vit-mi300", "bert-h100", "bert-mi300"])
def test_operators_equal_tracelens(cli, rows, shared, name):
    def expected(what):
        return table(shared(f"corpus/pytorch-ops/{name}.expected-{what}.csv"))

    def sums(row, calls):
        # Its times are doubles of microseconds since boot, so each is off by up to a nanosecond.
        total = 1000 * float(row["total_direct_kernel_time_sum"])
        return int(row[calls]), pytest.approx(total, abs=3 * int(row[calls]))

    def arguments(texts, read):
        return tuple(json.dumps(read(text)) for text in texts)

    cli.load("t", shared(f"corpus/pytorch-ops/{name}.json.gz"))
    found = rows("name calls total_ns", "summary", "t", "--kind", "operator")
    assert found == [(row["name"], *sums(row, "Count")) for row in expected("ops_summary")]

    keys = "Input Dims", "Input type", "Input Strides", "Concrete Inputs"
    columns = "name shapes types strides scalars calls total_ns flops"
    found = {row[:5]: row[5:] for row in rows(columns, "summary", "t", "--by", "shape")}
    assert {key: values[:2] for key, values in found.items()} == {
        (row["name"], *arguments(map(row.get, keys), ast.literal_eval)): sums(
            row, "operation_count"
        )
        for row in expected("ops_unique_args")
    }
    for row in expected("GEMM"):
        key = (row["name"], *arguments((row[f"{key}_first"] for key in keys), ast.literal_eval))
        calls, _, flops = found[key]
        assert flops / calls == pytest.approx(1e9 * float(row["GFLOPS_first"]))

    times = {row["type"]: 1e6 * float(row["time ms"]) for row in expected("gpu_timeline")}
    ((duration, idle),) = rows("duration_ns idle_ns", "summary", "t", "--kind", "step")
    assert duration - idle == pytest.approx(times["busy_time"], rel=1e-4)


@pytest.mark.parametrize(
    ("path", "name", "tolerance"),
    [
        ("chrome-trace/ranks", "corpus-ranks", 0.02),
        # HTA rounds each of 2,700 kernels inwards to whole microseconds.
        ("pytorch-ops/ddp-nccl.json.gz", "ddp-nccl", 0.025),
    ],
)
def test_steps_agree_with_hta(cli, shared, path, name, tolerance):
    text = shared(f"corpus/pytorch-ops/{name}.expected-hta.txt").read_text()
    times, overlaps = (
        list(csv.DictReader(section.strip().splitlines()[1:])) for section in text.split("##")[1:3]
    )
    cli.load("t", shared(f"corpus/{path}"))
    found = cli.sql(
        """SELECT sum(compute_ns) AS compute, sum(idle_ns) AS idle,
            sum(exposed_communication_ns + copy_ns) AS non_compute,
            100 - 100 * sum(exposed_communication_ns) / sum(communication_ns) AS overlap
        FROM step_summaries GROUP BY rank ORDER BY rank"""
    )
    for ours, theirs, overlap in zip(found, times, overlaps, strict=True):
        for part in ("compute", "idle", "non_compute"):
            assert ours[part] == pytest.approx(1000 * float(theirs[f"{part}_time(us)"]), tolerance)
        assert ours["overlap"] == pytest.approx(float(overlap["comp_comm_overlap_pctg"]), abs=0.5)
