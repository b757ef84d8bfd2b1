"""Peak memory of every verb on traces in which each kernel has a name of its own.

Method. For each reader of GPU traces, a trace of 100,000 dispatches is written, each with another
name of about 200 characters and, where the format has calls, with its launch call. The trace is
imported twice, as two builds. Each verb runs in a fresh process; the figure is its largest
resident size. The later verbs read only the tables that all readers fill alike, so they run for one
trace, and for the one with counters. It takes about five minutes.
"""

import argparse
import json
import multiprocessing
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import traces

from profmatrix.profilers.opencl import layout

TESTS = Path(__file__).parents[2] / "tests"
ARGUMENTS = "; ".join(["at::native::MulFunctor<float>"] * 6)
VERBS = {
    "import": "import a {trace}",
    "top": "top a",
    "timeline": "timeline a -o {scratch}/a.svg",
}
LATER_VERBS = {
    "import again": "import b {trace}",
    "summary": "summary a",
    "compare": "compare a b",
    "as JSON": "compare a b --format json",
    "report": "report",
}


def dispatches(count):
    """Number, name, the start of its call, and its own start and end."""
    for i in range(1, count + 1):
        called = 10**12 + i * 50_000
        yield i, f"kernel_{i}<{ARGUMENTS}>", called, called + 9000, called + 14_000 + i % 7 * 1000


def chrome(folder, count):
    events = []
    for i, name, called, start, end in dispatches(count):
        call = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 11, "tid": 11, "dur": 4}
        kernel = {"cat": "kernel", "name": name, "pid": 0, "tid": 7, "dur": (end - start) // 1000}
        args = {"correlation": i}
        events.append({**call, "ph": "X", "ts": called // 1000, "args": args})
        events.append({**kernel, "ph": "X", "ts": start // 1000, "args": {**args, "device": 0}})
    (folder / "trace.json").write_text(json.dumps({"traceEvents": events}))


def _csv(path, header, rows):
    with path.open("w") as file:
        file.writelines(",".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def rocprofv3(folder, count):
    sizes = [0, 0, 8, 0, 16, 64, 1, 1, 4096, 1, 1]
    kernels = (
        ["KERNEL_DISPATCH", "Agent 1", 1, 0, 9, i, i, f'"{name}"', i, start, end, *sizes]
        for i, name, _, start, end in dispatches(count)
    )
    _csv(folder / "9_kernel_trace.csv", traces.HEADER, kernels)
    calls = (
        ["HIP_RUNTIME_API", "hipLaunchKernel", 9, 9, i, called, called + 4000]
        for i, _, called, _, _ in dispatches(count)
    )
    header = "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"
    _csv(folder / "9_hip_api_trace.csv", header, calls)


def rocprof(folder, count):
    header = "Index KernelName gpu-id queue-id pid tid grd wgr DispatchNs BeginNs EndNs CompleteNs"
    rows = (
        [i, f'"{name}"', 0, 0, 9, 9, 4096, 64, called, start, end, end]
        for i, name, called, start, end in dispatches(count)
    )
    _csv(folder / "results.csv", header, rows)


def rocprof_compute(folder, count):
    workload = TESTS / "analysis/counters/workload"
    shutil.copy(workload / "sysinfo.csv", folder)
    header, _, row, *_ = (workload / "pmc_perf.csv").read_text().splitlines()
    middle = row.split(",")[2:-2]
    rows = ([i, f'"{name}"', *middle, start, end] for i, name, _, start, end in dispatches(count))
    _csv(folder / "pmc_perf.csv", header.replace(",", " "), rows)


def _database(path, script, count):
    """`script` finds the dispatches in the table d."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TEMP TABLE d (i, name, called, start, ended)")
        connection.executemany("INSERT INTO d VALUES (?, ?, ?, ?, ?)", dispatches(count))
        connection.executescript(script)


def rocpd(folder, count):
    schema = traces.SCHEMA.read_text().format(suffix="", guid="00003fd6-c565-7565-938c-1314a3ac")
    rows = """
    INSERT INTO rocpd_string (id, string) VALUES (1, ''), (2, 'HIP_RUNTIME_API'), (3, 'hipLaunch');
    INSERT INTO rocpd_info_process (id, pid) VALUES (9, 9);
    INSERT INTO rocpd_info_thread (id, tid) VALUES (9, 9);
    INSERT INTO rocpd_info_agent (id, type, absolute_index, logical_index, type_index)
    VALUES (1, 'GPU', 1, 1, 0);
    INSERT INTO rocpd_info_kernel_symbol (id, display_name) SELECT i, name FROM d;
    INSERT INTO rocpd_event (id, category_id, stack_id) SELECT i, 2, i FROM d;
    INSERT INTO rocpd_region (pid, tid, start, "end", name_id, event_id)
    SELECT 9, 9, called, called + 4000, 3, i FROM d;
    INSERT INTO rocpd_kernel_dispatch (pid, tid, agent_id, kernel_id, start, "end", event_id)
    SELECT 9, 9, 1, i, start, ended, i FROM d"""
    _database(folder / "9_results.db", schema + rows, count)


def nsys(folder, count):
    rows = """
    INSERT INTO StringIds SELECT 100 + i, name FROM d;
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME
    SELECT called, called + 4000, 281475060596741, 100 + i, 4, 0 FROM d;
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT start, ended, 0, 1, NULL, 7, 100 + i,
        281475060596736, 100 + i, 100 + i, 100 + i, 16, 10, 2, 1, 128, 4, 1, 48, 16 FROM d"""
    schema = (TESTS / "profilers/gpu/nsys_export.sql").read_text()
    _database(folder / "report.sqlite", schema + rows, count)


def atp(folder, count):
    with (folder / "trace.atp").open("w") as file:
        file.write(f"TraceFileVersion=3.2\n=====CodeXL ocl Timestamp Output=====\n9\n{count}\n")
        file.writelines(
            f"66 clEnqueueNDRangeKernel {called} {called + 4000} 4592 CL_COMMAND_NDRANGE_KERNEL "
            f"{called} {called} {start} {end} 0 0x20 3 0x10 Ellesmere 0x30 "
            f"{name.replace(' ', '&nbsp;')} {{512}} {{64}}\n"
            for _, name, called, start, end in dispatches(count)
        )


def opencl(folder, count):
    numbers, names, called, start, end = zip(*dispatches(count), strict=True)
    queue = "\x1f".join(["1", "4", "0", "8", "platform", "driver", "device"])
    data = bytearray(layout.HEADER.pack(layout.MARK, 9, 0, 0).ljust(layout.RECORD_BYTES, b"\0"))
    for text_id, text in enumerate([*names, "clEnqueueNDRangeKernel", queue], 1):
        for piece in (text[at : at + 120].encode() for at in range(0, len(text), 120)):
            data += bytes([layout.TEXT]) + layout.TEXT_PIECE.pack(len(piece), text_id, piece)[1:]
    commands = np.zeros(count, layout.COMMAND_FIELDS)
    fields = {"state": layout.FINISHED, "call": count + 1, "queue": count + 2, "kernel": numbers}
    fields |= {"tid": 9, "call_index": numbers, "call_start": called, "call_end": start}
    for field, values in {**fields, "queued": called, "start": start, "end": end}.items():
        commands[field] = values
    data += commands.tobytes()
    (folder / "9.cltrace").write_bytes(data + bytes(-len(data) % layout.CHUNK_BYTES))


WRITERS = [chrome, rocprofv3, rocprof, rocprof_compute, rocpd, nsys, atp, opencl]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--names", type=int, default=100_000)
    parser.add_argument("--only", action="append", choices=[each.__name__ for each in WRITERS])
    given = parser.parse_args()
    command = Path(sys.executable).with_name("profmatrix")
    every = VERBS | LATER_VERBS
    print(f"| MiB (CPU s) | {' | '.join(every)} |\n|---|{'---:|' * len(every)}")
    for write in (each for each in WRITERS if not given.only or each.__name__ in given.only):
        with tempfile.TemporaryDirectory() as scratch:
            (trace := Path(scratch, "trace")).mkdir()
            # A child starts with its parent's peak, so the trace is made in another process.
            (writer := multiprocessing.Process(target=write, args=(trace, given.names))).start()
            writer.join()
            print(f"| {write.__name__} |", end="")
            for line in (every if write in (chrome, rocprof_compute) else VERBS).values():
                words = [word.format(trace=trace, scratch=scratch) for word in line.split()]
                cost = traces.Cost().run(command, *words, "--results", f"{scratch}/results")
                if "summary" in words and cost.output.count("\n") < given.names:
                    sys.exit("the summary lacks names")
                print(f" {cost.peak_mib:,.0f} ({cost.cpu_seconds:.1f}) |", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
