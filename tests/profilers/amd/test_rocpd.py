import gzip
import sqlite3
from contextlib import closing

import pytest

from profmatrix.errors import InputError
from profmatrix.profilers.common import sqlite


def test_every_domain_arrives_with_exact_times(traces):
    assert traces.totals(traces.database()) == traces.expected
    assert traces.rows("spans", f"kind, name, device, start_ns - {traces.T0}, bytes") == [
        ("alloc", "MEMORY_ALLOCATION_ALLOC", "GPU 0", 100, 16384),
        ("alloc", "MEMORY_ALLOCATION_FREE", None, 16000, 0),
        ("alloc", "SCRATCH_MEMORY_ALLOC", "GPU 0", 4300, 8192),
        ("api", "hipLaunchKernel", None, 4000, None),
        ("api", "ncclAllReduce", None, 15000, None),
        ("copy", "MEMORY_COPY_DEVICE_TO_HOST", "GPU 0", 12000, 16000),
        ("kernel", traces.FILL, "GPU 0", 7000, None),
        ("kernel", traces.SCALE, "GPU 0", 5000, None),
        ("kernel", traces.SCALE, "GPU 0", 8000, None),
        ("marker", "done", None, 21000, None),
        ("marker", 'step, "warm"', None, 0, None),
    ]
    assert traces.rows("spans", "pid, tid") == [(90, 90)]
    assert traces.rows("counters", "span_id, sum(value), count(*)") == [(0, 64, 1), (1, 8, 1)]
    assert traces.rows("devices", "device, compute_units") == [("CPU 0", None), ("GPU 0", 304)]
    assert traces.rows("device_summaries", "device, launch_delay_max_ns IS NULL") == [
        ("GPU 0", False)
    ]


def test_the_environment_is_not_copied(traces):
    traces.totals(traces.database())
    stored = [path.read_bytes() for path in traces.cli.results.rglob("*") if path.is_file()]
    assert any(b"./demo" in content for content in stored)
    assert not any(b"hunter2" in content for content in stored)


def test_a_merged_database_and_its_parts_count_each_process_once(traces):
    for pid in (90, 91):
        traces.database("merged.db", pid)
    traces.database("91_results.db", 91)
    assert traces.totals()[traces.SCALE] == (4, 8004)


def test_tables_are_read_in_pieces_across_gaps_in_their_ids(traces, monkeypatch):
    monkeypatch.setattr(sqlite, "ROWS_PER_BATCH", 1)
    path = traces.database(then="UPDATE rocpd_kernel_dispatch$ SET id = id << 60")
    assert traces.totals(path) == traces.expected


def test_ranks_that_each_see_one_gpu_keep_their_gpus_apart(traces):
    traces.database()
    traces.database(
        "91_results.db", 91, then="UPDATE rocpd_info_agent$ SET absolute_index = 5 WHERE id = 7"
    )
    traces.totals()
    assert traces.rows("spans", "pid, device", kind="kernel") == [(90, "GPU 0"), (91, "GPU 1")]


def test_an_unknown_schema_version_is_named(traces):
    newer = "UPDATE rocpd_metadata$ SET value = '7' WHERE tag = 'schema_version';"
    assert traces.totals(traces.database(then=newer)) == traces.expected
    assert "schema version 7" in traces.rows("findings", "message")[0][0]

    changed = newer + "ALTER TABLE rocpd_kernel_dispatch$ RENAME start TO began"
    with pytest.raises(InputError, match=r"table rocpd_kernel_dispatch: .*schema version 7"):
        traces.totals(traces.database("other.db", then=changed))


@pytest.mark.parametrize("form", ["gzip", "wal", "open wal"])
def test_reading_leaves_the_folder_as_it_was(traces, form):
    path = traces.database("a ?#%20.db", then="" if form == "gzip" else "PRAGMA journal_mode = WAL")
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    with closing(sqlite3.connect(path)) as writer:
        if form == "open wal":
            table = "rocpd_kernel_dispatch_00000090_0002_7003_8004_000000000005"
            writer.executescript(f"DELETE FROM {table} WHERE id = 2")
            del traces.expected[traces.FILL]
        before = {file: file.read_bytes() for file in traces.folder.iterdir()}
        assert traces.totals(path) == traces.expected
        assert {file: file.read_bytes() for file in traces.folder.iterdir()} == before


def test_a_locked_database_is_refused_and_the_results_stay(traces, cli):
    path = traces.database()
    traces.totals(path)
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        # The command runs in another process; in this one, closing any handle drops the lock.
        message = cli("import", "trace", path, status=2).stderr
    assert "90_results.db: table sqlite_master: another program has locked it" in message
    assert len(cli.sql("FROM runs")) == len(list((cli.results / "runs").iterdir())) == 1


@pytest.mark.parametrize("size", [0, 10, 100, 4096, 30_000, -1])
def test_a_cut_database_is_refused_even_among_whole_ones(traces, size):
    traces.database()
    path = traces.database("91_results.db", 91)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=r"91_results.db(:1|: offset \d+): .*(cut off|empty)"):
        traces.totals()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE rocpd_region$ SET start = 'soon'", "table rocpd_region: .*start_ns"),
        ("UPDATE rocpd_kernel_dispatch$ SET start = 9.1e15", "table rocpd_kernel_dispatch: "),
        ("DROP TABLE rocpd_info_agent$", "table rocpd_info_agent: "),
        ("DROP TABLE rocpd_kernel_dispatch$", "not from rocprofv3"),
    ],
)
def test_damage_is_named_with_its_table(traces, damage, message):
    with pytest.raises(InputError, match=message):
        traces.totals(traces.database(then=damage))


def test_a_schema_with_damaged_bytes_is_refused(traces):
    path = traces.database()
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE \xbeABLE", 1))
    with pytest.raises(InputError, match="table sqlite_master: its schema is damaged"):
        traces.totals(path)
