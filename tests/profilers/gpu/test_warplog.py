import gzip
import shutil
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profmatrix.errors import InputError
from profmatrix.profilers.warplog import HEADER, reading
from profmatrix.profilers.warplog.layout import looks_like_log
from support import ROOT, compile_c

EXAMPLE = ROOT / "config/examples/warplog"
START, END = 1, 2
LATE = 1_700_000_000_000_000_001  # more bits than a double has

THREADS = """
#include <warplog.h>
#include <pthread.h>
#include <signal.h>
static warplog tiles;
static void *work(void *thread) {
    for (unsigned i = 0; i < 500; i++)
        warplog_end(tiles, warplog_begin(tiles, i, (uint32_t)(size_t)thread, 7));
    return NULL;
}
int main(int count, char **arguments) {
    pthread_t threads[4];
    size_t used = (size_t)atoi(arguments[1]);
    tiles = warplog_open("my/tiles", (unsigned)atoi(arguments[2]));
    for (size_t i = 0; i < used; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (size_t i = 0; i < used; i++) pthread_join(threads[i], NULL);
    if (count > 3) raise(SIGKILL);
    return warplog_close(tiles);
}
"""


def record(tag, sm=0, slot=0, timer=10, clock=10, ids=(0, 0, 0)):
    return struct.pack("<BBBBQQ3I", tag, slot, sm, 0xEE, timer, clock, *ids)


def log_file(folder, *records, name="log.bin"):
    (folder / name).write_bytes(b"\xff" * 32 + b"".join(records))
    return folder / name


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread"]
    output = tmp_path_factory.mktemp("warplog") / "threads"
    return compile_c(THREADS, output, f"-I{HEADER.parent}", *strict)


def test_a_log_gives_exact_spans_and_figures_over_all_of_its_records(cli):
    path = log_file(
        cli.folder,
        record(START, 1, 3, LATE, 2**63 + 5, (32, 1, 2**32 - 1)),
        record(START, 200, 3, LATE + 32, 100),
        record(END, 200, 3, LATE + 32, 160),
        record(END, 1, 3, LATE + 640, 2**63 + 910),
        record(START, 1, 3, LATE + 1000, 2**63 + 2005),
        bytes(32),
        b"anything at all",
    )
    cli.load("w", path)

    columns = "sm, warp, start_ns, end_ns, end_cycle - start_cycle, id_x, id_y, id_z"
    spans = cli.sql(f"SELECT {columns} FROM spans WHERE kind = 'warp' ORDER BY sm")
    assert [tuple(span.values()) for span in spans] == [
        (1, 3, LATE, LATE + 640, 905, 32, 1, 2**32 - 1),
        (200, 3, LATE + 32, LATE + 32, 60, 0, 0, 0),
    ]
    figures = {row["metric"]: row["value"] for row in cli.sql("FROM measurements")}
    assert figures == {"elapsed_ns": 1000, "max_sm_cycles": 2000}
    assert {row["position"]: row["value"] for row in cli.sql("FROM counters")} == {1: 2000, 200: 60}
    assert cli.sql("SELECT DISTINCT time_ns FROM counters") == [{"time_ns": LATE}]
    assert cli.sql("SELECT kind, count FROM findings") == [{"kind": "dropped", "count": 1}]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([record(START), record(7)], "offset 0x000040: invalid event tag 7"),
        ([record(START), record(0)], "offset 0x000040: invalid event tag 0"),
        ([record(START), record(END), record(START)[:9]], "0x000060: .*not a multiple of 32"),
        ([record(START), record(START, 1), record(START)], "0x000060: two starts in a row"),
        ([record(START), record(END), record(END)], "0x000060: .*two ends in a row"),
        ([record(END)], "0x000020: an end without a start"),
        ([record(START, timer=2**63)], "0x000020: the global timer"),
    ],
)
def test_damage_is_named_by_its_offset(cli, records, message):
    with pytest.raises(InputError, match=message):
        cli.load("w", log_file(cli.folder, *records))


def test_several_logs_and_gzip_make_one_run(cli):
    (cli.folder / "logs").mkdir()
    first = log_file(cli.folder / "logs", record(START), record(END, timer=15))
    (cli.folder / "logs/more.gz").write_bytes(gzip.compress(first.read_bytes()))
    cli.load("w", cli.folder / "logs")

    assert cli.sql("SELECT rank FROM spans ORDER BY rank") == [{"rank": 0}, {"rank": 1}]


@pytest.mark.parametrize("data", [bytes(4096), b"a,b\n1,2\n" * 64, bytes(range(256)) * 4])
def test_other_files_are_not_taken_for_logs(data):
    assert not looks_like_log(data, named=True)


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 255]), st.sampled_from([0, 255]))), st.integers(1, 9)
)
def test_interleaved_warps_pair_up_across_blocks(tmp_path_factory, read, lanes, block_size):
    records, started, expected = [], {}, []
    for time, lane in enumerate(lanes):
        records.append(record(END if lane in started else START, *lane, time, time))
        if lane in started:
            expected.append((*lane, started.pop(lane), time))
        else:
            started[lane] = time

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "RECORDS_PER_BLOCK", block_size)
        rows = read("warplog", log_file(tmp_path_factory.getbasetemp(), *records))

    found = [(s["sm"], s["warp"], s["start_ns"], s["end_ns"]) for s in rows["spans"]]
    assert sorted(found) == sorted(expected)
    assert sum(finding.get("count", 0) for finding in rows["findings"]) == len(started)


def test_cpu_threads_log_every_span(collect, threads):
    run = collect("warplog", threads, 4, 4000)

    ids = sorted((s["id_y"], s["id_x"], s["id_z"]) for s in run.rows.spans("warp"))
    assert ids == [(thread, i, 7) for thread in range(4) for i in range(500)]
    assert {(s["name"], s["device"]) for s in run.rows["spans"]} == {("my_tiles", "CPU")}
    assert not run.rows.messages


def test_a_full_buffer_loses_only_the_newest_records_and_says_so(collect, threads):
    run = collect("warplog", threads, 1, 101)

    assert [span["id_x"] for span in run.rows["spans"]] == list(range(50))
    assert "lost 899" in run.outcome.stderr
    assert [(f["kind"], f["count"]) for f in run.rows["findings"]] == [
        ("dropped", 1),
        ("truncated", 899),
    ]
    assert not run.rows["measurements"]


def test_a_killed_program_keeps_its_warps_and_fails(cli, threads):
    cli("run", "w", "--profiler", "warplog", threads, 1, 4000, "die", status=1)

    assert cli.sql("SELECT status FROM runs") == [{"status": "failed"}]
    assert cli.sql("SELECT count(*) AS n FROM spans") == [{"n": 500}]


def test_a_program_that_logs_nothing_is_told_where_the_header_is(collect):
    assert str(HEADER) in collect("warplog", "true").outcome.failure


def test_a_buffer_that_cannot_be_made_fails_the_run(collect, tmp_path):
    source = '#include <warplog.h>\nint main() { return warplog_close(warplog_open("a", -1)); }'
    program = compile_c(source, tmp_path / "huge", f"-I{HEADER.parent}", compiler="c++")

    assert "the capacity is too large" in collect("warplog", program).outcome.failure


def test_nothing_is_written_outside_the_profiler(threads, tmp_path):
    subprocess.run([threads, "1", "10"], cwd=tmp_path, env={}, check=True)

    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_cuda_example_compiles_and_reads_the_gpu_registers(tmp_path):
    flags = [f"-I{HEADER.parent}", "--keep", "--Werror=all-warnings"]
    subprocess.run(["nvcc", *flags, EXAMPLE / "src/kernel.cu"], cwd=tmp_path, check=True)

    assembly = (tmp_path / "kernel.ptx").read_text()
    assert all(name in assembly for name in ("%globaltimer", "%clock64", "%smid", "%warpid"))
