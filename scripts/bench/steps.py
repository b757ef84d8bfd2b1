"""Import plus the step and operator summaries of a large PyTorch trace, against two peers.

Method. A seeded trace of training steps is written as Kineto writes it: modules and Python frames,
operators with shapes, launch calls, kernels with long names, collectives and flow events. Each side
runs in fresh processes, start-up included, with the file in the page cache:

- profmatrix: `import`, `summary --kind step` and `summary --kind operator`; their times are added.
- `json.load` of the file, and nothing else.
- With `--hta PYTHON`, HolisticTraceAnalysis in that interpreter: it loads the trace and gives its
  temporal breakdown. Its compute time must be within 2% of the steps' sum.

`--scale N` also times profmatrix alone on N times the size. The peers need several GB of memory.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from traces import Cost

HOST = """  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": 4100, "tid": 4100,
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      {}
    }}
  }},
"""
KERNEL = """  {{
    "ph": "X", "cat": "kernel", "name": "{}", "pid": 0, "tid": {stream},
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {id}, "queued": 0, "device": 0, "context": 1, "stream": {stream},
      "correlation": {id}, "registers per thread": 96, "shared memory": 16384,
      "blocks per SM": 7.259259, "warps per SM": 29.037037, "grid": [{grid}, 1, 1],
      "block": [128, 1, 1], "est. achieved occupancy %": 45
    }}
  }},
"""
FLOW = """  {{
    "ph": "{}", "id": {}, "pid": {}, "tid": {}, "ts": {:.3f},
    "cat": "ac2g", "name": "ac2g"
  }},
"""
OPERATORS = ("addmm", "mm", "gelu", "add", "native_layer_norm", "mul", "copy_", "_softmax")
CALLS_PER_STEP = 2000
LOAD = "import json, sys; json.load(open(sys.argv[1]))"
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
trace = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
print(trace.get_temporal_breakdown(visualize=False)["compute_time(us)"].sum())
"""


def call_events(place, number, now, length):
    """One operator's call; `place` is its place in the step, and `number` in the trace."""
    name, size = OPERATORS[place % len(OPERATORS)], 256 * (1 + place % 37)
    ids = f'"External id": {number}, "Record function id": 0, "Ev Idx": {number}'
    frame = f'"Python parent id": {number - 1}, "Python id": {number}, "Ev Idx": {number}'
    shapes = (
        f'{ids}, "Sequence number": {number}, "Concrete Inputs": ["", "", "1"], '
        f'"Input type": ["float", "float", "Scalar"], "Input Strides": [[{size}, 1], [768, 1], []],'
        f' "Input Dims": [[788, {size}], [{size}, 768], []]'
    )
    kernel, stream = f"void at::native::{name}_kernel<{size}, {'c10::BFloat16, ' * 14}4>(int)", 7
    if place % 200 == 199:
        kernel, stream = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", 20
    launch = f'"External id": {number}, "cbid": 211, "correlation": {number}'
    return (
        HOST.format("python_function", f"nn.Module: Layer_{place // 4}", now, 40, frame),
        HOST.format("python_function", f"model.py({place % 90}): forward", now + 1, 38, frame),
        HOST.format("cpu_op", f"aten::{name}", now + 2, 30, shapes),
        HOST.format("cpu_op", "aten::empty", now + 3, 4, shapes),
        HOST.format("cuda_runtime", "cudaLaunchKernel", now + 10, 6, launch),
        FLOW.format("s", number, 4100, 4100, now + 10),
        KERNEL.format(kernel, now + 18, length, stream=stream, id=number, grid=size),
        FLOW.format("f", number, 0, stream, now + 18),
    )


def write_trace(path, megabytes):
    lengths, now, step = random.Random(1), 4458676416788, 0
    with path.open("w") as file:
        file.write('{\n"schemaVersion": 1,\n"distributedInfo": {"rank": 0},\n"traceEvents": [\n')
        while file.tell() < megabytes * 1e6:
            step += 1
            length, ids = 50 * CALLS_PER_STEP + 100, f'"External id": {step}'
            file.write(HOST.format("user_annotation", f"ProfilerStep#{step}", now, length, ids))
            for place in range(CALLS_PER_STEP):
                number = step * CALLS_PER_STEP + place
                start = now + 10 + 50 * place
                file.writelines(call_events(place, number, start, lengths.randint(5, 45)))
            now += length + 5
        file.write('{"ph": "i", "name": "end", "pid": 0, "tid": 0, "ts": 0}\n]}\n')


def ours(path, results):
    cost, program = Cost(), Path(sys.executable).with_name("profmatrix")
    cost.run(program, "import", "t", path, "--results", results)
    for kind in ("operator", "step"):
        cost.run(program, "summary", "t", "--kind", kind, "--format", "json", "--results", results)
    return cost


def show(name, cost, against=None):
    ratio = f"  {cost.seconds / against.seconds:.2f}× as long" if against else ""
    figures = f"{cost.seconds:6.1f} s {cost.cpu_seconds:6.1f} CPU s {cost.peak_mib:6,.0f} MiB"
    print(f"{name:24}{figures}{ratio}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--hta", metavar="PYTHON")
    parser.add_argument("--scale", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "trace")).mkdir()
        write_trace(path := folder / "rank-0.json", options.megabytes)
        show(f"profmatrix, {options.megabytes} MB", own := ours(path, Path(scratch, "results")))
        (peer := Cost()).run(sys.executable, "-c", LOAD, path)
        show("json.load", peer, own)
        if options.hta:
            (peer := Cost()).run(options.hta, "-c", HTA, folder)
            show("HTA", peer, own)
            compute = sum(row["compute_ns"] for row in json.loads(own.output))
            if abs(float(peer.output.split()[-1]) * 1000 / compute - 1) > 0.02:
                sys.exit(f"HTA's compute time is {peer.output.split()[-1]} µs, not {compute} ns")
        if options.scale:
            write_trace(path, size := options.scale * options.megabytes)
            show(f"profmatrix, {size} MB", ours(path, Path(scratch, "larger")), own)


if __name__ == "__main__":
    main()
