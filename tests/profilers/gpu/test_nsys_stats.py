import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError

SUMMARIES, TRACE = (Path(__file__).with_name(n) for n in ("nsys_stats.txt", "nsys_gpu_trace.csv"))
FIGURES = """SELECT kind, name, calls, total_ns, min_ns, max_ns, round(stddev_ns) AS stddev, bytes
    FROM span_summaries JOIN cells USING (run_id) WHERE build = '{}' ORDER BY ALL"""
CALL = ("api", "cudaLaunchKernel", 3, 12000, 3000, 5000, 1000, None)
WORK = [
    ("copy", "[CUDA memcpy HtoD]", 1, 500, 500, 500, 0, 4000),
    ("kernel", "step(float, int)", 3, 6000, 1000, 3000, 1000, None),
]


def figures(cli, build="a"):
    return [tuple(row.values()) for row in cli.sql(FIGURES.format(build))]


def test_summaries_are_pooled_by_name_and_count_each_kernel_once(cli):
    cli.load("a", SUMMARIES)
    assert figures(cli) == [CALL, *WORK]
    (note,) = cli.sql("SELECT message FROM findings")
    assert note["message"] == "reports that are empty or not read: osrt_sum"
    assert cli.sql("FROM spans") == []
    assert "only totals" in cli("analyze", "a", "occupancy", status=2).stderr


def test_a_trace_gives_spans_and_takes_the_place_of_its_summaries(cli, tmp_path):
    (tmp_path / "run_cuda_gpu_trace.csv").write_text(TRACE.read_text())
    (tmp_path / "run.txt").write_text(SUMMARIES.read_text())
    cli.load("a", tmp_path / "run_cuda_gpu_trace.csv", tmp_path / "run.txt")
    assert figures(cli) == [CALL, *WORK]
    last = cli.sql("SELECT device, start_ns, grid_x, registers FROM spans ORDER BY end_ns")[-1]
    assert list(last.values()) == ["GPU 0", 7000, 2048, 32]


@pytest.mark.parametrize(
    "text",
    [
        "Time(%),Total Time (ns),Instances,Average,Minimum,Maximum,Name\n"
        '100.0,"6,000",3,2000.0,1000,3000,k\n',
        "\ufeffTime (%);Total Time (ns);Instances;Avg (ns);Name\r\n\r\n100,0;6.000;3;2.000,0;k\r\n",
        "+--+\n| Total Time (ms) | Instances | Avg (ms) | Name |\n| 0.006 | 3 | 0.002 | k |\n",
    ],
)
def test_other_forms_of_a_summary(cli, tmp_path, text):
    (tmp_path / "report").write_text(text)
    cli.load("a", tmp_path / "report")
    assert figures(cli)[0][:4] == ("kernel", "k", 3, 6000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACE.read_text()[:-6], ":5: a quote is never closed"),
        (TRACE.read_text().replace("4000,2000", "4000,soon"), ":4: duration 'soon' is no number"),
        (SUMMARIES.read_text().partition(" ** CUDA API")[0], "no report here has times"),
        ("Total Time (ns);Instances;Avg;Name\n6.000;3;2;k\n", ":2: 6.000 is ambiguous"),
        ("==77== NVPROF is profiling process 77\n", "(?s)nvprof's output.*nsys profile"),
        ("\x0a\x20\x12\x0e/host:metadata", r"(?s)xplane.pb.*trace.json.gz"),
    ],
)
def test_what_cannot_be_read_is_named(cli, tmp_path, text, message):
    (tmp_path / "report").write_text(text)
    with pytest.raises(InputError, match=message):
        cli.load("a", tmp_path / "report")


def test_nvprofs_database_is_not_taken_for_an_export(cli, tmp_path):
    (folder := tmp_path / "profiles").mkdir()
    with closing(sqlite3.connect(folder / "run.nvvp")) as database:
        database.executescript(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(a); CREATE TABLE StringTable(a)"
        )
    with pytest.raises(InputError, match="nvprof's output"):
        cli.load("a", folder)


@given(st.sampled_from([SUMMARIES, TRACE]), st.data())
def test_damage_never_crashes_the_reader(tmp_path_factory, read, sample, data):
    text = sample.read_text()
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, min(start + 80, len(text))))
    junk = data.draw(st.text('",;\n-9. (|', max_size=24))
    (path := tmp_path_factory.getbasetemp() / "stats").write_text(text[:start] + junk + text[end:])
    try:
        rows = read("nsys", path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert all(row["name"] for row in rows["spans"] + rows["span_totals"])


@pytest.mark.parametrize("name", ["streams_stats_column.txt", "streams_cuda_gpu_trace.csv"])
def test_real_reports_agree_with_their_export(cli, shared, name):
    cli.load("a", shared(f"corpus/nsys-stats/{name}"))
    cli.load("export", shared("corpus/nsys/streams-2026.edited.sqlite"))
    found = figures(cli)
    kinds = {row[0] for row in found}
    assert kinds >= {"kernel", "copy"}
    assert [row[:6] for row in found] == [r[:6] for r in figures(cli, "export") if r[0] in kinds]
