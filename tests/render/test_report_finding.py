"""Addresses, Back and filters, in Chromium."""

import re
import struct

import pytest
from playwright.sync_api import expect

WINDOW = {"viewport": {"width": 1280, "height": 720}}


def kernel(name, device, start):
    times = {"start_ns": start, "end_ns": start + 1000}
    return {"kind": "kernel", "name": name, "device": f"GPU {device}", **times}


@pytest.fixture(scope="module")
def report(module_results):
    results = module_results
    spans = [kernel(f"gemm_{n}", d, 2000 * n) for n in range(4) for d in (0, 1, 10)]
    results.build("trace", results.trace(spans))
    results.campaign([("sort", {"n": str(n)}, results.timed_pair(1e8, 1e8)) for n in range(30)])
    return results.render()


@pytest.fixture
def warps(cli, results):
    def record(tag, sm, slot):
        ns = 1000 + 100 * slot + 3000 * (tag - 1)
        return struct.pack("<IQQIII", tag | slot << 8 | sm << 16, ns, 2 * ns, sm, slot, 0)

    records = (record(tag, sm, slot) for sm in range(40) for slot in range(16) for tag in (1, 2))
    (cli.folder / "log").write_bytes(bytes(32) + b"".join(records))
    cli.load("warps", cli.folder / "log")
    return results.render()


@pytest.mark.parametrize("view", ["", "#build?name=warps"])
def test_a_warp_logs_zoom_and_mark_are_in_the_address(visit, warps, view):
    page = visit(warps, view, **WINDOW)
    page.get_by_label("Zoom in").click()
    lanes = page.locator(".lanes")
    lanes.evaluate("(lanes) => { lanes.scrollIntoView(); lanes.scrollTop = 289; }")
    expect(page.locator(".plot .legend").first).to_contain_text("cycles")
    lanes.click(position={"x": 700, "y": 25})  # the second SM's first lower bar
    expect(page.locator(".marked-span")).to_contain_text(re.compile("<1,0,0>.*in cycles"))
    expect(page).to_have_url(re.compile("span="))

    def picture(tab):
        expect(tab.locator(".marked")).to_be_attached()
        down = tab.locator(".lanes").evaluate("(lanes) => lanes.scrollTop")
        return [down, *(tab.locator(part).text_content() for part in (".ruler", ".marked-span"))]

    assert picture(visit(warps, page.evaluate("location.hash"), **WINDOW)) == picture(page)


def test_a_warp_logs_svg_fits_a_window_and_a_slide(visit, cli, warps):
    cli("timeline", "warps", "-o", "out.svg")
    page = visit(cli.folder / "out.svg", viewport={"width": 800, "height": 450})
    box = page.locator(".paper").bounding_box()
    assert [box["width"], box["height"]] == pytest.approx([800, 450], abs=1)
    expect(page.locator(".bars rect")).to_have_count(2 * 40 * 16)
    expect(page.locator(".tick").last).to_have_text("4 µs")
    expect(page.get_by_text("sm39")).to_be_in_viewport()
    expect(page.locator(".legend")).to_contain_text("cycles")


def test_back_returns_to_the_filter_the_scroll_position_and_the_focus(visit, report):
    page = visit(report, "#runs", **WINDOW)
    page.get_by_role("searchbox").fill("sort")
    page.get_by_role("button", name="Show more").click()
    link = page.locator("[data-key=runs] tbody tr").nth(50).get_by_role("link").first
    link.focus()
    top = page.evaluate("scrollY")
    link.press("Enter")
    expect(page.get_by_text("A run of build")).to_be_in_viewport()
    page.get_by_role("link", name="Verdicts").click()
    expect(page.locator(".card").first).to_be_visible()

    page.go_back()
    page.go_back()
    expect(link).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("sort")
    assert page.evaluate("scrollY") == top > 0


def test_back_returns_to_the_card(visit, report):
    page = visit(report, **WINDOW)
    card = page.locator(".card").last
    card.click()
    expect(page.locator("#view .verdict")).to_be_in_viewport()
    page.go_back()
    expect(card).to_be_focused()
    expect(card).to_be_in_viewport()


def test_a_filter_goes_by_what_the_screen_says(visit, report):
    def found(key, text):
        page.locator(f"[data-key='{key}'] input").fill(text)
        return page.locator(f"[data-key='{key}'] tbody tr")

    page = visit(report, "#runs")
    expect(found("runs", "Wall  time n=29")).to_have_count(2)
    expect(found("runs", "wall_ns")).to_have_count(0)
    expect(page.get_by_role("button", name="Kernel time")).to_be_visible()
    expect(found("runs", "12 µs")).to_contain_text(["trace"])

    page = visit(report, "#build?name=trace")
    expect(found("tracer.kernel", "GPU 0")).to_contain_text(["GPU 0"] * 4)
    expect(found("tracer.kernel", "GPU 0")).to_have_count(4)
    expect(found("tracer.kernel", "gemm_2 GPU 1")).to_have_count(1)
    expect(found("tracer.kernel", "GPU 2")).to_have_count(0)
    expect(page.get_by_role("button", name="Busy, of elapsed time")).to_be_visible()


def test_totals_without_spans_get_no_timeline(visit, results):
    total = {"kind": "kernel", "name": "k", "calls": 1, "total_ns": 9, "min_ns": 9, "max_ns": 9}
    results.build("totals", results.run("tracer", {"span_totals": [total]}))
    page = visit(results.render())
    expect(page.locator("[data-key='tracer.kernel']")).to_be_visible()
    expect(page.locator("#lone-build")).not_to_contain_text(re.compile("timeline", re.I))
    assert [path.name for path in results.folder.timelines.iterdir()] == ["campaign.svg"]
