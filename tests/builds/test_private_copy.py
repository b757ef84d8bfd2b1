"""A `source` build runs in a copy, which is kept, and is made again for what it read."""

import os
import shutil

import pytest

from projects import commit, git, new_repository, wait_until

MAKEFILE = """FLAGS = -DF=0
$(OUT)/app: main.o a.o b.o
\tcc -o $@ $^
%.o: %.c
\techo 'built/x $*' >> $(LOG); cc $(FLAGS) -I../inc -c $<
a.o: both.h
-include ../local.mk
"""


@pytest.fixture
def made(project):
    """`made.printed()` runs a campaign; `made.compiled` is then what it compiled."""
    project.write("src/Makefile", MAKEFILE)
    project.write("src/both.h", "#define B 0")
    project.write("inc/far.h", "#define FAR 0")
    project.write("src/a.c", '#include "both.h"\nint a = B;')
    project.write("src/b.c", '#include "both.h"\n#include "far.h"\nint b = B + FAR + F;')
    project.write(
        "src/main.c", '#include <stdio.h>\nextern int a, b;\nint main() { printf("%d %d", a, b); }'
    )
    command = f"make OUT={{out}} LOG={project.log}"
    project.config |= {"builds": {"v": {"source": "src", "command": command}}, "repeats": 1}
    project.add_program("app", "{build}/app")

    def printed():
        project.compiled = {name for _, name in project.measure()}
        (run,) = project.cli.sql("FROM cells")
        return (project.cli.results / "runs" / run["run_id"] / "stdout").read_text()

    project.printed = printed
    return project


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in folder.rglob("*")}


def test_the_users_tree_is_left_alone_and_one_edit_compiles_one_file(made):
    made.write("src/README", "")
    before = snapshot(made.folder / "src")
    assert (made.printed(), made.compiled) == ("0 0", {"main", "a", "b"})
    assert snapshot(made.folder / "src") == before

    made.write("src/README", "Nobody reads this.")
    assert (made.printed(), made.compiled) == ("0 0", set())

    made.write("src/a.c", "int a = 1;")
    made.save()
    assert [row["why"] for row in made.cli.json("campaign", "-n")] == ["src/a.c changed"]
    assert (made.printed(), made.compiled) == ("1 0", {"a"})

    made.write("inc/far.h", "#define FAR 5")
    assert made.printed() == "1 5"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("src/both.h", "#define B 2", "2 2"),
        ("src/Makefile", MAKEFILE.replace("-DF=0", "-DF=3"), "0 3"),
        ("src/far.h", "#define FAR 4", "0 4"),
        ("local.mk", "FLAGS = -DF=6", "0 6"),
    ],
    ids=["missing-dependency", "flags", "shadowing-header", "new-neighbour"],
)
def test_what_make_would_miss_is_built_from_clean(made, name, text, expected):
    made.printed()
    made.write(name, text)

    assert made.printed() == expected


def test_another_compiler_or_variable_builds_again(made, monkeypatch):
    made.printed()
    wrapper = f'#!/bin/sh\nexec {shutil.which("cc")} "$@" -UF -DF=7'
    made.write("bin/cc", wrapper, executable=True)
    monkeypatch.setenv("PATH", f"{made.folder}/bin:{os.environ['PATH']}")
    assert made.printed() == "0 7"

    monkeypatch.setenv("CPATH", "/nowhere")
    assert (made.printed(), made.compiled) == ("0 7", {"main", "a", "b"})


def test_an_edit_during_the_build_and_back_is_not_cached(made):
    wait = f"touch {made.log}.started; while test -e {made.log}.hold-build; do sleep 0.02; done; "
    made.config["builds"]["v"]["command"] = wait + made.config["builds"]["v"]["command"]
    hold = made.hold("build")
    campaign = made.start_campaign()
    wait_until((made.folder / "log/starts.started").exists)
    made.write("src/both.h", "#define B 8")
    made.write("inc/far.h", "#define FAR 9")
    hold.unlink()
    campaign.communicate(timeout=120)

    made.write("src/both.h", "#define B 0")
    made.write("inc/far.h", "#define FAR 0")
    assert made.printed() == "0 0"


def test_a_build_sees_its_repository_without_writing_to_it(made):
    repository = new_repository(made.folder / "repo")
    first = commit(repository, "First", app_c="")
    command = "git describe --always --dirty --abbrev=40 > {out}/version"
    made.config["builds"]["v"] = {"source": "repo", "command": command}
    made.add_program("app", "cat {build}/version")
    before = snapshot(repository)

    assert made.printed().strip() == first
    assert snapshot(repository) == before
    second = commit(repository, "Second")
    assert made.printed().strip() == second
    git(repository, "checkout", first)
    assert made.printed().strip() == first


def test_a_copied_build_whose_rpath_names_its_old_place_is_built_again(made):
    made.write("src/n.c", "int a = 1, b = 1;")
    made.config["builds"]["v"]["command"] = (
        "cc -shared -fPIC n.c -o {out}/libn.so"
        " && cc main.c -L{out} -ln -Wl,-rpath,{out} -o {out}/app"
    )
    made.campaign("--results", "first")
    shutil.copytree(made.folder / "first", made.cli.results, symlinks=True)

    assert "app names its old place" in made.cli.json("campaign", "-n")[0]["why"]
    shutil.rmtree(made.folder / "first")
    assert made.printed() == "1 1"


@pytest.mark.parametrize(
    ("command", "place"),
    [("make OUT=. LOG=/dev/null", "{build}"), ("ln -s $PWD {out}/sources", "{build}/sources")],
    ids=["in-place", "linked"],
)
def test_a_file_that_only_the_program_reads_is_copied_anew_without_a_build(made, command, place):
    made.config["builds"]["v"]["command"] = f"echo 'built/x all' >> {made.log}; {command}"
    made.write("src/kernels/one", "old")
    made.add_program("app", ["sh", "-c", f"cat {place}/kernels/*"])
    assert (made.printed(), made.compiled) == ("old", {"all"})

    made.write("src/kernels/one", "new")
    (planned,) = made.cli.json("campaign", "-n")
    assert planned["why"].endswith("kernels/one changed")
    made.campaign()
    assert not made.starts()
    assert made.printed() == "new"

    made.write("src/kernels/two", "er")
    assert len(made.cli.json("campaign", "-n")) == 1
    assert (made.printed(), made.compiled) == ("newer", set())
    (made.folder / "src/kernels/one").unlink()
    assert made.printed() == "er"
