"""The culprit's lines and the diff, from builds that a campaign made."""

import shlex
import shutil
import sys

import pytest

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.render.culprits import explanation
from projects import commit, new_repository
from support import require_profiler

PROGRAM = """#include <stdio.h>
#include <string.h>
static char rows[1 << 16];
volatile size_t kept = 64;

__attribute__((noinline)) void resize(int count) {
    rows[count] = 1;
    memmove(rows + 1, rows, SIZE); /* <b>``` \x1b[31m */
    rows[0] = 0;
}

__attribute__((noinline)) void insert(void) {
    for (int i = 0; i < 2000; i++) resize(i);
}

/* It is on no path to the culprit, and more than a hunk's context away from it. */
const char *greeting(void) {
    return "WORD";
}

int main(void) { insert(); return puts(greeting()) < 0; }
"""


def version(size, word):
    return PROGRAM.replace("SIZE", size).replace("WORD", word)


def headline(cli):
    return cli.sql("FROM comparisons WHERE is_headline ORDER BY record_id DESC")[0]


@pytest.fixture
def slowed(project):
    """A commit, and a working tree in which it has been made slower."""
    require_profiler("callgrind")
    repository = new_repository(project.folder / "repo")
    commit(repository, "first", table_c=version("kept", "hello"))
    project.write("repo/table.c", version("kept * 900", "goodbye"))
    command = "cc -O2 -g table.c -o {out}/table"
    project.config = {
        "builds": {
            "old": {"git": "repo", "rev": "HEAD", "command": command},
            "new": {"source": "repo", "command": command},
        },
        "programs": {"table": {"command": "{build}/table"}},
        "profilers": ["callgrind"],
    }
    project.measure()
    return project


def test_the_lines_and_the_diff_are_those_that_were_built(slowed, cli):
    slowed.write("repo/table.c", "int later_edit;\n" * 30)
    shutil.rmtree(cli.results / "builds")
    cli("clean", "--older-than", "1d")
    (cli.results / "results.duckdb").unlink(missing_ok=True)
    row = headline(cli)
    assert (row["culprit"], row["culprit_source"], row["cause"]) == (
        "resize",
        "table.c:8",
        "more_work",
    )
    assert row["culprit_path"] == ["main", "insert", "resize"]
    assert "> 8 |     memmove(rows + 1, rows, kept * 900);" in row["culprit_lines"]
    changed = [line[:38] for line in row["culprit_diff"].split("\n")[3:] if line[0] in "+-"]
    assert changed == [
        "-    memmove(rows + 1, rows, kept); /*",
        "+    memmove(rows + 1, rows, kept * 90",
    ]

    shown = cli("compare", "old", "new").stdout
    assert "path: main > insert > resize" in shown
    assert "+    memmove(rows + 1, rows, kept * 900); /* <b>``` \\x1b[31m */" in shown
    back = cli("compare", "new", "old", "--format", "md").stdout
    assert "table.c in new:" in back
    assert "````diff\n--- a/table.c" in back
    assert "\n-    memmove(rows + 1, rows, kept * 900)" in back

    cli("clean", "--all", "--yes")
    assert not list(cli.results.glob("sources/*"))


LIBRARY = """import copy


class Table:
    def add(
        self,
        row,
    ):
        self.last = ROW


def unrelated():
    first = 1
    second = 2
    return WORD
"""


def test_a_python_function_pays_for_the_standard_library(project, cli):
    for name, row in (("old", "row"), ("new", "copy.deepcopy(row)")):
        project.write(
            f"{name}/tables/core.py", LIBRARY.replace("ROW", row).replace("WORD", repr(name))
        )
        project.write(f"{name}/tables/__init__.py", "")
    loop = "from tables.core import Table\nfor _ in range(300):\n    Table().add([[1]] * 300)\n"
    project.write("drive.py", loop)
    project.config = {
        "builds": {name: {"source": name, "command": "true"} for name in ("old", "new")},
        "programs": {
            "p": {"command": [sys.executable, "drive.py"], "env": {"PYTHONPATH": "{build}"}}
        },
        "profilers": ["cprofile"],
    }
    project.measure()
    (row,) = cli.sql("FROM comparisons WHERE metric = 'profile_ns' AND scope <> 'function'")
    assert row["culprit"].startswith("Table.add")
    assert "through deepcopy" in row["note"]
    assert "+        self.last = copy.deepcopy(row)" in row["culprit_diff"]
    assert "return 'new'" not in row["culprit_diff"]


def test_lines_of_inlined_standard_headers_are_not_named(made):
    def side(header, own):
        lines = [("f", "/usr/include/c++/12/bits/stl_algo.h", 90, header), ("f", "/p/f.cc", 7, own)]
        return made.counted({"f": header + own}, lines=lines)

    row = made.campaign((side(100, 50), side(9000, 50)))["Ir"]
    assert row["culprit_source"] == "f.cc:7"
    assert "inlined library code" in row["note"]


def test_the_advised_command_finds_the_culprit(slowed, cli):
    """The verdict is on a figure that the program prints, so that no clock decides it."""
    slowed.config["profilers"] = ["time"]
    slowed.config |= {"repeats": 8, "gate": {"letters": "2%"}}
    slowed.config["programs"]["table"] = {
        "command": ["sh", "-c", "{build}/table | wc -c"],
        "metrics": {"letters": {"regex": r"(\d+)"}},
    }
    advice = slowed.campaign().stderr.splitlines()[-1]
    assert advice == "To find the culprit: profmatrix campaign --profiler callgrind"
    rows = cli.json(*shlex.split(advice.partition(": ")[2])[1:])
    assert [row["culprit"] for row in rows if row["metric"] == "Ir" and row["culprit"]] == [
        "resize"
    ]


def test_only_the_ends_of_a_long_path_are_shown():
    row = Comparison(program="p", culprit="f19", culprit_path=[f"f{n}" for n in range(20)])
    assert "path: f0 > … > f15 > f16 > f17 > f18 > f19\n" in explanation(row, "table")
