"""Stands in for rocprof-compute: checks its arguments, runs the program, leaves a workload."""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

if sys.argv[1:] == ["--version"]:
    print("rocprofiler-compute version: 3.4.0 (release)")
    sys.exit()

with Path(os.environ["STAND_IN_LOG"]).open("a") as log:
    print(json.dumps({"python": sys.executable, "argv": sys.argv[1:]}), file=log)

parser = argparse.ArgumentParser(allow_abbrev=False)
verbs = parser.add_subparsers(dest="verb", required=True)
profile, analyze = verbs.add_parser("profile"), verbs.add_parser("analyze")
profile.add_argument("--no-roof", action="store_true", required=True)
profile.add_argument("--name", required=True)
profile.add_argument("program", nargs="+")
analyze.add_argument("--block", required=True)
for option in ("--kernel", "--dispatch", "--normal-unit"):
    analyze.add_argument(option)
for verb in (profile, analyze):
    verb.add_argument("--path", type=Path, required=True)
arguments = parser.parse_args()

if arguments.verb == "analyze":
    assert (arguments.path / "pmc_perf.csv").is_file()
    with (arguments.path / "sysinfo.csv").open() as file:
        assert next(csv.DictReader(file))["num_hbm_channels"] == "64"
    (arguments.path / "pmc_kernel_top.csv").write_text("Kernel_Name\n")
    print(f"the tool's block {arguments.block}")
else:
    arguments.path.mkdir(parents=True, exist_ok=True)
    (arguments.path / "log.txt").write_text("profiling\n")
    if subprocess.run(arguments.program).returncode != 0:
        sys.exit("Profiling execution failed.")
    for path in Path(os.environ["STAND_IN_WORKLOAD"]).iterdir():
        shutil.copyfile(path, arguments.path / path.name)
