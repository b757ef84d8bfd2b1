"""Stands in for rocprofv3: takes only what the tool takes, runs the program, leaves a trace.

The program's last argument names the trace file that is left, as PID_results.db.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

if sys.argv[1:] == ["--version"]:
    print("             version: 1.0.0\n        rocm_version: 7.0.2")
    sys.exit()

split = sys.argv.index("--")
parser = argparse.ArgumentParser(prog="rocprofv3", allow_abbrev=False)
for domain in ("kernel", "memory-copy", "marker", "hip-runtime", "hsa"):
    parser.add_argument(f"--{domain}-trace", nargs="?", const=True)
parser.add_argument("--selected-regions", nargs="?", const=True)
parser.add_argument("--pmc", nargs="*")
parser.add_argument("--output-directory", type=Path, required=True)
parser.add_argument("--output-file", choices=["%pid%"], required=True)
options = parser.parse_args(sys.argv[1:split])
program = sys.argv[split + 1 :]

with Path("calls.jsonl").open("a") as log:
    print(json.dumps(vars(options), default=str), file=log)
status = subprocess.run(program).returncode
if options.kernel_trace and Path(program[-1]).is_file():
    shutil.copy(program[-1], options.output_directory / f"{os.getpid()}_results.db")
sys.exit(status)
