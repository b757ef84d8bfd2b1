"""The report's views of steps and operators, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>"


def rank_spans(rank, wait):
    def span(kind, name, start, end, **more):
        place = {"device": f"GPU {rank}"} if kind == "kernel" else {"tid": 1}
        times = {"start_ns": start * 1000, "end_ns": end * 1000}
        return {"kind": kind, "name": name, "rank": rank, "pid": 1, **place, **times, **more}

    shapes = json.dumps({"shapes": [[1000, 100], [100, 1000]]})
    return [
        span("marker", "ProfilerStep#1", 0, 1000),
        span("marker", HOSTILE, 1, 390),
        span("marker", "aten::mm", 390, 399, category="cpu_op", attributes=shapes),
        span("api", "launch", 392, 394, correlation_id=1),
        span("kernel", "gemm", 400, 600, correlation_id=1),
        span("kernel", "ncclKernel", 850 - wait, 900),
    ]


@pytest.fixture
def report(results):
    results.build("t", results.trace(rank_spans(0, 200) + rank_spans(1, 0)))
    return results.render()


def test_a_run_shows_its_steps_operators_collectives_and_gaps(visit, report):
    def cells(key):
        return page.locator(f'[data-key="tracer.{key}"] tbody tr').first.locator("td")

    page = visit(report)
    expect(cells("steps")).to_contain_text(
        ["1", "0", "1 ms", "200 µs", "250 µs", "550 µs", HOSTILE]
    )
    expect(page.get_by_text("the others wait longest for rank 1")).to_be_visible()
    expect(cells("collectives")).to_contain_text(["ncclKernel", "300 µs", "200 µs", "66.7%"])
    expect(cells("gaps")).to_contain_text(["400 µs", "the host was late", HOSTILE])
    page.get_by_label("By").select_option("shape")
    expect(cells("operators_by_shape")).to_contain_text(["aten::mm", "[[1000, 100]", "400 µs", "1"])


def test_the_largest_part_is_counted_over_all_devices(visit, report):
    page = visit(report, java_script_enabled=False)
    expect(page.locator("tbody td")).to_contain_text(["kernel time 700 µs", "gemm", "57.1%"])


def test_a_cell_shows_both_sides_steps_and_what_moved(visit, results):
    for build, wait in (("a", 0), ("b", 200)):
        results.build(build, results.trace(rank_spans(0, wait)))
    page = visit(results.render())
    expect(page.locator(".card")).to_contain_text("step time")
    page.locator(".card").click()
    expect(page.locator('[data-key="tracer.steps"] tbody td:first-child')).to_have_text(["a", "b"])
    moved = page.locator('[data-key="tracer.step"] tr', has_text="exposed communication")
    expect(moved).to_contain_text("regressed")
