"""Stands in for rocprof-compute: checks its arguments, runs the program, leaves a workload.

It takes and refuses what the release STAND_IN_VERSION does, by that release's source.
"""

import argparse
import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

VERSION = os.environ.get("STAND_IN_VERSION", "3.4.0")
RELEASE = tuple(map(int, VERSION.split(".")[:2]))

if sys.argv[1:] == ["--version"]:
    print(f"rocprofiler-compute version: {VERSION} (release)")
    sys.exit()

with Path(os.environ["STAND_IN_LOG"]).open("a") as log:
    print(json.dumps({"python": sys.executable, "argv": sys.argv[1:]}), file=log)

parser = argparse.ArgumentParser(allow_abbrev=False)
verbs = parser.add_subparsers(dest="verb", required=True)
profile, analyze = verbs.add_parser("profile"), verbs.add_parser("analyze")
profile.add_argument("--no-roof", action="store_true")
profile.add_argument("--name", required=RELEASE < (3, 5))
if RELEASE >= (3, 5):
    profile.add_argument("--output-directory", dest="path", type=Path)
if RELEASE < (3, 7):
    profile.add_argument("--path", type=Path)
profile.add_argument("program", nargs="+")
analyze.add_argument("--block", required=True)
for option in ("--kernel", "--dispatch", "--normal-unit"):
    analyze.add_argument(option)
analyze.add_argument("--path", type=Path, required=True)
arguments = parser.parse_args()

if arguments.verb == "analyze":
    assert (arguments.path / "pmc_perf.csv").is_file()
    with (arguments.path / "sysinfo.csv").open() as file:
        assert next(csv.DictReader(file))["num_hbm_channels"] == "64"
    (arguments.path / "pmc_kernel_top.csv").write_text("Kernel_Name\n")
    print(f"the tool's block {arguments.block}")
else:
    program = arguments.program
    if ".." in str(arguments.path):
        sys.exit("a path must not lead through a parent folder")
    if RELEASE == (3, 0) and (len(arguments.name) > 35 or {*"-."} & {*arguments.name}):
        sys.exit("'-' and '.' are not permitted in -n/--name, nor over 35 characters")
    if not (Path(program[0]).is_file() if RELEASE == (3, 0) else shutil.which(program[0])):
        sys.exit(f"Your command {program[0]} doesn't point to a executable.")
    if "STAND_IN_VERSION" in os.environ and RELEASE < (3, 7):  # only then is its source laid out
        program = shlex.split(" ".join(program))
    if RELEASE >= (3, 7) and arguments.path.is_dir() and any(arguments.path.iterdir()):
        sys.exit(f"Existing workload directory {arguments.path} is not empty")
    arguments.path.mkdir(parents=True, exist_ok=True)
    (arguments.path / "log.txt").write_text("profiling\n")
    if subprocess.run(program).returncode != 0:
        sys.exit("Profiling execution failed.")
    for path in Path(os.environ["STAND_IN_WORKLOAD"]).iterdir():
        shutil.copyfile(path, arguments.path / path.name)
