import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from profmatrix import profilers
from profmatrix.cli import verbs
from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.ncu import NcuOptions
from profmatrix.profilers.ncu.metrics import measure_of

HERE = Path(__file__).parent
PAGES = ("raw.csv", "details.csv", "details.txt")
SCALE = "void scale<4>(float *, int)"
TIMES = [(SCALE, 1, 1_250_000), ("tally(int *)", 1, 2500)]


@pytest.fixture
def rows(cli):
    def run(*args, keys):
        argv = [*args, "--format", "json", "--results", str(cli.results)]
        found = json.loads(CliRunner().invoke(verbs, argv, catch_exceptions=False).stdout)
        return [tuple(row[key] for key in keys.split()) for row in found]

    return run


@pytest.fixture
def edited(tmp_path):
    def write(page, edit, name=None):
        (path := tmp_path / (name or page)).write_text(edit((HERE / page).read_text()))
        return path

    return write


@pytest.fixture
def ncu(tmp_path, monkeypatch):
    (tool := tmp_path / "bin" / "ncu").parent.mkdir()
    tool.write_text(f"#!{sys.executable}\n{(HERE / 'ncu_stand_in.py').read_text()}")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_PAGES", str(HERE))


@pytest.mark.parametrize("pages", [*([page] for page in PAGES), PAGES], ids=[*PAGES, "all"])
def test_every_page_gives_the_same_times_and_occupancy(cli, rows, pages):
    cli.load("a", *(HERE / page for page in pages))

    assert rows("summary", "a", keys="name calls total_ns") == TIMES
    assert rows("analyze", "a", "occupancy", keys="achieved possible limiter") == [
        (30.5, 32, "registers"),
        (1.9, 32, "grid size"),
    ]
    launch = cli.sql("SELECT grid_x, grid_y, workgroup_x, lds_bytes, start_ns FROM spans")[0]
    assert list(launch.values()) == [524288, 2, 256, 4100, None]
    advice = [row["message"] for row in cli.sql("FROM findings WHERE kind = 'advice'")]
    text = "scale: Registers hold this kernel back. Look at scale.cu:12 for the variables that"
    assert advice == ([] if pages == ["raw.csv"] else [f"{text} live longest."])
    stored = str([cli.sql(f"FROM {table}") for table in ("runs", "devices", "findings", "spans")])
    assert not re.search("node7|someone", stored)


def test_advice_is_left_to_the_summary(cli):
    imported = cli("import", "t", HERE / "details.csv").stderr
    assert "Registers hold" not in imported and "advice is in `profmatrix summary`" in imported
    assert "Registers hold" in cli("summary", "t").stderr


def test_the_roofline_needs_the_raw_page_and_no_tensor_work(cli, rows, edited):
    cli.load("raw", HERE / "raw.csv")
    cli.load("details", HERE / "details.csv")
    cli.load("tensor", edited("raw.csv", lambda text: text.replace('"300","0"', '"300","55"')))
    keys = "intensity gflops roof_gflops percent_of_roof bound"

    assert rows("analyze", "raw", "roofline", keys=keys)[2] == (2, 800, 1000, 80, "memory")
    for name, lack in (("details", "op_ffma"), ("tensor", "tensor cores")):
        intensity, missing, said = rows(
            "analyze", name, "roofline", keys="intensity missing diagnosis"
        )[2]
        assert (intensity, lack in missing) == (None, True)
        assert said.startswith("Bound by DRAM bandwidth, at 80%")


def test_two_reports_compare_by_time_and_then_by_counters(cli, rows, edited):
    def tuned(text):
        return (
            text.replace("<4>", "<8>").replace("1,250.00", "625.00").replace('"20.00"', '"40.00"')
        )

    cli.load("a", HERE / "raw.csv")
    cli.load("b", edited("details.csv", tuned))
    found = rows("compare", "a", "b", keys="scope metric baseline_name ratio change")
    assert found[1] == ("kernel", "mean_ns", SCALE, 0.5, "improved")
    assert found[6:8] == [
        ("counter", "L2: Bytes to and from DRAM", SCALE, 0.5, "improved"),
        ("counter", "SM throughput", SCALE, 2, "higher"),
    ]


def test_replayed_times_are_not_compared_with_a_traces_in_silence(cli, rows, tmp_path):
    header = "Total Time (ns),Instances,Avg (ns),Name"
    (tmp_path / "kernels.csv").write_text(f'{header}\n1000000,1,1000000.0,"{SCALE}"\n')
    cli.load("trace", tmp_path / "kernels.csv")
    cli.load("replay", HERE / "raw.csv")
    for sides in (("trace", "replay"), ("replay", "trace")):
        assert "replay's kernel time is replayed" in rows("compare", *sides, keys="note")[0][0]


def in_german(text):
    def swapped(number):
        return number[0].translate(str.maketrans(",.", ".,"))

    return re.sub(r'(?<=")\d[\d,.]*(?=")', swapped, text).replace('","', '";"')


def in_old_text(text):
    text = (
        re.sub(r" +-[- ]+\n +Metric Name.*\n", "", text)
        .replace(" us ", "@")
        .replace("     @", " usecond ")
    )
    return re.sub(r" \(\d+, \d, \d\)x.*", ", 2021-Mar-04 10:11:12, Context 1, Stream 7", text)


@pytest.mark.parametrize(
    ("page", "edit"),
    [
        ("raw.csv", in_german),
        ("details.csv", in_german),
        ("details.csv", lambda text: "\ufeff" + text.replace("\n", "\r\n") + "done, 3 errors\n"),
        ("details.txt", in_old_text),
    ],
)
def test_other_locales_and_releases_read_alike(cli, rows, edited, page, edit):
    cli.load("a", edited(page, edit))
    assert rows("summary", "a", keys="name calls total_ns") == TIMES


@pytest.mark.parametrize(
    ("unit", "base", "factor"),
    [
        ("msecond", "ns", 1e6),
        ("s", "ns", 1e9),
        ("cycle/nsecond", "hz", 1e9),
        ("Mhz", "hz", 1e6),
        ("Kbyte/block", "byte/block", 1e3),
        ("Gbyte/second", "byte/s", 1e9),
        ("sector/us", "sector/s", 1e6),
        ("thread", "thread", 1),
    ],
)
def test_units_are_brought_to_their_base(unit, base, factor):
    assert measure_of("", "a__b", unit) == ("a__b", base, factor)


@pytest.mark.parametrize(
    ("page", "edit", "message"),
    [
        ("raw.csv", lambda text: text[:-30], ":6: the row"),
        ("raw.csv", lambda text: re.sub(r'\n"",.*', "", text), ":4: the row of units is missing"),
        ("details.csv", lambda text: text.replace('"us"', '"min"'), ":4: .* unknown unit 'min'"),
        ("details.txt", lambda text: text[: text.index("250.00")], ":9: the file is cut off"),
        (
            "details.txt",
            lambda text: text.replace("Context 1, Stream 7, Device 0, CC 8.6", "Invocations 2"),
            "--print-summary",
        ),
        ("details.txt", lambda text: "==ERROR== ERR_NVGPUCTRPERM - no\n", "NVreg_Restrict"),
    ],
)
def test_bad_output_is_refused_with_its_place(cli, edited, page, edit, message):
    with pytest.raises(InputError, match=message):
        cli.load("a", edited(page, edit))


def test_a_launch_that_failed_is_a_failed_run(cli, edited):
    path = edited(
        "details.txt",
        lambda text: "==ERROR== LaunchFailed\n" + text.replace("1,250.00", " (!) nan"),
    )
    (run,) = cli.load("a", path)
    assert (run.status, run.message) == ("failed", "Nsight Compute reported an error: LaunchFailed")


@given(st.sampled_from(PAGES), st.data())
def test_damage_never_crashes_the_reader(tmp_path_factory, page, data):
    text = (HERE / page).read_text()
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, min(start + 200, len(text))))
    junk = data.draw(st.text('",;\n-9. (\0_', max_size=24))
    (path := tmp_path_factory.getbasetemp() / page).write_text(text[:start] + junk + text[end:])
    try:
        items = list(profilers.reader("ncu").read([Source(path)]))
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert any(getattr(item, "table", None) == "spans" for item in items)


def test_a_report_is_read_through_ncu_or_refused_with_the_command(cli, rows, ncu, monkeypatch):
    (report := cli.folder / "a b.ncu-rep").write_bytes(b"NVR\0" + bytes(HERE))
    cli.load("a", report)
    assert rows("summary", "a", keys="name calls total_ns") == TIMES
    report.write_bytes(b"NVR\0?")
    with pytest.raises(InputError, match="Failed to load"):
        cli.load("a", report)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_HOME", str(cli.folder / "none"))
    with pytest.raises(InputError, match=r"ncu -i '.*a b.ncu-rep' --csv --page raw"):
        cli.load("a", report)


def test_the_collector_filters_kernels_and_keeps_only_the_pages(cli, rows, ncu):
    options = ("--option", "kernel=scale|tally", "--option", "launch_count=2")
    cli("run", "a", "--profiler", "ncu", *options, "--", "true")
    asked = json.loads((cli.folder / "asked.json").read_text())
    assert (asked["--kernel-name"], asked["--launch-count"]) == ("regex:scale|tally", "2")
    assert rows("summary", "a", keys="name calls total_ns") == TIMES
    assert not list(cli.results.rglob("*.ncu-rep"))

    denied = {"STAND_IN_ERROR": "ERR_NVGPUCTRPERM - The user does not have permission"}
    result = cli("run", "b", "--profiler", "ncu", "--", "true", env=denied, status=1)
    assert "may not read the GPU's performance counters" in result.stderr


@pytest.mark.parametrize("options", [{"args": ("-o", "x")}, {"kernel": "a", "args": ("-kb",)}])
def test_options_that_clash_are_refused(options):
    with pytest.raises(ValueError, match="args cannot hold"):
        NcuOptions(**options)


@pytest.mark.parametrize("name", ["scan", "manual_nvtx", "pi"])
def test_real_pages_of_one_report_agree(cli, rows, shared, name):
    found = []
    for path in sorted(shared("corpus/ncu").glob(f"{name}.[rd]*")):
        cli.load(path.name, path)
        times = rows("summary", path.name, keys="total_ns")
        waves = rows("analyze", path.name, "occupancy", keys="achieved possible")
        found.append([number for row in times + waves for number in row])
    assert found[1:] == [pytest.approx(found[0], rel=0.005)] * (len(found) - 1) != []


def test_real_reports_of_the_tools_samples(cli, rows):
    tool = shutil.which("ncu")
    places = Path(tool).resolve().parents[:3] if tool else ()
    pattern = "extras/samples/sharedBankConflicts/*.ncu-rep"
    reports = sorted(
        {p for top in places for below in ("", "*/") for p in top.glob(below + pattern)}
    )
    if len(reports) < 2:
        pytest.skip("ncu and its sample reports are not installed")
    cli.load("a", reports[0])
    cli.load("b", reports[1])
    found = dict(rows("compare", "a", "b", keys="metric change"))
    assert found["mean_ns"] == found["shared memory: Bank conflicts"] == "improved"
