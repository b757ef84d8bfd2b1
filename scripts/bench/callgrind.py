"""Import plus summary of a large callgrind file, against callgrind_annotate.

Method. A seeded file is written as callgrind writes it, with name and position compression, in two
shapes: `line` (the default options; many small functions, a third of the lines about calls) and
`instr` (--dump-instr=yes --collect-jumps=yes). `--file` takes a real one instead. Each side runs in
fresh processes, start-up included, with the file in the page cache:

- profmatrix: `profmatrix import`, then `profmatrix summary`; times add up, the peak is the larger.
  It also stores the cost of each source line and each call.
- callgrind_annotate, with --auto=no, which spares it the costs of lines and the source listing.

The ten largest self costs must agree. The `line` shape is also imported at ten times the size.

With --compare, two profiles of the `line` shape are imported, and `profmatrix compare` is timed, as
the median of five starts. A third of their modules are shared system libraries, every function's
cost differs a little, and one function's by much: that must be the culprit.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from traces import Cost

BODIES = 2000
MODULES = 20
FUNCTIONS_PER_FILE = 25
SLOWED = 1
HEADER = """# callgrind format
version: 1
creator: callgrind-3.22.0
pid: 1
cmd:  ./large

positions: {positions}
events: Ir
summary: 0
"""


def function_body(generator, shape):
    """Lines with a `{}` for each callee, their number, and the self cost."""
    address, same = ("0x4a2f10 ", "* *") if shape == "instr" else ("", "*")
    lines, callees, cost = [f"{address}{generator.randint(500, 3000)} 4"], 0, 4
    count = generator.randint(1, 5000)
    for _ in range(int(generator.expovariate(1 / (120 if shape == "instr" else 35)))):
        step = f"+{generator.randint(1, 7)} " if shape == "instr" else ""
        moves = shape == "line" or generator.random() < 0.4
        own = count * (1 if shape == "instr" else generator.randint(1, 9))
        lines.append(f"{step}{f'{generator.randint(-3, 6):+}' if moves else '*'} {own}")
        cost += own
        chance = generator.random() * (4 if shape == "instr" else 1)
        if chance < 0.14:
            lines += ["{}", f"calls={count} {address}40 ", f"{same} {count * 90}"]
            callees += 1
        elif chance < 0.2:
            lines += ["fi=(0)", f"{step}{generator.randint(500, 900)} {count}"]
            cost += count
        elif chance < 0.6 and shape == "instr":
            lines += [f"jcnd={count // 2}/{count} +12 +2 ", "* * "]
    return "\n".join(lines), callees, cost


def write_profile(path, shape, size, slowed=False):
    generator = random.Random(1)
    bodies = [function_body(generator, shape) for _ in range(BODIES)]
    total = number = 0
    with path.open("w") as file:
        file.write(HEADER.format(positions="instr line" if shape == "instr" else "line"))
        file.write("fl=(0) /usr/include/c++/12/bits/stl_vector.h\n")
        for n in range(MODULES):
            folder = "/usr/lib" if n % 3 == 0 else f"/opt/large{int(slowed)}/lib"
            file.write(f"ob=({n}) {folder}/libpart{n}.so\n")
        written = 0
        while written < size:
            body, callees, cost = generator.choice(bodies)
            source = number // FUNCTIONS_PER_FILE + 1
            named = "" if number % FUNCTIONS_PER_FILE else f" /home/build/src/unit{source}.cpp"
            called = []
            for _ in range(callees):
                callee = int(number * generator.random() ** 3)
                unit = callee // FUNCTIONS_PER_FILE + 1
                called.append(f"cob=({unit % MODULES})\ncfi=({unit})\ncfn=({callee})")
            last = number + slowed * (10**10 if number == SLOWED else number % 7)
            total += cost + last
            written += file.write(
                f"\nob=({source % MODULES})\nfl=({source}){named}\n"
                f"fn=({number}) large::Unit{source}::step{number}(std::vector<int> const&, long)\n"
                f"{body.format(*called)}\n{'+1 ' * (shape == 'instr')}+1 {last}\n"
            )
            number += 1
        file.write(f"\ntotals: {total}\n")


def import_and_summarise(path):
    command = Path(sys.executable).with_name("profmatrix")
    with tempfile.TemporaryDirectory() as scratch:
        results = ["--results", f"{scratch}/results"]
        cost = Cost().run(command, "import", "large", path, *results)
        return cost.run(command, "summary", "large", "-n", "100", "--format", "json", *results)


def compare(scratch, size):
    command, results = Path(sys.executable).with_name("profmatrix"), ["--results", scratch / "r"]
    for name in ("old", "new"):
        write_profile(scratch / name, "line", size, slowed=name == "new")
        Cost().run(command, "import", name, scratch / name, *results)
    words = ["compare", "old", "new", "--format", "json", *results]
    costs = sorted((Cost().run(command, *words) for _ in range(5)), key=lambda cost: cost.seconds)
    if f"::step{SLOWED}(" not in json.loads(costs[2].output)[0]["culprit"]:
        sys.exit("the culprit is wrong")
    print(f"compare: {costs[2].seconds:.2f} s, {costs[2].peak_mib:,.0f} MiB")


def check_agreement(ours, peer):
    listed, found = Counter(), Counter()
    table = peer.output.partition("file:function")[2]
    for cost, name in re.findall(r"^ *([\d,]+) +.*?:(.*?)(?:'.*?)?(?: \[.*\])?$", table, re.M):
        listed[name] += int(cost.replace(",", ""))
    for row in json.loads(ours.output):
        found[row["name"]] += row["self"]
    if not found or any(listed[name] != cost for name, cost in found.most_common(10)):
        sys.exit("callgrind_annotate and profmatrix disagree")


def report(shape, path, with_peer=True):
    sides = {"profmatrix": (ours := import_and_summarise(path))}
    if with_peer:
        flags = ["--auto=no", "--threshold=100", "--show-percs=no"]
        sides["callgrind_annotate"] = Cost().run("callgrind_annotate", *flags, path)
        check_agreement(ours, sides["callgrind_annotate"])
    for tool, cost in sides.items():
        print(
            f"| {shape} | {path.stat().st_size / 1e6:,.0f} | {tool} | {cost.seconds:.2f} "
            f"| {cost.cpu_seconds:.2f} | {cost.peak_mib:,.0f} "
            f"| {cost.seconds / ours.seconds:.1f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--file", type=Path, help="a real callgrind file, in place of made-up ones")
    parser.add_argument("--compare", action="store_true", help="time a comparison of two profiles")
    args = parser.parse_args()
    if args.compare:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), args.megabytes * 1e6)
        return
    print("| shape | file MB | tool | seconds | CPU s | peak MiB | time ÷ ours |")
    print("|---|---:|---|---:|---:|---:|---:|")
    if args.file:
        report(args.file.name, args.file)
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "callgrind.out"
        for shape, scale in (("instr", 1), ("line", 1), ("line", 10)):
            write_profile(path, shape, args.megabytes * scale * 1e6)
            report(shape, path, with_peer=scale == 1)


if __name__ == "__main__":
    main()
