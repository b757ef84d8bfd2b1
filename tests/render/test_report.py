"""The report, in Chromium. The `visit` fixture fails a test on any console error or request."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from profmatrix.render import units
from profmatrix.render.names import short_name
from profmatrix.render.templating import asset

HOSTILE = "</script><img src=x onerror=alert(1)><!--\x1b"
SHOWN = HOSTILE.replace("\x1b", r"\x1b")
LONG = "void gemm<" + "tile<float, 64>, " * 24 + "int>(float*)"


def gpu_spans(slowdown):
    for n in range(60):
        name, length = [("guilty", 1e6 * slowdown + n), (HOSTILE, 5e5), (LONG, 2e5)][n % 3]
        start, ids = 1_700_000_000_000_000_001 + n * 10_000_000, {"correlation_id": n + 1, "pid": 1}
        call = {
            "kind": "api",
            "name": "launch",
            "tid": 1,
            "start_ns": start,
            "end_ns": start + 9000,
        }
        work = {"kind": "kernel", "name": name, "device": "GPU 0", "start_ns": start + 50_000}
        yield from (ids | call, ids | work | {"end_ns": start + 50_000 + int(length)})


def profile(results, merge_cost):
    costs = {"merge": merge_cost, "scan": 1_000_000}
    cost = {"metric": "Ir", "unit": "count"}
    tables = {
        "costs": [{**cost, "function": name, "self": value} for name, value in costs.items()],
        "measurements": [{**cost, "round": 0, "value": sum(costs.values()), "exact": True}],
        "stacks": [{"metric": "Ir", "frames": ["main", f], "value": v} for f, v in costs.items()],
        "counters": [
            {"name": "heap_bytes", "position": n, "position_unit": "bytes", "value": n * merge_cost}
            for n in range(5)
        ],
        "findings": [{"kind": "warning", "message": "the machine was busy"}],
    }
    return results.run("callgrind", tables, primary_metric="Ir")


@pytest.fixture(scope="module")
def report(module_results):
    results = module_results
    crash = results.run("time", {}, f"boom {HOSTILE}", status="failed", message="exit status 3")
    results.campaign(
        [
            ("same", {}, results.timed_pair(5e7, 5e7)),
            ("sort", {"n": "10"}, results.timed_pair(2e7, 1e7)),
            ("sort", {"n": "100"}, results.timed_pair(1e8, 1.5e8)),
            ("sort", {"n": "100"}, (profile(results, 1_000_000), profile(results, 2_000_000))),
            ("gpu", {"mode": "a&b#c"}, (results.trace(gpu_spans(1)), results.trace(gpu_spans(4)))),
            ("crash", {}, (results.timed_pair(5e7, 5e7)[0], crash)),
        ]
    )
    return results.render()


def address_of(page):
    return page.evaluate("location.hash")  # page.url hears of a change later


def column(page, key, number):
    return page.locator(f"[data-key='{key}'] tbody td:nth-child({number})")


def test_the_first_screen_needs_no_script(visit, report):
    page = visit(report, java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("2 regressed, 1 improved, 1 failed, 1 unchanged.")
    expect(page.locator(".card .what")).to_have_text(
        ["gpu mode=a&b#c", "sort n=100", "crash", "sort n=10", "same"]
    )
    expect(page.locator(".card").nth(1)).to_contain_text(
        re.compile(r"1\.500×.*regressed.*interval 1\.500–1\.500.*100 ms → 150 ms.*merge", re.S)
    )
    expect(page.locator(".failure pre")).to_have_text(f"boom {SHOWN}")
    expect(page.locator(".picture svg")).to_be_visible()


def test_from_the_verdict_to_the_guilty_call_and_its_address(visit, report):
    page = visit(report)
    page.locator(".card").first.click()
    page.get_by_role("link", name="Show its longest call").click()
    expect(page.locator(".marked-span")).to_contain_text(
        re.compile("guilty.*new.*4.00 ms at 570 ms")
    )
    expect(page.locator(".plot .marked")).to_be_in_viewport()
    expect(page.locator(".plot .launch")).to_be_attached()
    expect(page.locator(".plot .group")).to_contain_text(["old · GPU 0", "new · GPU 0"])

    width = page.locator(".marked").bounding_box()["width"]
    page.get_by_label("Zoom out").click()
    expect(page).to_have_url(re.compile("from=55"))
    assert page.locator(".marked").bounding_box()["width"] == pytest.approx(width / 2, abs=4)
    sent = visit(report, address_of(page))
    assert sent.locator(".marked").bounding_box() == pytest.approx(
        page.locator(".marked").bounding_box(), abs=1
    )


def test_the_timeline_by_mouse_and_keyboard(visit, report):
    page = visit(report, "#runs?runs.filter=gpu+new")
    column(page, "runs", 1).get_by_role("link").click()
    column(page, "tracer.kernel", 6).first.get_by_role("link").click()
    expect(page.locator(".marked")).to_have_attribute("data-span", "1")
    page.get_by_label("Find spans").fill("gemm")
    expect(page.get_by_text("20 found")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".marked")).to_have_attribute("data-span", "5")

    before = page.locator(".marked").bounding_box()
    x, y = before["x"] + 50, before["y"] + 8
    page.mouse.move(x, y)
    expect(page.locator("#tooltip")).to_contain_text("200 µs at 20.1 ms")
    page.mouse.down()
    page.mouse.move(x + 100, y)
    page.mouse.up()
    page.wait_for_function(
        f"document.querySelector('.marked').getBoundingClientRect().x > {x + 40}"
    )
    page.mouse.wheel(0, -100)
    page.wait_for_function(f"document.querySelector('.marked').getBBox().width > {before['width']}")
    page.keyboard.press("n")
    expect(page.locator(".marked")).to_have_attribute("data-span", "11")
    page.get_by_role("button", name="Launched by launch").click()
    expect(page.locator(".marked")).to_have_attribute("data-span", "10")


def test_tables_sort_and_filter_and_names_stay_text(visit, report):
    page = visit(report, "#runs?runs.filter=gpu+new")
    column(page, "runs", 1).get_by_role("link").click()
    names = column(page, "tracer.kernel", 1)
    expect(names).to_contain_text(["guilty", SHOWN, LONG])
    total = page.locator("[data-key='tracer.kernel']").get_by_role("button", name="Total")
    total.click()
    total.press("Enter")
    expect(names).to_contain_text([LONG, SHOWN, "guilty"])
    page.locator("[data-key='tracer.kernel.top'] input").fill("ONERROR")

    sent = visit(report, address_of(page))
    expect(column(sent, "tracer.kernel", 1)).to_contain_text([LONG, SHOWN, "guilty"])
    expect(column(sent, "tracer.kernel.top", 1)).to_have_text([SHOWN] * 5)
    expect(sent.locator("img")).to_have_count(0)


def test_a_cell_opens_to_its_evidence(visit, report):
    page = visit(report)
    page.locator(".card", has_text="n=100").press("Enter")

    def section(title):
        return page.locator("#view section", has=page.get_by_role("heading", name=title))

    for side in (".before rect", ".after circle"):
        expect(section("Rounds").locator(side)).to_have_count(12)
        expect(section("Heap over time").locator(side)).to_have_count(5)
        expect(section("Scaling").locator(side)).to_have_count(2)
    expect(column(page, "metrics", 1)).to_have_text(["wall time", "instructions"])
    expect(column(page, "callgrind.function", 4)).to_have_text(["+1 M", "0"])
    expect(page.locator(".flame button")).to_have_text(
        ["all +50%", "main +50%", "merge +100%", "scan +0%"]
    )
    page.locator(".flame button", has_text="merge").click()
    expect(page.locator(".flame button")).to_have_count(3)
    expect(section("Findings")).to_contain_text("the machine was busy")
    for fact in ("sync\n)\nenv THREADS=1 nice ./work 'a b' < 'in put'", "node7", "ab" * 32):
        expect(section("To do it again")).to_contain_text(fact)

    page.get_by_role("button", name="To do it again").click()
    sent = visit(report, address_of(page))
    expect(sent.get_by_role("heading", name="To do it again")).to_be_in_viewport()
    expect(sent.get_by_role("heading", name="Rounds")).not_to_be_in_viewport()

    page.go_back()
    page.locator(".card", has_text="crash").click()
    expect(page.locator("#view .failure pre")).to_have_text(f"boom {SHOWN}")


def test_no_view_is_wider_than_a_phone(visit, report):
    page = visit(report, viewport={"width": 360, "height": 700}, color_scheme="dark")
    addresses = page.eval_on_selector_all("a[href^='#']", "links => links.map((a) => a.hash)")
    for address in [*dict.fromkeys(addresses), "#run?id=unknown"]:
        page.evaluate(
            """async (hash) => {
                location.hash = hash;
                for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame);
            }""",
            address,
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    expect(page.get_by_role("heading", name="Not in this report")).to_be_visible()

    page.get_by_role("link", name="See the verdicts").click()
    page.locator(".card").first.click()
    for verdict in (column(page, "metrics", 3), column(page, "tracer.kernel", 3)):
        expect(verdict.first).to_contain_text("regressed")
        box = verdict.first.locator(".badge").bounding_box()
        assert box["x"] + box["width"] <= 360


def test_a_lone_large_trace_is_merged_yet_its_shortest_call_is_exact(visit, results):
    times = [(n * 1000, n * 1000 + (1 if n == 31_234 else 100 + n % 800)) for n in range(40_000)]
    kernel = {"kind": "kernel", "name": "k", "device": "GPU 0"}
    results.build("a", results.trace({**kernel, "start_ns": s, "end_ns": e} for s, e in times))
    page = visit(results.render())
    expect(page.get_by_text("short spans are merged")).to_be_visible()
    column(page, "tracer.kernel", 6).get_by_role("link").click()
    expect(page.locator(".marked")).to_have_attribute("data-span", "31234")

    page.go_back()
    top = column(page, "tracer.kernel.top", 2)
    expect(top).to_have_text(["899 ns"] * 25)
    top.last.get_by_role("link").click()
    expect(page.locator(".marked-span")).to_contain_text("899 ns at")


def test_two_runs_line_up_at_the_guilty_call(visit, results):
    wait = {"kind": "api", "name": "init", "tid": 1, "end_ns": 1_700_000_000_000_000_001}
    results.build("a", results.trace(gpu_spans(1)))
    results.build("b", results.trace([*gpu_spans(4), wait | {"start_ns": wait["end_ns"] - 10**9}]))
    page = visit(results.render())
    page.locator(".card").click()
    page.get_by_role("link", name="Show its longest call").click()
    expect(page.get_by_text("a is moved by +1 s")).to_be_visible()
    expect(page.locator(".bars text", has_text="guilty")).to_have_count(2)


def test_imported_builds_are_compared_only_with_their_like(visit, results):
    other = {"kind": "kernel", "name": "other", "device": "GPU 0", "start_ns": 0, "end_ns": 5}
    for name, spans in (("unrelated", [other]), ("a", gpu_spans(4)), ("b", gpu_spans(1))):
        results.build(name, results.trace(spans))
    page = visit(results.render())
    expect(page.locator(".card")).to_have_text([re.compile("a → b.*improved.*apart.*guilty", re.S)])


def test_a_helper_kernel_in_common_makes_no_pair(visit, results):
    def spans(*names):
        return [{"kind": "kernel", "name": n, "start_ns": 0, "end_ns": 5} for n in names]

    results.build("a", results.trace(spans("fill", "gemm", "sum")))
    results.build(
        "other", results.trace(spans("fill", "sum<0>", *(f"mix<{n}>" for n in range(40))))
    )
    results.build("b", results.trace(spans("fill", "gemm", "sum")))
    expect(visit(results.render()).locator(".card .what")).to_have_text(["a → b"])


def test_builds_without_profiles_are_compared_only_with_their_executable(visit, results):
    for name, command, time in (("a", "v1/sort", 1e8), ("other", "gzip", 9e8), ("b", "sort", 3e8)):
        rounds = [{"round": n, "metric": "wall_ns", "value": time + n} for n in range(12)]
        facts = {"command": [command], "primary_metric": "wall_ns"}
        results.build(name, results.run("time", {"measurements": rounds}, **facts))
    expect(visit(results.render()).locator(".card .what")).to_have_text(["a → b"])


def test_each_new_error_of_a_function_has_a_row(visit, results):
    def memcheck(*kinds):
        errors = {"round": 0, "metric": "errors", "value": len(kinds), "exact": True}
        found = [
            {"kind": kind, "message": f"a {kind}", "function": "f", "signature": kind, "count": 1}
            for kind in kinds
        ]
        tables = {"measurements": [errors], "findings": found}
        return results.run("memcheck", tables, primary_metric="errors")

    results.campaign([("sort", {}, (memcheck(), memcheck("error", "leak")))])
    page = visit(results.render())
    page.locator(".card", has_text="regressed").click()
    expect(column(page, "memcheck.finding", 2)).to_have_text(["error", "leak"])


def test_history_marks_where_a_step_began(visit, results):
    for name, time in (("c1", 1e8), ("c2", 1e8), ("c3", 1.3e8), ("c4", 1.3e8)):
        pair = results.timed_pair(1e8, time, code=("c0", name))
        results.campaign([("sort", {}, pair)], builds=("c0", name))
    page = visit(results.render())
    expect(page.locator(".card")).to_have_text([re.compile("c0 → c4")])
    page.get_by_role("link", name="History").click()
    expect(page.locator(".chart circle")).to_have_count(5)
    expect(page.locator(".chart .step")).to_have_text(["▲ slower"])
    expect(page.get_by_text("Slower from c3")).to_be_visible()


def test_counter_workloads_show_speed_of_light_and_diffs(visit, cli, results):
    workload = Path(__file__).parents[1] / "analysis/counters/workload"
    padded = Path(shutil.copytree(workload, cli.folder / "padded")) / "pmc_perf.csv"
    text = padded.read_text().replace("30000,20000,900", "10000,0,100")
    padded.write_text(text.replace("60000,20000,904", "40000,0,102"))
    cli.load("a", workload)
    cli.load("b", padded.parent)
    page = visit(results.render())
    page.locator(".card").click()

    expect(page.locator(".peaks .after .meter").first).to_be_visible()
    rows = page.locator("[data-key='counters'] tbody tr")
    expect(rows.first).to_contain_text(re.compile("Bank conflict rate.*improved"))
    expect(rows.filter(has_text="Busy cycles")).to_contain_text("lower")
    expect(column(page, "occupancy", 1)).to_have_text(["a", "b"])
    page.get_by_label("Block").select_option("17")
    expect(rows.filter(has_text="Bank conflict")).to_have_count(0)
    expect(rows.filter(has_text="TCC_").first).to_contain_text("no value")


def test_a_large_campaign_keeps_the_detail_of_its_worst_cells(visit, results, monkeypatch):
    monkeypatch.setattr("profmatrix.render.report.data._ROUND_VALUES", 30)
    monkeypatch.setattr("profmatrix.render.report.data.MOST_DETAILED_RUNS", 1)
    cells = []
    for name, factor in (("calm", 1), ("slow", 2)):
        cells.append((name, {}, results.timed_pair(1e8, factor * 1e8)))
        cells.append((name, {}, (profile(results, 1000), profile(results, factor * 1000))))
    results.campaign(cells)
    page = visit(results.render())

    page.locator(".card", has_text="slow").click()
    expect(page.locator(".chart").first.locator("circle")).to_have_count(12)
    expect(page.locator(".flame")).to_be_visible()
    expect(page.get_by_text("no room")).to_have_count(0)
    page.go_back()
    page.locator(".card", has_text="calm").click()
    expect(page.get_by_text("no room")).to_have_count(2)
    expect(column(page, "metrics", 3).first).to_have_text("100 ms")


def test_a_damaged_run_counts_as_failed(visit, results):
    pair = results.timed_pair(1e8, 1e8)
    results.campaign([("sort", {}, pair)])
    for file in results.folder.run_folder(pair[1].run_id).glob("tables/*.parquet"):
        file.write_bytes(b"cut")
    page = visit(results.render())
    expect(page.locator("h1")).to_have_text("0 regressed, 0 improved, 1 failed.")
    page.locator(".card", has_text="is damaged").click()
    expect(page.locator(".verdict")).to_contain_text("failed")


def test_the_script_words_numbers_and_names_as_the_terminal_does(browser):
    values = [0, 7, 0.0123, 999.6, 1234, 97_000, 1_035_000, -1_243_567, 3_328_599_654, None]
    cases = [[value, unit] for value in values for unit in ("ns", "bytes", "count", "%", "GB/s")]
    names = [[name, width] for name in (LONG, HOSTILE, "a::b::c(int)") for width in (8, 30)]
    worded = browser.new_page().evaluate(
        f"""([cases, names]) => {{ {asset("format.js")}
            return [cases.map((c) => inUnit(...c)), names.map((n) => shortName(...n))];
        }}""",
        [cases, names],
    )
    assert worded == [[units.in_unit(*case) for case in cases], [short_name(*n) for n in names]]
