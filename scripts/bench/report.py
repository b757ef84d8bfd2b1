"""Size and speed of timelines and the report, on a large trace and on a large campaign.

Both are made up, from a fixed seed, and stored as a reader would store them. The trace has a
launch call and a kernel for each dispatch, on 4 threads and 4 queues, with 200 long C++ names.
The campaign has two builds and 20 rounds of four metrics a cell. Commands are timed whole, start-up
included, once the database is loaded. "Usable" runs from opening the file in Chromium until the
timeline is drawn or, for the campaign, until a click on the first cell has drawn its rounds.

The peer is what the data costs uncut, written by DuckDB's COPY with no layout and no start-up: an
SVG rectangle with a tooltip for each span, or a table row for each measurement and comparison.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from playwright.sync_api import sync_playwright

import profmatrix
from profmatrix.store.batches import Batch
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    BuildEntry,
    CellEntry,
    PairEntry,
    ProgramEntry,
    Record,
    save_record,
)
from profmatrix.store.runs import Run, draft_run, new_run_id, publish_run
from profmatrix.store.tables import write_tables

NAMES = [f"void gemm_{n}<tile<{n}, {'float, ' * 50}int>>(float const*, int)" for n in range(200)]
ROUNDS = 20
UNITS = {"wall_ns": "ns", "user_ns": "ns", "system_ns": "ns", "max_rss_bytes": "bytes"}
EVERY_SPAN = """SELECT concat('<rect x="', start_ns % 1200, '" y="0" width="1" height="14">',
    '<title>', left(name, 60), '</title></rect>') FROM spans"""
EVERY_FIGURE = """SELECT concat('<tr><td>', measurements, '</td></tr>') FROM measurements
    UNION ALL SELECT concat('<tr><td>', comparisons, '</td></tr>') FROM comparisons"""
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def store(folder, run, batches):
    with draft_run(folder, run.run_id) as draft:
        write_tables(draft, run.run_id, 1, batches)
        publish_run(folder, run, draft)


def trace_batches(spans):
    random = np.random.default_rng(1)
    for first in range(0, spans // 2, 250_000):
        number = np.arange(first, min(first + 250_000, spans // 2))
        start = 1_700_000_000_000_000_000 + number * 20_000
        length = random.lognormal(9, 0.8, len(number)).astype(np.int64) + 1
        shared = {"pid": np.full(len(number), 7), "correlation_id": number + 1}

        def texts(values, indices=number):
            return pa.DictionaryArray.from_arrays(indices % len(values), values)

        calls = {"kind": texts(["api"]), "name": texts(["hipLaunchKernel"]), "tid": 7 + number % 4}
        calls |= {"span_id": 2 * number, "start_ns": start, "end_ns": start + 3000}
        kernels = {"kind": texts(["kernel"]), "name": texts(NAMES), "device": texts(["GPU 0"])}
        kernels |= {"span_id": 2 * number + 1, "queue": texts(list("1234"))}
        kernels |= {"start_ns": start + 5000, "end_ns": start + 5000 + length}
        for columns in (calls, kernels):
            yield Batch("spans", pa.table(shared | columns))


def make_trace(results, spans):
    folder = ResultsFolder.create(results)
    run = Run(new_run_id(), "rocprofv3", primary_metric="kernel_ns", imported=True)
    store(folder, run, trace_batches(spans))
    cell = CellEntry("trace", "imported", "{}", run.profiler, run.run_id)
    save_record(folder, Record("import", "trace", [BuildEntry("trace")], cells=[cell]))


def make_campaign(results, cells):
    folder, random = ResultsFolder.create(results), np.random.default_rng(1)
    builds = ["old", "new"]
    record = Record("campaign", "large", list(map(BuildEntry, builds)), [ProgramEntry("work")])
    labels = {
        "metric": np.repeat([*UNITS], ROUNDS),
        "unit": np.repeat([*UNITS.values()], ROUNDS),
    }
    labels["round"] = np.tile(np.arange(ROUNDS, dtype=np.int32), len(UNITS))
    for number in range(cells):
        params, ids = json.dumps({"n": str(number)}), [new_run_id(), new_run_id()]
        for build, run_id, other in zip(builds, ids, reversed(ids), strict=True):
            slowdown = 1.2 if build == "new" and number % 10 == 0 else 1
            values = (5e7 * slowdown * random.normal(1, 0.003, len(labels["round"]))).round()
            run = Run(run_id, "time", paired_with=other, rounds=ROUNDS, primary_metric="wall_ns")
            run.command, run.hashes = (
                [f"{build}/work", str(number)],
                {"work": random.bytes(32).hex()},
            )
            store(folder, run, [Batch("measurements", pa.table({**labels, "value": values}))])
            record.cells.append(CellEntry(build, "work", params, "time", run_id))
        record.pairs.append(PairEntry(*builds, "work", params, "time", *ids))
    save_record(folder, record)


def timed_command(results, output, *arguments):
    profmatrix.open(results).close()
    command = [Path(sys.executable).with_name("profmatrix"), *arguments, "-o", output]
    start = time.perf_counter()
    subprocess.run([*command, "--results", results], check=True, capture_output=True)
    return time.perf_counter() - start, output.stat().st_size


def uncut(results, output, select):
    with profmatrix.open(results) as database:
        start = time.perf_counter()
        copy = f"COPY ({select}) TO $path (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')"
        database.execute(copy, {"path": str(output)})
        return time.perf_counter() - start, output.stat().st_size


def time_to_usable(browser, report, drawn, click=None):
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(report.as_uri())
    if click:
        page.locator(click).first.click()
    page.wait_for_selector(drawn, state="attached")
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def print_row(what, ours, peer, usable=None):
    figures = [f"{seconds:.2f} s | {size / 1e6:.2f} MB" for seconds, size in (ours, peer)]
    ratios = f"{ours[0] / peer[0]:.3g}× | {ours[1] / peer[1]:.3g}×"
    in_browser = "" if usable is None else f"{usable:.2f} s"
    print(f"| {what} | {figures[0]} | {in_browser} | {figures[1]} | {ratios} |", flush=True)


def measure_trace(browser, scratch, spans):
    results, svg, html = (scratch / name for name in ("trace", "trace.svg", "trace.html"))
    make_trace(results, spans)
    peer = uncut(results, scratch / "peer", EVERY_SPAN)
    written = timed_command(results, svg, "timeline", "trace")
    print_row(f"`timeline`, {spans:,} spans", written, peer, time_to_usable(browser, svg, "rect"))
    written = timed_command(results, html, "report")
    usable = time_to_usable(browser, html, ".plot .bars path")
    print_row(f"`report`, {spans:,} spans", written, peer, usable)


def measure_campaign(browser, scratch, cells):
    results, html = scratch / "campaign", scratch / "campaign.html"
    make_campaign(results, cells)
    peer = uncut(results, scratch / "peer", EVERY_FIGURE)
    written = timed_command(results, html, "report")
    usable = time_to_usable(browser, html, ".chart circle", click=".card")
    print_row(f"`report`, {cells:,} cells", written, peer, usable)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, nargs="*", default=[5_000_000])
    parser.add_argument("--cells", type=int, nargs="*", default=[1000, 10_000])
    options = parser.parse_args()
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        parser.error("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        browser.new_page().close()  # the first page pays for the browser's start
        print(
            "| what | time | size | usable in Chromium | peer's time | peer's size "
            "| time ÷ peer | size ÷ peer |\n|---" + "|---:" * 7 + "|"
        )
        for measure, sizes in ((measure_trace, options.spans), (measure_campaign, options.cells)):
            for size in sizes:
                with tempfile.TemporaryDirectory() as scratch:
                    measure(browser, Path(scratch), size)


if __name__ == "__main__":
    main()
