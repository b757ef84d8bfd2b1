"""The report's views of a suite, in Chromium."""

from playwright.sync_api import expect

from profmatrix.campaign.importing import import_build

HOSTILE = "Benchmark<img/src=x/onerror=alert(1)>"


def test_a_large_suite_can_be_searched_and_sorted(visit, results, tmp_path):
    for build, factor in (("a", 1), ("b", 1), ("c", 3)):
        lines = [f"BenchmarkN{n}x 9 {100 + n} ns/op\n" for n in range(1000)]
        (tmp_path / build).write_text("".join(lines) + f"{HOSTILE} 9 {factor}0 ns/op 8 B/op\n")
        import_build(results.folder.root, build, [tmp_path / build])
    page = visit(results.render())
    rows = page.locator('[data-key="benchmarks"] tbody tr')

    expect(page.locator(".card").first).to_contain_text("1,001 benchmarks: 1 regressed")
    page.locator(".card").first.click()
    expect(rows.first).to_contain_text(HOSTILE)
    page.get_by_role("button", name="a", exact=True).click()
    expect(rows.first).to_contain_text("BenchmarkN999x")
    page.get_by_role("searchbox").fill("onerror")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page.locator(".verdict").first).to_contain_text("3.000×")
    expect(page.locator('[data-key="figures"]')).to_contain_text("B/op")
    expect(page.locator("#view")).to_contain_text("Slower from c")
    page.goto(page.url.partition("#")[0] + "#build?name=c")
    expect(page.locator('[data-key="go.benchmarks"] tbody tr').first).to_contain_text("100 ns")
