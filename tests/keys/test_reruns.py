"""What is measured again, told by counting executions."""

import os
import shutil
import sys

import pytest

from projects import programs_in
from support import compile_c, require_profiler

A_PAIR = 3  # executions of each side: a warm-up and two rounds


@pytest.fixture
def measured(project):
    project.write("keys.bin", "keys")
    project.add_program("sort", inputs=["keys.bin"])
    project.add_program("matmul")
    assert project.measure() == {
        (build, program): A_PAIR for build in ("v1", "v2") for program in ("sort", "matmul")
    }
    return project


def test_unchanged_touched_and_rewritten_files_run_nothing(measured):
    assert not measured.measure()

    os.utime(measured.folder / "keys.bin", (1, 1))
    measured.write_app("out/v2/app", 2)

    assert not measured.measure()


def test_a_builds_name_and_folder_do_not_count(measured):
    del measured.config["builds"]["v2"]
    measured.add_build("a-longer-name", 2)

    assert not measured.measure()
    assert len(measured.cli.sql("FROM cells WHERE build = 'a-longer-name'")) == 2


def test_a_changed_input_reruns_only_its_program(measured):
    measured.write("keys.bin", "KEYS")

    assert programs_in(measured.measure()) == {"sort"}


def test_a_change_that_keeps_size_and_time_is_seen(measured):
    keys = measured.folder / "keys.bin"
    before = keys.stat()
    keys.write_text("KEYS")
    os.utime(keys, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert programs_in(measured.measure()) == {"sort"}


def test_a_changed_executable_reruns_its_cells_and_comes_back_at_once(measured):
    for build in ("v1", "v2"):
        measured.write_app(f"out/{build}/other", int(build[1]))
    measured.add_program("other", "{build}/other other")
    assert programs_in(measured.measure()) == {"other"}

    measured.write_app("out/v2/other", 3)
    assert programs_in(measured.measure()) == {"other"}

    measured.write_app("out/v2/other", 2)
    assert not measured.measure()


def test_a_new_build_runs_with_the_baseline_alone(measured):
    measured.add_build("v3", 3)

    assert {build for build, _ in measured.measure()} == {"v1", "v3"}


def test_a_new_build_is_the_only_one_that_callgrind_runs(project):
    require_profiler("callgrind")
    project.add_program("sort", profilers=["callgrind"])
    project.measure()
    project.add_build("v3", 3)

    assert project.measure() == {("v3", "sort"): 1}


@pytest.mark.parametrize(
    "change",
    [
        {"command": "{build}/app sort --fast"},
        {"cwd": "out"},
        {"stdin": "keys.bin"},
        {"prepare": "true"},
        {"launcher": "env"},
        {"repeats": 3},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_setting_reruns_only_its_program(measured, change):
    measured.config["programs"]["sort"] |= change

    assert programs_in(measured.measure()) == {"sort"}


def test_the_locale_counts_and_other_inherited_variables_do_not(measured, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    assert not measured.measure()

    monkeypatch.setenv("LC_COLLATE", "POSIX")
    assert programs_in(measured.measure()) == {"sort", "matmul"}
    runs = measured.cli.results.glob("runs/*/run.json")
    assert not any("hunter2" in run.read_text() for run in runs)


def test_inputs_count_unread_and_outputs_do_not_though_read(project):
    project.write("in.txt", "1")
    project.write("out.txt", "1")
    project.add_program("p", "sh -c 'cat out.txt; {build}/app p'", inputs="in.*", outputs="out.*")
    project.measure()

    project.write("out.txt", "2")
    assert not project.measure()

    for name in ("in.txt", "in.more"):
        project.write(name, "2")
        assert project.measure()


@pytest.mark.parametrize("way", ["linked", "dlopen"])
def test_a_changed_library_reruns_only_what_uses_it(project, way):
    use = "int work(void); int main(void) { work(); return 0; }"
    load = '#include <dlfcn.h>\nint main(void) { return !dlopen("libwork.so", RTLD_NOW); }'

    def build_library(build, value):
        source = f"int work(void) {{ return {value}; }}"
        compile_c(source, project.folder / "out" / build / "libwork.so", "-shared", "-fPIC")

    for number, build in enumerate(("v1", "v2")):
        out = project.folder / "out" / build
        build_library(build, number)
        flags = [f"-L{out}", "-lwork"] if way == "linked" else ["-ldl"]
        compile_c(use if way == "linked" else load, out / "user", *flags, "-Wl,-rpath,$ORIGIN")
    project.add_program("user", "{build}/user")
    project.add_program("other")
    project.measure()
    before = project.cli.sql("SELECT run_id FROM cells WHERE program = 'user'")

    build_library("v2", 7)

    assert not project.measure()
    after = project.cli.sql("SELECT run_id FROM cells WHERE program = 'user'")
    assert len(after) == 2
    assert not any(run in before for run in after)


def test_a_wrapper_script_hides_no_change(project):
    project.write("wrap.sh", '#!/bin/sh\nexec "$1/app" wrapped\n', executable=True)
    project.add_program("wrapped", "./wrap.sh {build}")
    project.measure()
    assert not project.measure()

    project.write_app("out/v2/app", 3)

    assert programs_in(project.measure()) == {"wrapped"}


def test_builds_of_the_same_bytes_share_a_run_and_are_unchanged(project):
    project.write_app("out/v2/app", 1)
    project.add_program("sort")

    assert project.measure() == {("v1", "sort"): A_PAIR}
    assert {row["verdict"] for row in project.cli.sql("FROM comparisons")} == {"unchanged"}


def test_the_same_bytes_with_another_environment_are_a_pair(project):
    project.config["builds"]["v2"] = {"path": "out/v1", "env": {"MODE": "other"}}
    project.add_program("env", ["sh", "-c", 'echo "mode $MODE"'])
    project.measure()

    printed = {path.read_text() for path in project.cli.results.glob("runs/*/stdout")}
    assert printed == {"mode \n", "mode other\n"}


def test_a_failed_run_is_tried_again(project):
    project.add_program("flaky", prepare=f"test -e {project.log}.ready")
    assert not project.measure()

    project.write("log/starts.ready", "")

    assert programs_in(project.measure()) == {"flaky"}


def test_a_better_reader_converts_again_and_runs_nothing(measured, monkeypatch):
    from profmatrix import profilers

    monkeypatch.setattr(type(profilers.reader("time")), "reader_version", 99)

    assert not measured.measure()
    manifests = list(measured.cli.results.glob("runs/*/tables/manifest.json"))
    assert len(manifests) == 4
    assert all('"reader_version": 99' in path.read_text() for path in manifests)


def test_a_moved_results_folder_is_whole(measured, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("else") / "it's [here]"
    expected = measured.cli.json("compare", "v1", "v2")
    shutil.move(measured.cli.results, elsewhere)

    assert measured.cli.json("compare", "v1", "v2", "--results", elsewhere) == expected


def test_only_dry_run_and_remeasure(measured):
    measured.write("keys.bin", "KEYS")
    measured.add_program("fresh")
    measured.save()

    planned = {row["program"]: row["why"] for row in measured.cli.json("campaign", "--dry-run")}
    assert planned == {
        "sort": "keys.bin changed",
        "fresh": "new for v1, new for v2",
    }
    assert not measured.starts()

    measured.campaign("--only", "matmul", "--remeasure")
    assert programs_in(measured.starts()) == {"matmul"}


@pytest.mark.parametrize(
    ("keys", "changed"),
    [
        ({"command": "sh plain.sh"}, "bin/tool"),
        ({"command": "./on-path"}, "bin/tool"),
        ({"command": "./moves"}, "bin/tool"),
        ({"command": "sh -c 'exec $TOOL'", "env": {"TOOL": "bin/tool"}}, "bin/tool"),
        ({"command": "nice tool"}, "bin/tool"),
        ({"command": "sh -c 'true | tool'"}, "bin/tool"),
        ({"command": [sys.executable, "driver.py"]}, "bin/tool"),
        ({"command": [sys.executable, "driver.py"]}, "helper.py"),
        ({"command": [sys.executable, "-m", "helper"]}, "helper.py"),
        ({"command": "env LD_LIBRARY_PATH=lib LD_PRELOAD=libk.so {build}/app"}, "lib/libk.so"),
        ({"command": "sh -c '{build}/app < in.txt >> out.txt'"}, "in.txt"),
        ({"prepare": "sh plain.sh"}, "plain.sh"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_wrapper_uses_outside_the_build_counts(project, monkeypatch, keys, changed):
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    project.write_app("bin/tool", 1)
    project.write("plain.sh", "exec bin/tool\n")
    project.write("on-path", '#!/bin/sh\ntool "$@"\n', executable=True)
    project.write("moves", "#!/bin/sh\ncd bin; ./tool\n", executable=True)
    project.write("helper.py", "import os\nos.system('bin/tool')\n")
    project.write("driver.py", "import helper\n")
    project.write("lib/libk.so", "")
    project.write("in.txt", "")
    project.config["repeats"] = 1
    project.add_program("p", **keys)
    assert project.measure()
    assert not project.measure()

    with (project.folder / changed).open("a") as file:
        file.write("\n")

    assert project.measure()
