"""CodeXL's .atp files. The samples follow the tool's source; no real one was at hand."""

import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError

OPENCL, HSA = (Path(__file__).with_name(name) for name in ("opencl.atp", "hsa.atp"))


def test_opencl_commands_are_timed_on_the_device_and_follow_their_calls(cli, rows):
    cli.load("t", OPENCL)
    columns = "name device context queue duration_ns grid workgroup tid call_index"
    assert rows(columns, "top", "t") == [
        ("radix<2, 4>", "Ellesmere", "3", "0", 301, "32x16x2", "8x4x1", 41, 2),
        ("radix<2, 4>", "Ellesmere", "3", "0", 99, "512", None, 41, 5),
        ("[native kernel]", "CPU_Device", "3", "1", 20, None, None, 42, 0),
    ]
    assert rows("duration_ns bytes start_ns", "top", "t", "--kind", "copy") == [
        (512, 4096, 9007199254741201)
    ]
    calls = "SELECT call_index, error FROM spans WHERE kind = 'api' AND tid = 41 ORDER BY start_ns"
    assert [tuple(row.values()) for row in cli.sql(calls)][:5] == [
        (0, "CL_INVALID_BUFFER_SIZE"),
        (1, None),
        (None, None),
        (2, None),
        (3, "CL_OUT_OF_RESOURCES"),
    ]
    assert cli.sql("SELECT count FROM findings") == [{"count": 1}]
    assert cli.sql("SELECT tool_version FROM runs") == [{"tool_version": "5.6.7219"}]


def test_hsa_packets_copies_and_two_gpus_of_one_name(cli, rows):
    cli.load("t", HSA)
    assert rows("name device queue duration_ns grid workgroup tid", "top", "t") == [
        ("fill(float*, int)", "gfx906", "2", 250, "640", "64", None),
        ("fill(float*, int)", "gfx906 #2", "0", 100, None, None, None),
    ]
    assert rows("total_ns bytes", "summary", "t", "--kind", "copy") == [(1024, 2048)]
    assert rows("name total_ns errors", "summary", "t", "--kind", "api") == [
        ("hsa_amd_memory_async_copy", 100, 0),
        ("hsa_amd_profiling_convert_tick_to_system_domain", 7, 0),
        ("hsa_queue_destroy", 1, 1),
    ]
    assert cli.sql("SELECT count FROM findings") == [{"count": 1}]


def test_the_cases_give_their_listed_results(cli, rows, shared):
    cli.load("hsa", shared("cases/amd/hsa.atp"))
    assert rows("name calls total_ns", "summary", "hsa") == [
        ("axpy(float*, int)", 2, 4000),
        ("<UnknownKernelName>", 1, 500),
    ]
    cli.load("cl", shared("cases/amd/opencl-failed-enqueue.atp"))
    assert rows("device name calls total_ns max_call_index min_call_index", "summary", "cl") == [
        ("CPU_Device", "blur", 1, 9000, 0, 0),
        ("gfx900", "blur", 2, 7000, 1, 2),
        ("gfx900", "sharpen", 1, 1000, 5, 5),
    ]
    assert cli.sql("SELECT count FROM findings") == [{"count": 2}]


def test_a_folder_holds_a_file_for_each_process(cli, rows):
    (cli.folder / "in").mkdir()
    (cli.folder / "in/a.atp").write_bytes(OPENCL.read_bytes())
    (cli.folder / "in/b.atp.gz").write_bytes(gzip.compress(OPENCL.read_bytes()))
    cli.load("t", cli.folder / "in")
    assert rows("calls total_ns", "summary", "t")[0] == (4, 800)
    assert rows("rank launches", "summary", "t", "--kind", "device") == [
        *((0, 2), (0, 1)),
        *((1, 2), (1, 1)),
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n\n").encode("utf-16"),
        lambda text: text.replace("  ", "\t").encode(),
    ],
)
def test_a_file_saved_again_reads_the_same(read, tmp_path, save):
    (tmp_path / "a.atp").write_bytes(save(OPENCL.read_text()))
    assert read("atp", tmp_path / "a.atp") == read("atp", OPENCL)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("9007199254742402", "9.0072E+15", r":24: '9.0072E\+15' is not a time"),
        ("{32,16,2}", "32,16,2", ":24: .* is not a size"),
        ("43   clGetEventInfo", "43   clFinish", ":23: the API trace has clGetEventInfo"),
        ("41\n7\n14 ", "41\nseven\n14 ", ":20: a number of lines belongs here"),
    ],
)
def test_damage_is_named_with_its_line(read, tmp_path, old, new, message):
    (tmp_path / "a.atp").write_text(OPENCL.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"a.atp{message}"):
        read("atp", tmp_path / "a.atp")


def test_a_cut_anywhere_before_the_last_timestamp_is_refused(read, tmp_path):
    text = OPENCL.read_text()
    for size in range(1, text.index("  0xD0\n=====") + 1):
        (tmp_path / "a.atp").write_text(text[:size])
        with pytest.raises(InputError, match=r"a.atp:\d+: "):
            read("atp", tmp_path / "a.atp")


@given(st.sampled_from([OPENCL, HSA]), st.integers(0, 2500), st.integers(0, 40), st.binary())
def test_damage_gives_sound_spans_or_an_error(read, tmp_path_factory, sample, at, length, junk):
    path, data = tmp_path_factory.getbasetemp() / "damaged.atp", sample.read_bytes()
    at %= len(data)
    path.write_bytes(data[:at] + junk + data[at + length :])
    try:
        spans = read("atp", path)["spans"]
    except InputError as error:
        assert error.place is not None
    else:
        assert all(span["end_ns"] >= span["start_ns"] for span in spans)


def test_the_app_profilers_headings_are_understood(cli, rows, tmp_path):
    text = OPENCL.read_text().replace("CodeXL ocl API", "AMD APP Profiler")
    (tmp_path / "old.atp").write_text(text.replace("CodeXL ocl", "AMD APP Profiler"))
    cli.load("old", tmp_path / "old.atp")
    assert rows("duration_ns", "top", "old") == [(301,), (99,), (20,)]
