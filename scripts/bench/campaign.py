"""What a campaign costs beyond its programs, beside a bare Snakefile with one `touch` job a cell.

The program is an empty C `main`, under `time`; or, in one round, a Python script that reads 1,000
files. The bare Snakefile gets the greedy scheduler, which is quicker than Snakemake's default. The
verbs are then timed on a folder of two builds; each figure there is the median of five starts.
With --peer, another installation of profmatrix gets the same work, in folders of its own.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
CASES = ["one", "two", "python"]
READER = "import sys\nfor n in range(1000): open(sys.argv[1] + '/' + str(n), 'rb').read()"
BARE = """
rule all:
    input: expand("out/{{cell}}", cell=range({cells}))

rule cell:
    output: "out/{{cell}}"
    shell: "touch {{output}}"
"""


def seconds(folder, tool, *args):
    started = time.perf_counter()
    ended = subprocess.run([BIN / tool, *args], cwd=folder, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr[-3000:])
    return time.perf_counter() - started


def median_seconds(folder, *args, count):
    return statistics.median(seconds(folder, *args) for _ in range(count))


def bare(folder, cells, first_too):
    folder.mkdir()
    (folder / "Snakefile").write_text(BARE.format(cells=cells))
    command = ("snakemake", "--cores", "2", "--scheduler", "greedy")
    if not first_too:
        (folder / "out").mkdir()
        for cell in range(cells):
            (folder / f"out/{cell}").touch()
    return seconds(folder, *command), median_seconds(folder, *command, count=3)


def write_project(folder, cells, case):
    builds = 2 if case == "two" else 1
    for number in range(1, builds + 1):
        (folder / f"v{number}").mkdir(parents=True)
        source = f"const int version = {number}; int main(void) {{ return 0; }}"
        compiler = ["cc", "-xc", "-", "-o", folder / f"v{number}/app"]
        subprocess.run(compiler, input=source, text=True, check=True)
    command = ["{build}/app", "{n}"]
    if case == "python":
        for number in range(1000):
            (folder / f"v1/{number}").write_text(str(number))
        command = [sys.executable, "-ISc", READER, "{build}", "{n}"]
    config = {
        "builds": {f"v{number}": {"path": f"v{number}"} for number in range(1, builds + 1)},
        "programs": {"app": {"command": command, "params": {"n": list(range(cells))}}},
        "repeats": 1 if case == "python" else 3,
    }
    (folder / "campaign.yaml").write_text(json.dumps(config))
    return builds


def campaign(tool, folder, cells, case):
    builds = write_project(folder, cells, case)
    command = (tool, "campaign", "--cores", "2")
    first = seconds(folder, *command)
    again = median_seconds(folder, *command, count=3)
    runs = len(list(folder.glob("results/runs/*/tables/manifest.json")))
    assert 1 <= runs / (cells * builds) < 1.05, runs  # a few points run again, to link the heats
    assert (folder / "results/report.html").exists()
    return first, again


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--reruns-only", action="store_true", help="spare the bare first run")
    parser.add_argument("--verb-runs", type=int, default=10_000, help="runs in the verbs' folder")
    parser.add_argument("--peer", type=Path, help="the `profmatrix` of another release")
    options = parser.parse_args()
    tools = {"ours": BIN / "profmatrix"} | ({"peer": options.peer} if options.peer else {})
    with tempfile.TemporaryDirectory() as scratch:
        for cells in options.cells:
            bares = bare(Path(scratch, f"bare-{cells}"), cells, not options.reruns_only)
            first_time = "" if options.reruns_only else f"{bares[0]:.1f} s, "
            print(f"{cells} cells, bare: {first_time}again {bares[1]:.2f} s", flush=True)
            for case, (name, tool) in itertools.product(options.cases, tools.items()):
                first, again = campaign(tool, Path(scratch, f"{name}-{cells}-{case}"), cells, case)
                ratio = "" if options.reruns_only else f" ({first / bares[0]:.2f}×)"
                print(
                    f"{cells} cells, {case}, {name}: {first:.1f} s{ratio}, "
                    f"again {again:.2f} s ({again / bares[1]:.2f}×)",
                    flush=True,
                )
        if options.verb_runs:
            time_verbs(Path(scratch), tools, options.verb_runs)


def time_verbs(scratch, tools, runs):
    for name, tool in tools.items():
        write_project(scratch / name, runs // 2, "two")
        seconds(scratch / name, tool, "campaign", "--cores", "2")
    tables = ("summary v2", "compare v1 v2")
    as_json = (f"{verb} --format json" for verb in tables)
    for verb in ("--help", "list", *tables, *as_json, "compare v2 v1"):
        for name, tool in tools.items():
            taken = median_seconds(scratch / name, tool, *verb.split(), count=5)
            print(f"{verb}, {runs} runs, {name}: {taken:.2f} s", flush=True)


if __name__ == "__main__":
    main()
