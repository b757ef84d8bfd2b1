"""`source` and `git` builds."""

import os
import subprocess

import pytest

from projects import commit, git, new_repository

PRINTS_N = '#include <stdio.h>\nint main(void) { printf("%d", N); }\n'


def printed_by_build(project):
    project.measure()
    runs = project.cli.sql("FROM cells JOIN runs USING (run_id)")
    assert {run["status"] for run in runs} == {"ok"}, project.cli.sql("SELECT message FROM builds")
    return {
        r["build"]: (project.cli.results / "runs" / r["run_id"] / "stdout").read_text()
        for r in runs
    }


def test_source_and_git_builds_are_made_once_and_leave_the_checkout_alone(project):
    repository = new_repository(project.folder / "repo")
    first = commit(repository, "First", app_c="int main(void) { return 0; }")
    project.write("repo/app.c", "int main(int argc, char **argv) { return argc > 5; }")
    command = f"echo 'built/x make' >> {project.log}; cc -o {{out}}/app app.c"
    project.config["builds"] = {
        "main": {"git": "repo", "rev": "main", "command": command},
        "edited": {"source": "repo", "command": command},
    }
    project.add_program("app", "{build}/app")

    assert project.measure() == {("built", "make"): 2}
    assert not project.measure()
    assert git(repository, "status", "--short") == "M app.c"
    commits = project.cli.sql("SELECT commit FROM builds ORDER BY position")
    assert commits == [{"commit": first}, {"commit": None}]

    project.write("repo/app.c", "int main(int argc, char **argv) { return argc > 5; } // same")
    assert project.measure() == {("built", "make"): 1}
    assert len(project.cli.sql("FROM runs")) == 2


@pytest.mark.parametrize("command", ["make && cp app {out}", "make"])
def test_objects_made_with_other_flags_are_not_used(project, command):
    project.write("src/app.c", PRINTS_N)
    project.write("src/Makefile", "app: app.o\n")
    project.write_app("src/prebuilt", 1)
    os.utime(project.folder / "src/prebuilt", (5000, 5000))
    subprocess.run(["make", "-s", "CFLAGS=-DN=0"], cwd=project.folder / "src", check=True)
    command = f"echo 'built/x make' >> {project.log}; {command}"
    project.config["builds"] = {
        f"n{n}": {"source": "src", "command": command, "env": {"CFLAGS": f"-DN={n}"}}
        for n in (1, 2)
    }
    project.add_program("app", "{build}/app")

    assert printed_by_build(project) == {"n1": "1", "n2": "2"}
    assert (project.folder / "src/prebuilt").stat().st_mtime == 5000
    assert not project.measure()


def test_a_commit_has_its_submodules_and_keeps_the_paths_it_was_built_with(project):
    library = new_repository(project.folder / "library")
    commit(library, "Library", n_c="int n(void) { return 7; }")
    repository = new_repository(project.folder / "repo")
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(repository, "App", app_c="int n(void);\n" + PRINTS_N)
    command = 'cc -shared -o libn.so lib/n.c && cc "-DN=n()" -o app app.c -L. -ln -Wl,-rpath,"$PWD"'
    project.config["builds"] = {"main": {"git": "repo", "command": command}}
    project.add_program("app", "{build}/app")

    assert printed_by_build(project) == {"main": "7"}


def test_a_copy_has_working_links_and_no_cmake_tree(project):
    project.write("elsewhere/app.c", PRINTS_N)
    project.write("src/build/CMakeCache.txt", "")
    (project.folder / "src/app.c").symlink_to("../elsewhere/app.c")
    (project.folder / "src/loop").symlink_to(".")
    command = "test ! -e build && cc -DN=3 -o app loop/app.c"
    inputs = ["elsewhere/**.c"]
    project.config["builds"] = {"v": {"source": "src", "command": command, "inputs": inputs}}
    project.add_program("app", "{build}/app")

    assert printed_by_build(project) == {"v": "3"}
