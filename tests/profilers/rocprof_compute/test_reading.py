import csv
import gzip
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import sources_under
from profmatrix.profilers.rocprof_compute import folders
from profmatrix.profilers.rocprof_compute.workload import read_workload

FIXTURE = Path(__file__).parents[2] / "analysis/counters/workload"
FILES = sorted(path.name for path in FIXTURE.iterdir())
TRANSPOSE = "void transpose<16>(float*, int)"


def contents(folder):
    tables = {"spans": [], "counters": []}
    for batch in read_workload(folder):
        if getattr(batch, "table", None) in tables:
            tables[batch.table] += batch.data.to_pylist()
    return tables


def test_a_workload_fills_spans_counters_and_devices(cli, workload):
    folder = workload()
    (folder / "timestamps.csv").write_text("Dispatch_ID,Kernel_Name,BeginNs,EndNs\n0,other,1,2\n")
    (run,) = cli.load("demo", folder)

    assert (run.profiler, run.host, run.notes) == ("rocprof-compute", "node7", [])
    assert cli.sql(
        "SELECT name, start_ns, end_ns, grid_x, device FROM spans WHERE span_id = 0"
    ) == [
        {
            "name": TRANSPOSE,
            "start_ns": 1700000000000000001,
            "end_ns": 1700000000000001001,
            "grid_x": 8192,
            "device": "GPU 0",
        }
    ]
    counters = {row["name"]: row["value"] for row in cli.sql("FROM counters WHERE span_id = 2")}
    assert counters["TCC_HIT[3]"] == 13
    assert counters["SQ_INST_LEVEL_LDS_ACCUM"] == 35000
    assert not {"SQ_ACCUM_PREV_HIRES", "WAVE_SIZE_1", "GRID_SIZE"} & counters.keys()
    assert cli.sql("SELECT device, architecture FROM devices") == [
        {"device": "GPU 0", "architecture": "gfx950"}
    ]


def test_the_long_form_takes_the_median_time_of_the_passes(cli, rows, workload):
    folder = workload()
    (folder / "SQ_INST_LEVEL_LDS.csv").unlink()
    (folder / "pmc_perf.csv").write_text(
        "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
        "1,k,1000,1100,SQ_INSTS_LDS,4\n2,k,2000,2500,SQ_INSTS_LDS,8\n"
        "1,k,3000,3201,SQ_INST_LEVEL_LDS_ACCUM,40\n2,k,4000,4500,SQ_INST_LEVEL_LDS_ACCUM,160\n"
    )
    cli.load("long", folder)
    assert rows("analyze", "long", "7.2.0", "--dispatch", "0")[0]["mean"] == 150.5
    assert rows("analyze", "long", "12.2.8")[0]["mean"] == 15


PASS_HEADER = "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"


@pytest.fixture
def unjoined(workload):
    folder = workload()
    for name in ("SQ_INST_LEVEL_LDS.csv", "pmc_perf.csv"):
        (folder / name).unlink()
    return folder


def test_passes_that_the_tool_left_unjoined_are_joined(cli, rows, unjoined, tmp_path):
    first = "0,k,1000,1100,SQ_INSTS_LDS,4\n1,k,2000,2500,SQ_INSTS_LDS,8\n"
    level = "0,k,3000,3201,SQ_INST_LEVEL_LDS_ACCUM,40\n1,k,4000,4500,SQ_INST_LEVEL_LDS_ACCUM,160\n"
    (unjoined / "results_pmc_perf_0.csv").write_text(PASS_HEADER + first)
    (unjoined / "results_pmc_perf_1.csv.gz").write_bytes(
        gzip.compress((PASS_HEADER + level).encode())
    )
    assert folders.folder_with_data(unjoined) == unjoined
    folders.copy_essentials(sources_under(unjoined), unjoined, tmp_path / "kept")
    cli.load("long", tmp_path / "kept")
    assert rows("analyze", "long", "7.2.0", "--dispatch", "0")[0]["mean"] == 150.5
    assert rows("analyze", "long", "12.2.8")[0]["mean"] == 15


@pytest.mark.parametrize(
    ("text", "cause"),
    [(PASS_HEADER, "no kernel ran"), ("Kernel_Name,SQ_WAVES\nk,1\n", "no column Counter_Name")],
)
def test_unjoined_passes_that_cannot_be_read_say_why(cli, unjoined, text, cause):
    (unjoined / "results_pmc_perf_0.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        cli.load("long", unjoined)


def test_another_programs_results_are_no_workload(tmp_path):
    (tmp_path / "results_1.csv").write_text("a,b\n1,2\n")
    assert folders.folder_with_data(tmp_path) is None


def test_memory_channels_go_by_either_name(cli, rows, workload):
    cli.load("old", workload("old"))
    cli.load("new", workload("new", sysinfo={"num_hbm_channels": "num_memory_channels"}))
    old, new = (rows("analyze", name, "17.1.5")[0]["mean"] for name in ("old", "new"))
    assert new == old > 0


def test_a_pass_in_another_order_is_matched_by_kernel(cli, rows, workload):
    folder = workload()
    header, *lines = (folder / "SQ_INST_LEVEL_LDS.csv").read_text().splitlines(keepends=True)
    (folder / "SQ_INST_LEVEL_LDS.csv").write_text("".join([header, lines[1], lines[0], lines[2]]))
    cli.load("demo", folder)
    assert rows("analyze", "demo", "12.2.8", "--dispatch", "0")[0]["mean"] == 50


def test_a_header_may_be_longer_than_the_part_that_is_searched(workload):
    folder = workload()
    names = [f"TCC_EA0_RDREQ_DRAM_CREDIT_STALL[{channel}]" for channel in range(2000)]
    header = ",".join(["Kernel_Name", *names, "Start_Timestamp", "End_Timestamp"])
    (folder / "pmc_perf.csv").write_text(f"{header}\nk,{'1,' * len(names)}100,150\n")
    assert contents(folder)["spans"][0]["end_ns"] == 150


def with_semicolons(text):
    out = io.StringIO()
    csv.writer(out, delimiter=";").writerows(csv.reader(text.splitlines()))
    return out.getvalue().encode()


@pytest.mark.parametrize(
    "resave",
    [
        with_semicolons,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"Exported on Monday\n\n{text}\n\n".encode(),
        lambda text: (text.partition("\n")[0].lower() + "\n" + text.partition("\n")[2]).encode(),
        lambda text: text.rstrip().encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_files_saved_another_way_read_alike(workload, resave):
    folder = workload()
    for name in FILES:
        (folder / name).write_bytes(resave((folder / name).read_text()))
    assert contents(folder) == contents(FIXTURE)


@pytest.mark.parametrize(
    ("name", "keep", "cause"),
    [
        ("sysinfo.csv", None, "missing"),
        ("pmc_perf.csv", None, "missing"),
        *((name, 0, "empty") for name in FILES),
        *((name, length, "cut off") for name in FILES for length in (40, -25)),
        ("pmc_perf.csv", -4, "cut off"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(cli, workload, name, keep, cause):
    path = workload() / name
    if keep is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=cause) as error:
        cli.load("demo", path.parent)
    assert error.value.path == path


def test_an_unknown_architecture_exits_2(cli, workload):
    result = cli("import", "demo", workload(sysinfo={"gfx950": "gfx1399"}), status=2)
    assert "sysinfo.csv:2: unknown architecture 'gfx1399'" in result.stderr


def test_text_in_a_file_is_never_evaluated(cli, workload):
    code = f"__import__('os').mkdir('{cli.folder}/ran')"
    for name, edit in {
        "sysinfo": {",2000,": f",{code},"},
        "pmc_perf": {",900,": f",{code},"},
    }.items():
        with pytest.raises(InputError, match="is not a number"):
            cli.load("demo", workload(name, **{name: edit}))
    assert not (cli.folder / "ran").exists()


def test_extra_fields_that_are_not_the_commands_are_refused(cli, workload):
    with pytest.raises(InputError, match="1 extra fields"):
        cli.load("demo", workload(sysinfo={",2000,": ",2,000,"}))


def test_a_point_in_a_file_with_semicolons_is_not_guessed_at(cli, workload):
    path = workload(pmc_perf={",4000,": ",4.000,"}) / "pmc_perf.csv"
    path.write_bytes(with_semicolons(path.read_text()))
    with pytest.raises(InputError, match=r"4\.000 is ambiguous"):
        cli.load("demo", path.parent)


def test_times_since_1970_keep_their_last_digits_after_a_point(workload):
    assert contents(workload(pmc_perf={"001\n": "001.0\n"})) == contents(FIXTURE)


def test_two_workloads_are_not_one_build(cli, workload):
    with pytest.raises(InputError, match="2 workloads"):
        cli.load("demo", workload("a"), workload("b"))


@given(st.sampled_from(FILES), st.integers(0, 800), st.integers(0, 30), st.text('09,.e-"\nx\0'))
def test_damage_gives_rows_or_a_message(name, at, length, junk):
    with tempfile.TemporaryDirectory() as scratch:
        for each in FILES:
            text = (FIXTURE / each).read_text()
            if each == name:
                text = text[: at % len(text)] + junk + text[at % len(text) + length :]
            (Path(scratch) / each).write_text(text)
        try:
            assert contents(Path(scratch))["spans"]
        except InputError as error:
            assert error.path.name == name
