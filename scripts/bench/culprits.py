"""How often is the culprit right? Twenty regressions are planted, one at a time, in planted/.

Each build lies in a folder of its own and is profiled by callgrind, so the machine need not be
quiet. The culprit of the instruction count is held against the function that was changed. With
--timed the builds are also timed, and the culprit of wall time is what counts. The peer is the
plain diff that a user would make of the same profiles: the name whose own cost rose most.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from paired_cells import compare_cells, sides_of, time_pair

import profmatrix
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import Task
from profmatrix.store.folder import ResultsFolder

SOURCES = Path(__file__).parent / "planted"
# In the order of PLANT: what was done, and a pattern for the function that must be named.
PLANTED = [
    ("more work in a leaf", r"hash_block\("),
    ("more calls of a leaf", r"hash_block\("),
    ("a new function", r"validate\("),
    ("a shared library's entry point", r"library_checksum$"),
    ("a shared library's static function", r"mix$"),
    ("one instance of a C++ template", r".*total<unsigned long>\("),
    ("a virtual method", r"Histogram::add\("),
    ("code inlined from a header", r"find_matches\("),
    ("beside a larger function that is no longer inlined", r"count_runs\("),
    ("beside a larger function that is now inlined", r"count_runs\("),
    ("in a host whose helper is no longer inlined", r"digest\("),
    ("deeper recursion", r"paths\("),
    ("a function that the compiler clones", r"stride_sum\("),
    ("a library call replaced by a worse algorithm", r"insertion_sort\("),
    ("a callback of the C library", r"compare_keys\("),
    ("more calls into the C library", r"measure_text\("),
    ("a static constructor", r"Prepared::Prepared\("),
    ("a lambda", r"main::\{lambda"),
    ("beside a gain elsewhere", r"count_runs\("),
    ("a library function with an unchanged helper", r"library_parity$"),
]
PLAIN_DIFF = """SELECT function FROM costs WHERE metric = 'Ir' AND run_id IN ($old, $new)
    GROUP BY function ORDER BY sum(if(run_id = $new, self, -self)) DESC LIMIT 1"""


def build(folder, plant):
    folder.mkdir()
    flags = ["-O2", "-g", "-fipa-cp-clone", f"-DPLANT={plant}"]
    library = ["-shared", "-fPIC", SOURCES / "library.c", "-o", folder / "libplanted.so"]
    linking = [f"-L{folder}", "-lplanted", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["cc", *flags, *library], check=True)
    subprocess.run(["c++", *flags, SOURCES / "main.cpp", *linking, "-o", folder / "p"], check=True)
    return folder / "p"


def measure(folder, scratch, count, timed):
    baseline, cells = build(scratch / "00", 0), {}
    with Measurer(folder) as measurer:
        (old,) = measurer.measure(Task("callgrind", sides_of(baseline, baseline)[:1]))
        for plant in range(1, count + 1):
            candidate = build(scratch / f"{plant:02}", plant)
            (new,) = measurer.measure(Task("callgrind", sides_of(baseline, candidate)[1:]))
            cells[str(plant)] = [(old, new)]
            if timed:
                cells[str(plant)].append(time_pair(measurer, baseline, candidate, budget=10))
    return compare_cells(folder, cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=len(PLANTED), choices=range(1, 21))
    parser.add_argument("--timed", action="store_true", help="judge the culprit of wall time")
    options = parser.parse_args()
    print(
        "| planted | ratio | culprit | lines | right | a plain diff is right |\n" + "|---" * 6 + "|"
    )
    ours = theirs = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = ResultsFolder.create(Path(scratch) / "results")
        rows = measure(folder, Path(scratch), options.count, options.timed)
        counts = [row for row in rows if (row["scope"], row["metric"]) == ("counter", "Ir")]
        judged = [row for row in rows if row["is_headline"]]
        with profmatrix.open(folder.root) as database:
            for (what, pattern), row, count in zip(PLANTED, judged, counts, strict=False):
                runs = {"old": count["baseline_run"], "new": count["candidate_run"]}
                plain = database.rows(PLAIN_DIFF, runs)[0]["function"]
                right, peer = (bool(re.match(pattern, n or "")) for n in (row["culprit"], plain))
                ours, theirs = ours + right, theirs + peer
                culprit = (row["culprit"] or row["verdict"]).partition("(")[0]
                cells = [what, f"{row['ratio']:.2f}", f"`{culprit}`", row["culprit_source"] or ""]
                marks = ["yes" if mark else "no" for mark in (right, peer)]
                print(f"| {' | '.join(cells + marks)} |")
    print(f"\nRight: profmatrix {ours} of {options.count}, a plain diff {theirs}.")


if __name__ == "__main__":
    main()
