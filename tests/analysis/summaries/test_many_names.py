"""Memory follows the number of kernel names, not its square."""

import json
import subprocess
import sys

NAMES = 20_000
PEAK = """
import re, sys, profmatrix
profmatrix.open(sys.argv[1]).close()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_every_name_gets_its_launch_call_in_little_memory(cli):
    events = []
    for i in range(NAMES):
        shared = {"ph": "X", "dur": 1, "args": {"correlation": i + 1, "device": 0, "stream": 7}}
        events.append({**shared, "cat": "cuda_runtime", "name": "go", "tid": 5, "pid": 5, "ts": i})
        events.append({**shared, "cat": "kernel", "name": f"k{i}", "tid": 7, "pid": 0, "ts": i + 9})
    (cli.folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
    cli.load("x", cli.folder / "trace.json")

    limited = ["prlimit", f"--data={4 << 30}", sys.executable, "-c", PEAK, cli.results]
    peak_kib = int(subprocess.run(limited, check=True, capture_output=True).stdout)

    assert peak_kib < 1 << 20
    rows = cli.sql("SELECT name, max_call_index FROM span_summaries WHERE kind = 'kernel'")
    assert {row["name"]: row["max_call_index"] for row in rows} == {
        f"k{i}": i for i in range(NAMES)
    }
