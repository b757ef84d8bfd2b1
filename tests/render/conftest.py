"""Results folders with chosen contents, and a real browser to open their reports in."""

import json
import shutil

import pytest

import profmatrix
from profmatrix.render.outputs import render_all
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    BuildEntry,
    CellEntry,
    PairEntry,
    ProgramEntry,
    Record,
    save_record,
)
from profmatrix.store.runs import Run, new_run_id
from support import store_run

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Results:
    """Writes runs and records as measuring would, but with figures that a test chooses."""

    def __init__(self, root):
        self.folder = ResultsFolder.create(root)

    def run(self, profiler, tables, stderr="", run_id=None, **facts):
        run = Run(run_id or new_run_id(), profiler, **facts)
        return store_run(self.folder, run, tables, stderr)

    def timed_pair(self, *medians, code=("old", "new")):
        ids = [new_run_id(), new_run_id()]
        runs = []
        for side, (median, own, other) in enumerate(zip(medians, ids, reversed(ids), strict=True)):
            phase = 3 + 2 * side
            rounds = [
                {"round": n, "metric": "wall_ns", "unit": "ns", "value": median + n * phase % 7e0}
                for n in range(12)
            ]
            facts = {"command": ["./work", "a b"], "environment": {"THREADS": "1"}, "cwd": "/src"}
            facts |= {"host": "node7", "primary_metric": "wall_ns"}
            facts["hashes"] = {"code": code[side], "inputs": "", "settings": "", "work": "ab" * 32}
            facts["details"] = {"stdin": "in put", "prepare": "sync", "launcher": ["nice"]}
            runs.append(
                self.run("time", {"measurements": rounds}, "", own, paired_with=other, **facts)
            )
        return runs

    def trace(self, spans):
        rows = [{"span_id": number, **span} for number, span in enumerate(spans)]
        return self.run("tracer", {"spans": rows}, primary_metric="kernel_ns")

    def build(self, name, run):
        cell = CellEntry(name, "imported", "{}", run.profiler, run.run_id)
        save_record(self.folder, Record("import", name, [BuildEntry(name)], cells=[cell]))

    def campaign(self, cells, builds=("old", "new"), entries=None):
        """`cells` are (program, params, (baseline run, candidate run)).

        `entries` has more of each build's entry, and may name further builds.
        """
        entries = {name: {} for name in builds} | (entries or {})
        named = [BuildEntry(name, **facts) for name, facts in entries.items()]
        programs = [ProgramEntry(name) for name in dict.fromkeys(cell[0] for cell in cells)]
        record = Record("campaign", "nightly", named, programs, baseline=builds[0])
        for program, params, runs in cells:
            cell = (program, json.dumps(params), runs[0].profiler)
            ids = [run.run_id for run in runs]
            record.cells += [CellEntry(b, *cell, i) for b, i in zip(builds, ids, strict=True)]
            record.pairs.append(PairEntry(*builds, *cell, *ids))
        save_record(self.folder, record)

    def render(self):
        with profmatrix.open(self.folder.root) as database:
            render_all(database)
        return self.folder.report


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path / "results")


@pytest.fixture(scope="module")
def module_results(tmp_path_factory):
    return Results(tmp_path_factory.mktemp("report") / "results")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)  # a busy machine is slow, not wrong
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def visit(browser):
    """`visit(report, "#cells")` gives a page. A console error, dialog or request fails it."""
    problems, pages = [], []

    def open_page(path, address="", **settings):
        page = browser.new_page(**settings)
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or problems.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
