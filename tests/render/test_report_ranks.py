"""The report's heat maps of ranks, in Chromium."""

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>"


def ranks(results, count, slow=None):
    spans = []
    for rank in range(count):
        work = 5000 if rank == slow else 1000
        for name, start, end in ((HOSTILE, 0, work), ("ncclKernel", work, 5100 if slow else 1100)):
            place = {"kind": "kernel", "device": "GPU 0", "rank": rank}
            spans.append({**place, "name": name, "start_ns": start * 1000, "end_ns": end * 1000})
    return results.trace(spans)


def test_a_cell_shows_both_sides_ranks_and_names_the_slow_one(visit, results):
    results.build("a", ranks(results, 4))
    results.build("b", ranks(results, 4, slow=2))
    page = visit(results.render())
    expect(page.locator(".card")).to_contain_text("on rank 2")
    page.locator(".card").click()
    expect(page.locator(".heat-map")).to_have_count(2)
    expect(page.locator(".straggler")).to_have_attribute("aria-label", "rank 2: 5 ms")
    rows = page.locator(".heat-map").last.locator("tbody tr")
    expect(rows).to_contain_text([f"{HOSTILE}5 ms2.5× on 2", "waiting and messages4.10 ms"])


def test_one_slow_rank_among_many_still_shows(visit, results):
    results.build("wide", ranks(results, 130, slow=100))
    page = visit(results.render(), "#build?name=wide")
    label = "rank 100, the most of ranks 99 to 101: 5 ms"
    expect(page.locator(".straggler")).to_have_attribute("aria-label", label)
    expect(page.locator(".heat-map tbody tr").first.locator(".heat")).to_have_count(44)


def test_one_rank_has_no_heat_map(visit, results):
    results.build("lone", ranks(results, 1))
    page = visit(results.render(), "#build?name=lone")
    expect(page.get_by_role("heading", name="Kernels")).to_be_visible()
    expect(page.get_by_role("heading", name="Ranks")).to_have_count(0)
