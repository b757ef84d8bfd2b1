"""How programs are started, timed and judged."""

import json
import shutil
import threading

import pytest

from support import ROOT, compile_c, require_profiler


def test_failures_are_recorded_and_the_rest_finishes(project):
    project.add_program("fine")
    project.add_program("fails", ["sh", "-c", "echo 'out of <cheese>' >&2; exit 7"])
    project.add_program("killed", ["sh", "-c", "kill -SEGV $$"])
    project.add_program("slow", ["sh", "-c", "sleep 600 & setsid sleep 600 & wait"], timeout=0.3)
    project.config["builds"]["bad"] = {"source": "out", "command": "echo no such header; exit 1"}

    errors = project.campaign(status=1).stderr

    runs = project.cli.sql("FROM cells JOIN runs USING (run_id) WHERE build = 'v2'")
    assert {run["program"]: (run["status"], run["exit_code"]) for run in runs} == {
        "fine": ("ok", 0),
        "fails": ("failed", 7),
        "killed": ("failed", -11),
        "slow": ("timeout", -15),
    }
    assert "out of <cheese>" in errors
    assert "no such header" in errors
    assert "SIGSEGV" in (project.cli.results / "report.html").read_text()
    assert not project.processes()


def test_a_missing_profiler_is_skipped_with_one_line(project):
    project.add_program("sort", "{build}/app sort {n}", params={"n": [1, 2]})
    project.config["profilers"] = ["time", "oprofile"]
    if shutil.which("operf"):
        pytest.skip("OProfile is installed")

    errors = project.campaign().stderr

    assert errors.count("oprofile was skipped") == 1
    assert "install" in errors
    assert "Nothing has changed" in project.campaign().stderr


def test_a_wrong_output_gets_a_finding_and_no_verdict(project):
    project.write("out/v1/job", "#!/bin/sh\nsleep 0.05; echo 42\n", executable=True)
    project.write("out/v2/job", "#!/bin/sh\necho 41\n", executable=True)
    project.add_program("job", "{build}/job", same_output=True, repeats=12)
    project.measure()

    rows = project.cli.json("compare", "v1", "v2")

    assert rows
    assert not any(row["verdict"] for row in rows)
    assert project.cli.sql("SELECT kind FROM findings WHERE kind = 'output_differs'")


def test_a_regression_exits_with_3_only_on_request(project):
    project.write("out/v1/job", "#!/bin/sh\n", executable=True)
    project.write("out/v2/job", "#!/bin/sh\nsleep 0.1\n", executable=True)
    project.add_program("job", "{build}/job", repeats=20)

    assert "regressed" in project.campaign().stdout
    rows = json.loads(project.campaign("--fail-on-regression", "--format", "json", status=3).stdout)
    assert ("wall_ns", "regressed") in {(row["metric"], row["verdict"]) for row in rows}


def test_rounds_are_interleaved_in_random_order_with_equal_lengths(project):
    project.add_build("a-much-longer-name", 3)
    del project.config["builds"]["v2"]
    project.config["builds"]["v1"]["env"] = {"EXTRA": "some text"}
    script = 'echo "$1 $(tr -d "\\0" < /proc/$$/environ | wc -c)" >> "$STARTS"'
    project.add_program("p", ["sh", "-c", script, "sh", "{build}"], repeats=30)

    project.campaign()

    lines = project.log.read_text().splitlines()
    rounds = list(zip(lines[::2], lines[1::2], strict=True))
    assert len(rounds) == 31
    assert all(first != second for first, second in rounds)
    assert len(set(rounds)) == 2
    assert len({(len(line), line.split()[1]) for line in lines}) == 1


def test_programs_see_the_users_thread_settings_not_snakemakes(project):
    script = 'echo "${{OMP_NUM_THREADS-unset}} $MKL_NUM_THREADS"'
    project.add_program("p", ["sh", "-c", script])

    project.campaign(env={"MKL_NUM_THREADS": "7"})

    printed = {path.read_text() for path in project.cli.results.glob("runs/*/stdout")}
    assert printed == {"unset 7\n"}


def test_tmp_is_fresh_and_prepare_stdin_and_cwd_hold(project):
    project.write("data/words", "hello\n")
    project.add_program(
        "p",
        ["sh", "-c", 'mkdir "$1/once" && cat - "$1/prepared" words', "sh", "{tmp}"],
        prepare="echo ready > {tmp}/prepared",
        stdin="data/words",
        cwd="data",
    )
    project.measure()

    assert {run["status"] for run in project.cli.sql("FROM runs")} == {"ok"}
    printed = {path.read_text() for path in project.cli.results.glob("runs/*/stdout")}
    assert printed == {"hello\nready\nhello\n"}


def test_peak_memory_is_the_programs_own(cli):
    source = """#include <stdlib.h>
    #include <string.h>
    int main(int argc, char **argv) { long n = atol(argv[1]) << 20; memset(malloc(n), 1, n); }"""
    compile_c(source, cli.folder / "touch", "-O0", "-fno-builtin")
    for megabytes in (1, 64):
        cli("run", f"m{megabytes}", "--repeats", "1", "./touch", megabytes)

    rows = cli.sql("FROM cells JOIN measurements USING (run_id) WHERE metric = 'max_rss_bytes'")

    peak = {row["build"]: row["value"] / 2**20 for row in rows}
    assert 1 <= peak["m1"] < 5
    assert 64 <= peak["m64"] < 68


def test_each_rank_keeps_its_profile(project):
    require_profiler("callgrind")
    launcher = '#!/bin/sh\nPMI_RANK=1 "$@" & PMI_RANK=0 "$@"; wait\n'
    project.write("two-ranks", launcher, executable=True)
    del project.config["builds"]["v2"]
    project.add_program("p", launcher="./two-ranks", profilers=["callgrind"])
    project.measure()

    ranks = project.cli.sql("FROM rank_costs WHERE function = 'main' ORDER BY rank")
    (total,) = project.cli.sql("FROM costs WHERE function = 'main'")

    assert [row["rank"] for row in ranks] == [0, 1]
    assert total["self"] == sum(row["self"] for row in ranks)


@pytest.mark.parametrize(("other", "waits"), [("0", True), (None, True), ("1", False)])
def test_two_runs_never_share_a_gpu(other, waits, tmp_path, monkeypatch):
    from profmatrix.measure import machine

    monkeypatch.setattr(machine, "cache_folder", lambda: tmp_path)
    entered = threading.Event()

    def second_run():
        with machine.gpus_reserved(other):
            entered.set()

    with machine.gpus_reserved("0,2"):
        threading.Thread(target=second_run).start()
        assert entered.wait(0.2 if waits else 60) != waits
    assert entered.wait(60)


def test_a_program_sees_only_its_gpu(project):
    project.add_program("p", "printenv CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES", gpu=1)
    project.measure()

    assert {path.read_text() for path in project.cli.results.glob("runs/*/stdout")} == {"1\n1\n"}


def test_imports_in_a_config_are_builds(project):
    trace = (ROOT / "tests/profilers/perf/fixtures/strace.txt").read_text()
    project.write("traces/a.txt", trace)
    project.write("traces/b.txt", trace + "\n")
    project.config = {"imports": {"old": "traces/a.txt", "new": ["traces/b.txt"]}}

    project.campaign()

    assert project.cli.json("summary", "old") == project.cli.json("summary", "new") != []
    assert "Nothing has changed" in project.campaign().stderr
