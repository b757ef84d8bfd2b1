"""A run remembers what it read, however it got there."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from projects import Project, programs_in
from support import ROOT, compile_c, require_profiler

PRINTS_FILE = r"""
#include <stdio.h>
int main(int argc, char **argv) {
    FILE *file = fopen(argc > 1 ? argv[1] : "data.txt", MODE);
    for (int c; file && (c = getc(file)) != EOF;) putchar(c);
    return 0;
}
"""


@pytest.fixture
def lone(project):
    """One build and one round. `printed()` measures, and gives the current run's stdout."""
    del project.config["builds"]["v2"]
    project.config["repeats"] = 1

    def printed():
        project.measure()
        (run,) = project.cli.sql("FROM cells JOIN runs USING (run_id)")
        assert run["status"] == "ok", run["message"]
        return (project.cli.results / "runs" / run["run_id"] / "stdout").read_text()

    project.printed = printed
    project.run_count = lambda: len(list(project.cli.results.glob("runs/*")))
    return project


def why(project):
    project.save()
    return [row["why"] for row in project.cli.json("campaign", "--dry-run")]


@pytest.mark.parametrize(
    ("flags", "mode"), [((), "r"), (("-static",), "r"), ((), "r+")], ids=["", "static", "r+"]
)
def test_a_file_that_only_the_program_names_counts(lone, flags, mode):
    compile_c(PRINTS_FILE, lone.folder / "out/v1/show", f'-DMODE="{mode}"', *flags)
    lone.add_program("p", "{build}/show")

    assert lone.printed() == ""
    lone.write("data.txt", "old")
    assert why(lone) == ["data.txt has appeared"]
    assert lone.printed() == "old"
    lone.write("data.txt", "new")
    assert why(lone) == ["data.txt changed"]
    assert lone.printed() == "new"
    lone.write("data.txt", "old")
    lone.write("unread.txt", "")
    assert (lone.printed(), lone.run_count()) == ("old", 3)


def test_a_module_counts_though_python_read_only_its_bytecode(lone, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    lone.write("code/main.py", "import lib.deep; print(lib.deep.V)")
    lone.write("code/lib/deep.py", "V = 1")
    subprocess.run([sys.executable, "code/main.py"], cwd=lone.folder, check=True)
    lone.add_program("p", [sys.executable, "-S", "code/main.py"])

    assert (lone.printed(), lone.printed(), lone.run_count()) == ("1\n", "1\n", 1)
    lone.write("code/lib/deep.py", "V = 22")
    assert lone.printed() == "22\n"


def test_a_listed_folder_counts_but_not_what_the_program_writes(lone):
    lone.write("data/a.in", "a")
    lone.add_program("p", "sh -c 'cat data/*.in; date +%N >data/out; cat data/out >/dev/null'")

    assert (lone.printed(), lone.printed(), lone.run_count()) == ("a", "a", 1)
    lone.write("data/b.in", "b")
    assert why(lone) == ["the folder data has other files"]
    assert lone.printed() == "ab"


@pytest.mark.parametrize(
    "keys",
    [
        {"command": "sh -c 'cd current && cat value'"},
        {"command": "sh -c 'cat $(readlink -f current)/value'"},
        {"command": "cat {tmp}/in", "prepare": "ln -s $PWD/current/value {tmp}/in"},
        {"command": "cat", "stdin": "current/value"},
    ],
    ids=["cd", "readlink", "prepare", "stdin"],
)
def test_a_link_that_leads_elsewhere_is_seen(lone, keys):
    lone.write("one/value", "1")
    lone.write("two/value", "2")
    (link := lone.folder / "current").symlink_to("one")
    lone.add_program("p", **keys)

    assert lone.printed() == "1"
    lone.write("one/value", "11")
    assert lone.printed() == "11"
    link.unlink()
    link.symlink_to("two")
    assert lone.printed() == "2"


def test_path_counts_by_what_it_finds(lone, monkeypatch):
    for name in ("old", "new"):
        lone.write(f"{name}/tool", f"#!/bin/sh\necho {name}", executable=True)
    search = f"{lone.folder}/old:{os.environ['PATH']}"
    monkeypatch.setenv("PATH", search)
    lone.add_program("p", "sh -c tool")
    assert lone.printed() == "old\n"

    monkeypatch.setenv("PATH", f"/no/such/job-17:{search}")
    assert (lone.printed(), lone.run_count()) == ("old\n", 1)
    monkeypatch.setenv("PATH", f"{lone.folder}/new:{search}")
    assert why(lone) == ["PATH finds another tool"]
    assert lone.printed() == "new\n"


def test_variables_that_steer_count_and_a_shells_own_do_not(lone, monkeypatch):
    lone.add_program("p")
    lone.measure()
    for name in (
        "GITHUB_RUN_ID",
        "SHLVL",
        "SSH_AUTH_SOCK",
        "MAKEFLAGS",
        "PYTHONSTARTUP",
        "TF_BUILD",
    ):
        monkeypatch.setenv(name, "7")
    assert not lone.measure()

    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert why(lone) == ["the variable OMP_NUM_THREADS changed"]
    for name in ("CUDA_VISIBLE_DEVICES", "CPATH", "LD_BIND_NOW", "PYTHONHASHSEED", "GOGC"):
        monkeypatch.setenv(name, "7")
        assert lone.measure(), name


def test_a_gpu_run_holds_the_model_and_the_driver(lone):
    lone.add_program("p", gpu=0)
    env = {"PATH": f"{lone.folder}/bin:{os.environ['PATH']}"}
    lone.write("bin/nvidia-smi", "#!/bin/sh\necho Model 1, 550.1", executable=True)
    lone.campaign(env=env)
    assert not lone.cli.json("campaign", "-n", env=env)

    lone.write("bin/nvidia-smi", "#!/bin/sh\necho Model 1, 560.2", executable=True)

    assert lone.cli.json("campaign", "-n", env=env)[0]["why"] == "the GPU or its driver changed"


@pytest.mark.parametrize(
    "found", ["{build}/kernel", "$(dirname {build})/kernel", "{build}/../kernel"]
)
def test_builds_are_one_only_where_they_read_the_same_bytes(project, found):
    for name, text in (("a", "same"), ("b", "other"), ("c", "same"), ("d", "other")):
        project.write(f"{name}/bin/kernel", text)
        project.write(f"{name}/kernel", text)
    project.config["builds"] = {name: {"path": f"{name}/bin"} for name in "abcd"}
    project.add_program("p", ["sh", "-c", f"cat {found}"])

    for _ in range(2):
        project.measure()
        runs = {row["build"]: row["run_id"] for row in project.cli.sql("FROM cells")}
        pairs = project.cli.sql("FROM pairs ORDER BY candidate_build")
        same = [p["candidate_build"] for p in pairs if p["baseline_run"] == p["candidate_run"]]
        assert same == ["c"]
        assert runs["b"] == runs["d"] != runs["a"]
        assert len(project.cli.sql("FROM campaigns")) == 1


def test_builds_are_not_one_where_each_rewrites_a_file_of_its_own(project):
    project.write("out/v1/state", "small")
    project.write("out/v2/state", "large")
    project.add_program("p", "sh -c 'cat {build}/state; echo >>{build}/state'")

    for _ in range(2):
        project.measure()
        assert len(project.cli.sql("SELECT DISTINCT run_id FROM cells")) == 2
        assert len(project.cli.sql("FROM runs")) == 2


def test_an_input_that_changes_during_the_rounds_fails_the_run(lone):
    lone.write("data.txt", "old")
    lone.add_program("held", "sh -c 'cat data.txt; exec {build}/app held'")
    hold = lone.hold("held")
    campaign = lone.start_campaign()
    lone.await_start("held")
    lone.write("data.txt", "new")
    hold.unlink()

    assert "data.txt changed during the campaign" in campaign.communicate(timeout=120)[1]
    assert campaign.returncode == 1
    assert lone.printed() == "new[held]\n"


@pytest.mark.parametrize("way", ["observe", "launcher", "ptrace"])
def test_unwatched_everything_nearby_counts_and_one_note_says_so(lone, way):
    keys = {"observe": {"observe": False}, "launcher": {"launcher": "sh -c true"}}.get(way, {})
    lone.add_program("p", "true {n}", params={"n": [1, 2]}, **keys)
    lone.write("notes/unread.txt", "old")
    lone.save()
    wrapper = []
    if way == "ptrace":
        require_profiler("strace")
        wrapper = ["strace", "-f", "--seccomp-bpf", "-e", "trace=none", "-o", os.devnull]
    command = [*wrapper, sys.executable, "-m", "profmatrix", "campaign"]
    ended = subprocess.run(command, cwd=lone.folder, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count("everything nearby counts") == 1
    assert not why(lone)
    lone.write("notes/unread.txt", "new")
    assert why(lone) == ["notes/unread.txt changed"] * 2


@pytest.mark.parametrize(
    ("result", "flags"), [("ptrace(PTRACE_TRACEME, 0, 0, 0)", []), ("0", ["-fsanitize=leak"])]
)
def test_a_program_that_cannot_be_traced_still_runs(lone, result, flags):
    source = f"#include <sys/ptrace.h>\nint main(void) {{ return {result}; }}"
    compile_c(source, lone.folder / "out/v1/shy", *flags)
    lone.add_program("p", "{build}/shy")

    assert lone.printed() == ""
    assert lone.cli.sql("FROM findings WHERE kind = 'unwatched'")


@pytest.mark.parametrize("bring", [shutil.move, shutil.copytree])
def test_a_project_that_moves_with_its_results_measures_nothing(cli, _logging_app, bring):
    def project_in(name):
        (cli.folder / name / "perf").mkdir(parents=True, exist_ok=True)
        project = Project(type(cli)(cli.folder / name / "perf"), _logging_app)
        project.log = cli.folder / "starts"
        command = f"echo 'built/x make' >> {project.log}; cc -g -o {{out}}/app app.c"
        project.config["builds"]["v2"] = {"source": "../src", "command": command}
        return project

    project = project_in("old")
    project.write("../src/app.c", "int main(void) { return 0; }")
    project.write("../data.txt", "old")
    project.add_program("p", "sh -c 'cat $(realpath ../data.txt); {build}/app p'")
    assert programs_in(project.measure()) == {"make", "p"}
    config = project.config

    bring(cli.folder / "old", cli.folder / "new")
    project = project_in("new")
    project.config = config

    assert not project.measure()
    project.write("../data.txt", "new")
    assert programs_in(project.measure()) == {"p"}


def test_a_set_of_reads_is_stored_once(lone):
    for number in range(300):
        lone.write(f"data/{number}", str(number))
    lone.add_program("p", "sh -c 'cat data/*; cat own/{n}'", params={"n": list(range(10))})
    for number in range(10):
        lone.write(f"own/{number}", "")
    lone.measure()

    sets = [json.loads(path.read_text()) for path in lone.cli.results.glob("reads/*.json")]
    assert 300 < sum(map(len, sets)) < 1500


def test_runs_of_format_1_are_measured_again_once_with_the_reason(project):
    shutil.copytree(ROOT / "tests/formats/1", project.cli.results)
    project.add_program("app", params={"n": ["3.10"]})

    assert "did not record what it read" in why(project)[0]
    assert "2 runs of an earlier release are measured again" in project.campaign().stderr
    assert "Nothing has changed" in project.campaign().stderr
