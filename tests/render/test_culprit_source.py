"""The report shows a culprit's path, lines and diff, and source text stays text."""

from playwright.sync_api import expect

from profmatrix.store.records import BuildEntry, CellEntry, PairEntry, Record, save_record
from profmatrix.store.sources import keep_sources

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_a_cell_shows_the_source_of_its_culprit(results, visit, tmp_path):
    builds, runs = [], []
    for name, cost in (("old", 100), ("new", 300)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.c").write_text(f'void f() {{\n    g({cost}, "{MARKUP}");\n}}\n')
        builds.append(BuildEntry(name, sources=keep_sources(results.folder, tmp_path / name)))
        own = {"metric": "Ir", "function": "f", "self": cost}
        tables = {
            "measurements": [{"metric": "Ir", "round": 0, "value": cost, "exact": True}],
            "costs": [own, {**own, "function": "main", "self": 0}],
            "line_costs": [{**own, "file": "a.c", "line": 2}],
            "call_edges": [
                {"metric": "Ir", "caller": "main", "callee": "f", "calls": 1, "inclusive": cost}
            ],
        }
        runs.append(results.run("callgrind", tables, primary_metric="Ir").run_id)
    cell = ("p", "{}", "callgrind")
    cells = [CellEntry(build.build, *cell, run) for build, run in zip(builds, runs, strict=True)]
    pairs = [PairEntry("old", "new", *cell, *runs)]
    save_record(results.folder, Record("campaign", "c", builds, [], cells, pairs, "old"))

    page = visit(results.render())
    page.locator("a.card").first.click()
    expect(page.locator(".culprit .path")).to_have_text("Path: main \u203a f")
    expect(page.locator(".source .grown")).to_have_text(f'> 2 | g(300, "{MARKUP}");')
    expect(page.locator(".source .new").last).to_have_text(f'+ g(300, "{MARKUP}");')
