"""Small traces, made here."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

SCHEMA = Path(__file__).with_name("rocpd_schema.sql")
# Past 2**53, where a float loses the last digit.
T0 = 9_007_199_254_740_993
KERNEL_HEADER = """Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name
    Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count
    Accum_VGPR_Count SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X
    Grid_Size_Y Grid_Size_Z"""
COUNTER_HEADER = """Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size
    Kernel_Id Kernel_Name Workgroup_Size Counter_Name Counter_Value Start_Timestamp End_Timestamp"""
SCALE, FILL = "scale(float*, int)", "fill<a, b>(int)"
# name, start, end
DISPATCHES = [(SCALE, 5000, 6001), (FILL, 7000, 7500), (SCALE, 8000, 11001)]
EVENTS = """
INSERT INTO rocpd_string$ (id, string) VALUES (1, ''), (2, 'HIP_RUNTIME_API_EXT'),
    (3, 'hipLaunchKernel'), (4, 'MARKER_CORE_RANGE_API'), (5, 'roctxThreadRangeA'), (6, 'step'),
    (7, 'MEMORY_COPY_DEVICE_TO_HOST'), (8, 'RCCL_API'), (9, 'ncclAllReduce');
INSERT INTO rocpd_info_node$ (hostname) VALUES ('node1');
INSERT INTO rocpd_info_process$ (id, pid, command, environment)
VALUES (1, {pid}, './demo -n 3', '{{"TOKEN": "hunter2"}}');
INSERT INTO rocpd_info_thread$ (id, tid) VALUES (1, {pid});
INSERT INTO rocpd_info_agent$ (id, type, absolute_index, logical_index, type_index, name, extdata)
VALUES (0, 'CPU', 0, 0, 0, 'a CPU', '{{}}'), (7, 'GPU', 3, 1, 0, 'gfx942',
    '{{"cu_count": 304, "gpu_id": 9, "grid_max_dim": {{"y": 65535}},
       "capability": {{"WatchPointsSupported": 1, "DoorbellType": 2}}}}');
INSERT INTO rocpd_info_kernel_symbol$ (id, kernel_name, display_name)
VALUES (1, '_Z5scalePfi.kd', ''), (2, 'x', 'fill<a, b>(int)');
INSERT INTO rocpd_info_pmc$ (id, name) VALUES (1, 'SQ_WAVES');
INSERT INTO rocpd_track$ (id, pid, tid, name_id) VALUES (1, 1, 1, 4);
INSERT INTO rocpd_event$ (id, category_id, stack_id, extdata)
VALUES (1, 1, 1, '{{}}'), (2, 1, 2, '{{}}'), (3, 1, 3, '{{}}'), (4, 2, 1, '{{}}'),
    (5, 4, 4, '{{"message": "step, \\"warm\\""}}'), (6, 4, 5, '{{"message": "done"}}'),
    (7, 1, 6, '{{}}'), (8, 8, 7, '{{"message": "no marker"}}');
INSERT INTO rocpd_kernel_dispatch$ (pid, tid, agent_id, kernel_id, dispatch_id, start, "end",
    region_name_id, event_id)
VALUES (1, 1, 7, 1, 1, {t0} + 5000, {t0} + 6001, 6, 1),
    (1, 1, 7, 2, 2, {t0} + 7000, {t0} + 7500, 1, 2),
    (1, 1, 7, 1, 3, {t0} + 8000, {t0} + 11001, NULL, 3);
INSERT INTO rocpd_pmc_event$ (event_id, pmc_id, value) VALUES (1, 1, 24), (2, 1, 8), (1, 1, 40);
INSERT INTO rocpd_region$ (pid, tid, start, "end", name_id, event_id)
VALUES (1, 1, {t0} + 4000, {t0} + 4200, 3, 4), (1, 1, {t0}, {t0} + 20000, 5, 5),
    (1, 1, {t0} + 15000, {t0} + 15300, 9, 8);
INSERT INTO rocpd_sample$ (track_id, timestamp, event_id) VALUES (1, {t0} + 21000, 6);
INSERT INTO rocpd_memory_copy$ (pid, tid, start, "end", name_id, dst_agent_id, src_agent_id, size,
    event_id) VALUES (1, 1, {t0} + 12000, {t0} + 14000, 7, 0, 7, 16000, 7);
INSERT INTO rocpd_memory_allocate$ (pid, tid, agent_id, type, level, start, "end", address, size,
    extdata)
VALUES (1, 1, 7, 'ALLOC', 'REAL', {t0} + 100, {t0} + 500, -4096, 16384, '{{}}'),
    (1, 1, NULL, 'FREE', 'REAL', {t0} + 16000, {t0} + 16300, -4096, 0, '{{}}'),
    (1, 1, 7, 'ALLOC', 'SCRATCH', {t0} + 4300, {t0} + 4900, 0, 8192, '{{"flags": "2"}}');
"""


class Traces:
    """Writes files that all hold the same three dispatches, unless told otherwise."""

    T0, SCALE, FILL = T0, SCALE, FILL

    def __init__(self, cli):
        self.cli = cli
        self.folder = cli.folder / "in"
        self.folder.mkdir()
        self.expected = {SCALE: (2, 4002), FILL: (1, 500)}

    def path(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def csv(self, name, header, rows):
        def cell(value):
            return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value)

        lines = (",".join(map(cell, row)) + "\n" for row in [header.split(), *rows])
        self.path(name).write_text("".join(lines))
        return self.path(name)

    def kernels(self, name="90_kernel_trace.csv", dispatches=DISPATCHES, tid=90, agent="Agent 1"):
        sizes = [0, 0, 8, 0, 16, 64, 1, 1, 4096, 1, 1]
        rows = [
            ["KERNEL_DISPATCH", agent, 1, 0, tid, n, 1, kernel, n, T0 + start, T0 + end, *sizes]
            for n, (kernel, start, end) in enumerate(dispatches, 1)
        ]
        return self.csv(name, KERNEL_HEADER, rows)

    def counters(self, name="90_counter_collection.csv", names=("SQ_WAVES",), tid=90, later=0):
        rows = [
            [n, n, "Agent 1", 1, tid, tid, 4096, 1, kernel, 64, counter, 10.5 * n]
            + [T0 + later + time for time in times]
            for n, (kernel, *times) in enumerate(DISPATCHES, 1)
            for counter in names
        ]
        return self.csv(name, COUNTER_HEADER, rows)

    def database(self, name="90_results.db", pid=90, then=""):
        """`then` is SQL to run afterwards, with $ for the tables' suffix."""
        guid = f"{pid:08}-0002-7003-8004-000000000005"
        suffix = "_" + guid.replace("-", "_")
        script = SCHEMA.read_text().format(suffix=suffix, guid=guid)
        with closing(sqlite3.connect(self.path(name))) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            events = EVENTS.format(pid=pid, t0=T0) + then
            connection.executescript(script + events.replace("$", suffix))
        return self.path(name)

    def totals(self, *paths, kind="kernel", build="trace"):
        """Imports the paths, or the whole folder: calls and total time by name."""
        self.cli.load(build, *(paths or [self.folder]))
        rows = self.rows("span_summaries", "name, sum(calls), sum(total_ns)", build, kind)
        return {name: (calls, total) for name, calls, total in rows}

    def rows(self, table, columns, build="trace", kind=None):
        where = f"build = '{build}'" + (f" AND kind = '{kind}'" if kind else "")
        query = f"SELECT {columns} FROM {table} JOIN cells USING (run_id) WHERE {where}"
        return [tuple(row.values()) for row in self.cli.sql(f"{query} GROUP BY ALL ORDER BY ALL")]


@pytest.fixture
def traces(cli):
    return Traces(cli)
