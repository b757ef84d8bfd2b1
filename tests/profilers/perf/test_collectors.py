"""The real perf, strace and ltrace, through `profmatrix run`."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from itt_support import phases_program
from profmatrix import profilers
from profmatrix.cli import verbs
from profmatrix.profilers.common.base import Launch, Outcome
from profmatrix.store.batches import Batch
from support import ROOT, compile_c, require_profiler

TOOLS = ["perf-stat", "perf-record", "strace", "ltrace"]


def run(cli, profiler, *args, status=0, env=None):
    """`profmatrix run`, without the cost of a new Python."""
    require_profiler(profiler)
    words = ["run", "x", "--results", cli.results, "--profiler", profiler, "--repeats", 1]
    words += ["--stdin", os.devnull, *args]
    result = CliRunner().invoke(
        verbs, list(map(str, words)), env=env, standalone_mode=False, catch_exceptions=False
    )
    assert status in (None, result.return_value), result.stderr
    return result


def own_costs(cli, column="self"):
    rows = cli.sql(f"SELECT function, sum({column}) AS cost FROM costs GROUP BY ALL")
    return Counter({row["function"]: row["cost"] for row in rows})


def figure(cli, metric):
    (row,) = cli.sql(f"SELECT value FROM measurements WHERE metric IN ('{metric}', '{metric}:u')")
    return row["value"]


@pytest.mark.parametrize("profiler", TOOLS)
@pytest.mark.parametrize(("mode", "words"), [("abort", "SIGABRT"), ("seven", "status 7")])
def test_no_tool_hides_a_failure(cli, work, profiler, mode, words):
    assert words in run(cli, profiler, work, mode, status=1).stderr


def test_perf_stat_sees_a_signal_without_children_too(cli, work):
    result = run(cli, "perf-stat", "--no-follow-child", work, "abort", status=1)

    assert "SIGABRT" in result.stderr


@pytest.mark.parametrize("profiler", TOOLS)
def test_the_program_keeps_the_users_locale(cli, work, profiler):
    run(cli, profiler, work, "locale", env={"LC_ALL": "C.UTF-8"})

    assert [path.read_text() for path in cli.results.glob("runs/**/stdout")] == ["[C.UTF-8]\n"]


def test_perf_stat_gives_instructions_per_cycle_or_says_why_not(cli):
    loop = compile_c(ROOT / "config/examples/ipc/src/nops.c", cli.folder / "loop", "-O2")

    result = run(cli, "perf-stat", "--option", "args=-e minor-faults", loop, 1_000_000)

    assert figure(cli, "task-clock") > 0
    assert figure(cli, "minor-faults") > 0
    if (ipc := figure(cli, "instructions_per_cycle")) is None:
        assert re.search("so NULL: .*cycles", result.stderr)
    else:
        assert 0.5 < ipc < 16


def test_perf_record_equals_perf_report(tmp_path, work):
    tool, recorder = require_profiler("perf-record"), profilers.profiler("perf-record")
    raw, kept = tmp_path / "raw", tmp_path / "kept.data"
    raw.mkdir()
    options = recorder.options(args=("-e", "cpu-clock"))
    launch = Launch([str(work)], os.environ, tmp_path, raw, tool, options)
    subprocess.run(recorder.command(launch).argv, check=True, capture_output=True)
    kept.hardlink_to(raw / "perf.data")
    recorder.finish(launch, Outcome(0))
    batches = [item for item in recorder.read_raw(raw) if isinstance(item, Batch)]
    costs = [row for b in batches if b.table == "costs" for row in b.data.to_pylist()]

    def report(*flags):
        command = [tool.path, "report", "-i", kept, "--stdio", "-g", "none", "-t", "|", *flags]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rows = (line.split("|") for line in text.splitlines() if line[:1] not in "#")
        return [([cell.strip() for cell in row[:-1]], row[-1].strip()[4:]) for row in rows]

    theirs, ours = Counter(), Counter()
    for (period,), symbol in report("--no-children", "-F", "period,sym"):
        theirs["[unknown]" if symbol.startswith("0") else symbol] += int(period)
    for row in costs:
        ours[row["function"]] += row["self"]
    assert +ours == theirs
    assert {"in_main", "in_thread", "in_child"} <= theirs.keys()
    shares = {symbol: float(cells[0][:-1]) for cells, symbol in report("--children", "-s", "sym")}
    inclusive = next(r["inclusive"] for r in costs if r["function"] == "in_thread")
    assert 100 * inclusive / ours.total() == pytest.approx(shares["in_thread"], abs=0.01)


def test_dwarf_finds_the_stacks_that_frame_pointers_cannot(cli, build_work):
    program = build_work("-O1", "-fomit-frame-pointer")

    assert "were cut short" in run(cli, "perf-record", program).stderr
    cut_without = figure(cli, "stacks_cut_short")
    run(cli, "perf-record", "--option", "call_graph=dwarf", "--option", "args=-F 999", program)

    current = "run_id IN (SELECT run_id FROM cells)"
    stacks = [row["frames"] for row in cli.sql(f"SELECT frames FROM stacks WHERE {current}")]
    assert cut_without > 0.5
    assert any(frames[-2:] == ["main", "in_main"] for frames in stacks)


def test_a_stripped_binary_is_named(cli, build_work):
    assert "work is stripped" in run(cli, "perf-record", build_work("-s")).stderr


@pytest.mark.parametrize("api", ["ittnotify", "header"])
def test_perf_record_samples_only_the_region(cli, api):
    program = phases_program(cli.folder, api)
    with_comma = cli.folder / "a,b"  # perf splits its fifos' paths at one

    run(cli, "perf-record", "--start-paused", "--results", with_comma, program, 10**7, "thread")

    with_comma.rename(cli.results)
    costs = own_costs(cli)
    assert costs["compute_phase"] > 0
    assert costs["init_phase"] == costs["shutdown_phase"] == 0
    assert {row["name"] for row in cli.sql("SELECT name FROM spans")} == {"compute"}


def test_perf_stat_counts_only_the_region(cli):
    # Page faults, unlike times, are the same in every run: 1,000 in each of three phases.
    source = """#include <sys/mman.h>
    #include <unistd.h>
    #include "profmatrix_itt.h"
    static void phase(void) {
        for (int i = 0; i < 1000; i++)
            *(volatile char *)mmap(0, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    }
    int main(void) { phase(); profmatrix_resume(); phase(); profmatrix_pause(); phase(); }"""
    (header,) = (ROOT / "workflow").rglob("profmatrix_itt.h")
    program = compile_c(source, cli.folder / "faults", f"-I{header.parent}", "-ldl")

    run(cli, "perf-stat", "--start-paused", program)

    assert 1000 <= figure(cli, "page-faults") < 1050


@pytest.mark.parametrize("profiler", ["perf-stat", "perf-record"])
def test_a_region_that_is_never_resumed_is_a_failure(cli, work, profiler):
    result = run(cli, profiler, "--start-paused", work, "locale", status=1)

    assert "never resumed" in result.stderr


@pytest.mark.parametrize("profiler", ["strace", "ltrace"])
def test_counts_equal_the_tools_own_table(cli, read, work, profiler):
    run(cli, profiler, work)
    table = cli.folder / "table.txt"
    with (cli.folder / "out").open("w") as out:
        subprocess.run([profiler, "-f", "-c", "-o", table, work], stdout=out, check=True)

    # Whether a join has to wait depends on the scheduler.
    theirs = {r["function"]: r["calls"] for r in read(table)["costs"] if r["function"] != "futex"}
    rows = cli.sql("SELECT name, count(*) AS calls FROM spans WHERE name <> 'futex' GROUP BY ALL")
    assert {row["name"]: row["calls"] for row in rows} == theirs
    assert (theirs["getuid"], theirs["getgid"], theirs["getppid"]) == (3, 5, 7)


@pytest.mark.parametrize(
    ("profiler", "in_thread", "in_child"),
    [
        ("perf-record", "in_thread", "in_child"),
        ("strace", "getuid", "getgid"),
        ("ltrace", "getuid", "getgid"),
    ],
)
def test_without_children_threads_stay(cli, work, profiler, in_thread, in_child):
    run(cli, profiler, "--no-follow-child", work)

    assert own_costs(cli)[in_thread] > 0
    assert in_child not in own_costs(cli)


@pytest.mark.parametrize("start", ["exec", ""])
def test_ltrace_shows_the_program_behind_a_script_and_not_the_shell(cli, work, start):
    script = cli.folder / "wrapper"
    script.write_text(f'#!/bin/sh\nname=$(echo x)\n{start} "{work}"\nexit\n')
    script.chmod(0o755)

    run(cli, "ltrace", script)

    calls = own_costs(cli, "calls")
    assert (calls["getuid"], calls["getgid"], calls["getppid"]) == (3, 5, 7)
    assert calls.keys().isdisjoint({"malloc", "strlen", "sigaction"})


@pytest.mark.parametrize(("flag", "words"), [("-static", "statically"), ("-fno-plt", "-fno-plt")])
def test_calls_that_ltrace_cannot_see_are_no_empty_profile(cli, build_work, flag, words):
    try:
        program = build_work(flag)
    except subprocess.CalledProcessError:
        pytest.skip(f"the compiler cannot link with {flag}")

    assert words in run(cli, "ltrace", program, "locale", status=1).stderr


@pytest.mark.parametrize("profiler", TOOLS)
def test_attaching_leaves_the_process_running(cli, work, profiler):
    with subprocess.Popen([work, "forever"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            duration = 2 if profiler == "perf-record" else 0.7
            result = run(cli, profiler, "--pid", process.pid, "--duration", duration, status=None)
            assert process.poll() is None
        finally:
            process.kill()

    if "ptrace is forbidden" in result.stderr:
        pytest.skip(result.stderr)
    assert result.return_value == 0, result.stderr
    assert cli.sql("SELECT 1 FROM measurements WHERE value > 0")
    assert "cut off" not in result.stderr


def test_a_container_that_forbids_the_tools_has_its_setting_named(cli, work):
    for name in TOOLS:
        require_profiler(name)
    forbid = compile_c(Path(__file__).with_name("programs") / "forbid.c", cli.folder / "forbid")
    command = [forbid, Path(sys.executable).with_name("profmatrix"), "run", "x"]
    command += [f"--profiler={name}" for name in TOOLS]

    result = subprocess.run(
        [*command, work], cwd=cli.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )

    if result.returncode == 77:
        pytest.skip("this kernel has no seccomp filters")
    assert result.stderr.count("kernel.perf_event_paranoid") == 2
    assert result.stderr.count("kernel.yama.ptrace_scope") == 2
    assert result.returncode == 1
