"""Standalone SVG timelines."""

import re
import struct
from xml.etree import ElementTree

import profmatrix
from profmatrix.render.timeline.lanes import MOST_LANES
from profmatrix.render.timeline.load import load_timeline
from profmatrix.render.timeline.model import Budget

EPOCH = 1_700_000_000_000_000_001


def span(name, start, end, **columns):
    times = {"start_ns": EPOCH + start, "end_ns": EPOCH + end}
    return {"kind": "kernel" if "device" in columns else "api", "name": name, **times, **columns}


def bars_of(root):
    """Each bar's tooltip, with its x, y and width."""
    return {
        rect[0].text: [float(rect.get(key)) for key in ("x", "y", "width")]
        for rect in root.iterfind(".//{*}rect")
        if len(rect)
    }


def texts_of(root):
    return [text.text for text in root.iterfind(".//{*}text")]


def drawn(cli, *builds):
    cli("timeline", *builds, "-o", "out.svg")
    return ElementTree.parse(cli.folder / "out.svg").getroot()


def test_lanes_nesting_launch_lines_and_names_as_text(cli, results):
    hostile = "</title><script>alert(1)</script>]]>&\x01\x1b" + "x" * 10_000
    spans = [
        span("outer", 0, 600, tid=7),
        span("launch", 100, 200, tid=7, correlation_id=1),
        span(hostile, 300, 1200, device="GPU 0", queue="10", correlation_id=1),
        span("small", 0, 1, device="GPU 0", queue="2"),
    ]
    results.build("a", results.trace(spans))
    root = drawn(cli, "a")

    bars = {tooltip.split("\n")[0]: box for tooltip, box in bars_of(root).items()}
    kernel = bars[hostile.replace("\x01\x1b", r"\x01\x1b")]
    assert (kernel[0] - bars["outer"][0], kernel[2]) == (300, 900)
    assert bars["outer"][1] < bars["launch"][1] < bars["small"][1] < kernel[1]
    assert {"Host", "thread 7", "GPU 0", "queue 2", "queue 10", "100 ns"} <= set(texts_of(root))
    line = root.find(".//{*}path[@class='launches']").get("d")
    assert list(map(float, re.findall(r"[\d.]+", line)))[::2] == [bars["launch"][0], kernel[0]]
    assert root.find(".//{*}script") is None
    assert root[0].tag.endswith("title")  # or Chromium takes minutes over a large file


def test_two_builds_share_one_scale(cli, results):
    for name, length in (("a", 500), ("b", 1000)):
        results.build(name, results.trace([span("k", 0, length, device="GPU 0")]))
    above, below = bars_of(drawn(cli, "a", "b")).values()
    assert above[1] < below[1] and 2 * above[2] == below[2]


def drawn_warps(cli, events):
    def record(tag, sm, slot, ns, cycles, x):
        return struct.pack("<IQQIII", tag | slot << 8 | sm << 16, EPOCH + ns, cycles, x, 1, 2)

    (cli.folder / "log").write_bytes(bytes(32) + b"".join(record(*event) for event in events))
    cli.load("warps", cli.folder / "log")
    return drawn(cli, "warps")


def test_a_warp_has_a_bar_of_ns_and_one_of_cycles(cli):
    events = [(1, 0, 3, 0, 1000, 5), (2, 0, 3, 0, 1100, 5), (1, 0, 3, 1280, 2800, 6)]
    events += [(2, 0, 3, 1920, 3705, 6), (1, 1, 0, 640, 90_000, 7), (2, 1, 0, 2400, 90_010, 7)]
    root = drawn_warps(cli, events)

    bars = bars_of(root)
    in_ns = bars["<6,1,2>: 640 ns long (offset T+1280 ns)"]
    in_cycles = bars["<6,1,2>: 905 c long (offset C+1800 c)"]
    assert in_ns[1] < in_cycles[1] and in_ns[2] == 320
    assert bars["<7,1,2>: 10 c long (offset C+0 c)"][2] == 1200
    assert bars["<5,1,2>: 0 ns long (offset T+0 ns)"][2] > 0
    assert {"sm00", "w03", "sm01", "w00", "1 µs", "2 µs"} <= set(texts_of(root))


def test_a_start_without_an_end_still_sets_a_warp_logs_scales(cli):
    events = [(1, 0, 1, 0, 1000, 4), (1, 0, 0, 320, 1000, 5), (2, 0, 0, 640, 1500, 5)]
    events += [(1, 0, 0, 640, 2000, 6)]
    bars = bars_of(drawn_warps(cli, events))
    assert bars["<5,1,2>: 500 c long (offset C+0 c)"][2] == 600
    assert "<5,1,2>: 320 ns long (offset T+320 ns)" in bars


def test_a_gpus_whole_first_wave_is_exact(cli):
    warps = [(sm, slot) for sm in range(132) for slot in range(64)]
    events = [(tag, *warp, 99 * tag, 99 * tag, n) for n, warp in enumerate(warps) for tag in (1, 2)]
    assert len(bars_of(drawn_warps(cli, events))) == 2 * len(warps)
    assert (cli.folder / "out.svg").stat().st_size < 5e6


def test_merging_keeps_the_longest_the_pinned_and_their_launches_and_loses_no_span(results):
    spans = []
    for n in range(3000):
        ids = {"correlation_id": n + 1, "pid": 1}
        spans.append(span("launch", n * 1000, n * 1000 + 5, tid=1, **ids))
        spans.append(span("k", n * 1000 + 9, n * 1000 + 10 + n % 900, device="GPU 0", **ids))
    run = results.trace(spans)
    results.build("a", run)
    with profmatrix.open(results.folder.root) as database:
        timeline = load_timeline(database, run.run_id, Budget(90, 100, 50), pinned=[1])

    bars = [bar for lane in timeline.lanes for bar in lane.bars]
    exact = {bar.span_id: bar for bar in bars if not bar.merged}
    assert len(bars) <= 90 + 2 + 100
    assert len(exact) + sum(bar.merged for bar in bars) == 6000
    assert (exact[1799].start, exact[1799].length, exact[1799].launch) == (899_009, 900, 1798)
    assert exact[1].launch == 0
    assert f"{6000 - len(exact):,} short spans are merged" in timeline.caption


def test_a_trace_of_very_many_threads_stays_small(results):
    run = results.trace([span("f", n, 2 * n + 1, tid=n) for n in range(1000)])
    results.build("a", run)
    with profmatrix.open(results.folder.root) as database:
        timeline = load_timeline(database, run.run_id, Budget(100, 2000, 50))
    assert len(timeline.lanes) == MOST_LANES + 1
    assert sum(bar.merged or 1 for lane in timeline.lanes for bar in lane.bars) == 1000


def test_a_build_without_spans_is_refused(cli, results):
    results.build("a", results.timed_pair(1e6, 1e6)[0])
    assert "has no spans" in cli("timeline", "a", "-o", "out.svg", status=2).stderr
    results.build("b", results.trace([{"kind": "syscall", "name": "read", "tid": 1}]))
    assert "a start and an end" in cli("timeline", "b", "-o", "out.svg", status=2).stderr
    assert not (cli.folder / "out.svg").exists()


def test_a_runs_file_is_drawn_once_but_again_on_request(cli, results):
    results.build("a", results.trace([span("first", 0, 5, tid=1)]))
    results.render()
    (trace,) = results.folder.timelines.glob("a-*.svg")
    trace.write_text("scribbled")
    results.render()
    assert trace.read_text() == "scribbled"
    cli("report")
    assert "first" in texts_of(ElementTree.parse(trace).getroot())


def test_report_redraws_the_folders_timelines_and_leaves_other_files(cli, results):
    results.build("a", results.trace([span("first", 0, 5, tid=1)]))
    results.render()
    (results.folder.timelines / "mine.svg").write_text("mine")
    results.build("a", results.trace([span("second", 0, 5, tid=1)]))
    cli("report")

    trace, campaign, mine = sorted(results.folder.timelines.iterdir())
    assert "second" in texts_of(ElementTree.parse(trace).getroot())
    assert (campaign.name, mine.read_text()) == ("campaign.svg", "mine")
    assert "tracer" in texts_of(ElementTree.parse(campaign).getroot())
