"""Import plus summary of a large rocprofv3 trace, against pandas.

Method. A seeded trace of 120 kernels on two GPUs is written as rocprofv3's kernel_trace.csv and as
a rocpd database. The names are C++ template instances of 40 to 1,500 characters, about 330 on
average, as in PyTorch traces. Each side runs in fresh processes, start-up included, with the file
in the page cache:

- profmatrix: `profmatrix import`, then `profmatrix summary`; their times are added.
- pandas: `read_csv`, or `read_sql` of the dispatches joined to their kernel, agent and event, then
  `groupby`. It loads the columns that profmatrix stores.
  Recent releases of pandas parse CSV in several threads; the output names the release.
- pandas, 4 columns: the same with only name, device, start and end, which is all a summary needs.

Calls and total time per kernel must agree on all sides. A tenth of the size shows the scaling.
The default size needs 3 GB of scratch space and, for pandas, about 11 GB of memory; it takes
about four minutes, most of them in pandas.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

SCHEMA = Path(__file__).parents[2] / "tests/profilers/amd/rocpd_schema.sql"
KERNELS = 120
HEADER = """Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name
Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count
SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z"""
# Row i of the trace; `noise` is a cheap hash of i.
DISPATCHES = """
WITH RECURSIVE counted(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counted WHERE i < :count),
noisy AS (SELECT i, (i * i % 1000003) * 2654435761 % 4294967291 AS noise FROM counted)
INSERT INTO rocpd_kernel_dispatch (pid, tid, agent_id, kernel_id, dispatch_id, queue_id, start,
    "end", group_segment_size, workgroup_size_x, grid_size_x, grid_size_y, region_name_id, event_id)
SELECT 647714, 647714 + i % 2, 1 + i % 2, noise % :kernels, i, 1 + i % 4,
    1550151853029637 + i * 20000 + noise % 997,
    1550151853031637 + i * 20000 + noise % :kernels * 150 + noise % 4001,
    noise % :kernels % 5 * 4096, 64 << noise % :kernels % 3, 1024 * (1 + noise % 500),
    1 + noise % :kernels % 7, 1, i
FROM noisy"""
PEER = """
import json, sqlite3, sys
import pandas as pd
path, narrow = sys.argv[1], sys.argv[2] == "narrow"
if path.endswith(".csv"):
    needed = ["Kernel_Name", "Agent_Id", "Start_Timestamp", "End_Timestamp"]
    frame = pd.read_csv(path, usecols=needed if narrow else None)
else:
    needed = ["display_name", "agent_id", "start", "end"]
    columns = "display_name, agent_id, start, end" + ("" if narrow else ''', pid, tid, kernel_id,
        dispatch_id, queue_id, stream_id, private_segment_size, group_segment_size,
        workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y,
        grid_size_z, region_name_id, sgpr_count, arch_vgpr_count, accum_vgpr_count, stack_id''')
    events = "" if narrow else "JOIN rocpd_event e ON e.id = k.event_id"
    frame = pd.read_sql(f'''SELECT {columns} FROM rocpd_kernel_dispatch k
        JOIN rocpd_info_kernel_symbol s ON s.id = k.kernel_id {events}''', sqlite3.connect(path))
name, device, start, end = needed
frame["ns"] = frame[end] - frame[start]
summary = frame.groupby([name, device])["ns"].agg(["count", "sum", "mean", "min", "max", "std"])
print(json.dumps([{"name": key[0], "calls": int(row["count"]), "total_ns": int(row["sum"])}
                  for key, row in summary.iterrows()]))
"""


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    peak_mib: float = 0
    output: str = ""

    def run(self, *argv):
        started = time.perf_counter()
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
            self.output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{argv[0]} failed with wait status {status}")
        self.seconds += time.perf_counter() - started
        self.cpu_seconds += usage.ru_utime + usage.ru_stime
        self.peak_mib = max(self.peak_mib, usage.ru_maxrss / 1024)
        return self

    def totals(self):
        rows = json.loads(self.output)
        return sorted((row["name"], row["calls"], row["total_ns"]) for row in rows)


def kernel_names():
    generator = random.Random(1)
    parts = ["c10::BFloat16", "float", "std::array<char*, 2ul>", "at::native::MulFunctor<float> "]
    for index in range(KERNELS):
        length = min(1500, generator.lognormvariate(5.3, 0.9))
        arguments = "4"
        while len(arguments) < length / 2:
            arguments += f", {generator.choice(parts)}"
        yield f"void at::native::elementwise_kernel_{index}<{arguments}>(int, {arguments[3:]})"


def write_traces(folder, count):
    """The database, and the CSV file of the same dispatches."""
    database, csv = folder / f"{count}_results.db", folder / f"{count}_kernel_trace.csv"
    with closing(sqlite3.connect(database)) as connection:
        schema = SCHEMA.read_text().format(suffix="", guid="00003fd6-c565-7565-938c-1314a3ac3a92")
        connection.executescript(
            f"""PRAGMA journal_mode = OFF; {schema}
            INSERT INTO rocpd_string (id, string) VALUES (1, ''), (2, 'KERNEL_DISPATCH');
            INSERT INTO rocpd_info_process (id, pid) VALUES (647714, 647714);
            INSERT INTO rocpd_info_thread (id, tid) VALUES (647714, 647714), (647715, 647715);
            INSERT INTO rocpd_info_agent (id, type, absolute_index, logical_index, type_index)
            VALUES (1, 'GPU', 1, 1, 0), (2, 'GPU', 2, 2, 1)"""
        )
        connection.executemany(
            "INSERT INTO rocpd_info_kernel_symbol (id, display_name) VALUES (?, ?)",
            enumerate(kernel_names()),
        )
        connection.execute(DISPATCHES, {"count": count, "kernels": KERNELS})
        connection.execute(
            "INSERT INTO rocpd_event (id, category_id, stack_id)"
            " SELECT id, 2, id * 3 FROM rocpd_kernel_dispatch"
        )
        connection.commit()
        lines = connection.execute(
            """SELECT printf('"KERNEL_DISPATCH","Agent %d",%d,0,%d,%d,%d,"%s",%d,%d,%d,%d,0,8,0,16,'
                || '%d,1,1,%d,%d,1', agent_id, queue_id, tid, dispatch_id, kernel_id, display_name,
                k.id * 3, start, "end", group_segment_size, workgroup_size_x, grid_size_x,
                grid_size_y)
            FROM rocpd_kernel_dispatch k JOIN rocpd_info_kernel_symbol s ON s.id = kernel_id"""
        )
        with csv.open("w") as file:
            print(",".join(f'"{name}"' for name in HEADER.split()), file=file)
            file.writelines(f"{line}\n" for (line,) in lines)
    os.sync()
    return {"CSV": csv, "rocpd": database}


def import_and_summarise(path):
    command = Path(sys.executable).with_name("profmatrix")
    with tempfile.TemporaryDirectory() as scratch:
        results = ["--results", f"{scratch}/results"]
        cost = Cost().run(command, "import", "trace", path, *results)
        return cost.run(command, "summary", "trace", "--format", "json", *results)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dispatches", type=int, default=5_000_000)
    count = parser.parse_args().dispatches
    print(f"pandas {version('pandas')}, {len(os.sched_getaffinity(0))} cores\n")
    print("| format | dispatches | file MB | tool | seconds | CPU s | peak MiB | time ÷ ours |")
    print("|---|---:|---:|---|---:|---:|---:|---:|")
    for size in (count // 10, count):
        with tempfile.TemporaryDirectory() as scratch:
            for title, path in write_traces(Path(scratch), size).items():
                if size < count:
                    import_and_summarise(path)  # compiles the C parser, on a first use
                ours = import_and_summarise(path)
                sides = {"profmatrix": ours}
                if size == count:
                    sides["pandas"] = Cost().run(sys.executable, "-c", PEER, path, "wide")
                    narrow = Cost().run(sys.executable, "-c", PEER, path, "narrow")
                    sides["pandas, 4 columns"] = narrow
                for tool, cost in sides.items():
                    if cost.totals() != ours.totals():
                        sys.exit(f"{tool} and profmatrix disagree on {title}")
                    print(
                        f"| {title} | {size:,} | {path.stat().st_size / 1e6:,.0f} | {tool} "
                        f"| {cost.seconds:.2f} | {cost.cpu_seconds:.2f} | {cost.peak_mib:,.0f} "
                        f"| {cost.seconds / ours.seconds:.1f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
