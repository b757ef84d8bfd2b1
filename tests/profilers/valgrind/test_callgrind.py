"""The callgrind collector, with real valgrind."""

import platform
import re
import subprocess
from collections import Counter

import pytest

ANNOTATED = re.compile(r"^ *([\d,]+) +(.*?):(.*?)(?: \[.*\])?$", re.MULTILINE)
CALLED = re.compile(r"^ *[\d,]+ +> +.*?:(.*?) \(([\d,]+)x\)", re.MULTILINE)


def annotate(path, *flags):
    command = ["callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", *flags]
    output = subprocess.run([*command, path], capture_output=True, text=True, check=True).stdout
    return output.partition("file:function")[2]


def number(text):
    return int(text.replace(",", ""))


def test_costs_equal_callgrind_annotate(profile, work):
    run = profile("callgrind", work, "recurse")
    (raw,) = run.raw.glob("callgrind.*")
    own, calls, our_own, our_calls = Counter(), Counter(), Counter(), Counter()
    for cost, _, name in ANNOTATED.findall(annotate(raw)):
        own[name.removesuffix("'2")] += number(cost)
    for name, count in CALLED.findall(annotate(raw, "--tree=calling")):
        calls[name.removesuffix("'2")] += number(count)
    inclusive = Counter()
    for cost, _, name in ANNOTATED.findall(annotate(raw, "--inclusive=yes")):
        inclusive[name] = max(inclusive[name], number(cost))
    for row in run.rows("costs"):
        our_own[row["function"]] += row["self"]
        our_calls[row["function"]] += row["calls"]

    assert our_own == own
    assert our_calls == calls and calls["fib"] > 200
    for name in ("main", "fib", "spin"):
        assert run.by_function("inclusive")[name] == inclusive[name]
    assert run.figures == {"Ir": own.total()}
    spin_files = {row["file"] for row in run.rows("line_costs") if row["function"] == "spin"}
    assert {file.rpartition("/")[2] for file in spin_files} == {"work.c", "work_inlined.h"}


def test_the_total_repeats_whatever_the_results_folder_is_called(cli, profile, work):
    first = profile("callgrind", work, "recurse").figures
    cli.folder = cli.folder / "a somewhat longer 100%p name"

    assert profile("callgrind", work, "recurse").figures == first


def test_a_forked_child_does_not_repeat_its_parent(profile, work):
    inclusive = profile("callgrind", work, "fork").by_function("inclusive")

    assert inclusive["in_parent"] / inclusive["in_child"] == pytest.approx(1.5, rel=0.01)


def test_lines_do_not_depend_on_position_compression(profile, work):
    def line_costs(*options):
        rows = profile("callgrind", *options, work, "fork").rows("line_costs")
        costs = Counter()
        for row in rows:  # the loader and libc share some functions' names and lines
            costs[row["function"], row["file"], row["line"]] += row["self"]
        return costs

    assert line_costs() == line_costs("--option", "args=--compress-pos=no")


def test_children_can_be_left_out(profile, work):
    own = profile("callgrind", "--no-follow-child", work, "fork").by_function()

    assert "in_parent" in own and "in_child" not in own


@pytest.mark.parametrize(
    "args",
    [
        "--separate-threads=yes --dump-every-bb=8000",
        "--separate-threads=yes --combine-dumps=yes --dump-every-bb=8000",
        "--dump-instr=yes --collect-jumps=yes --cache-sim=yes --separate-callers=2",
    ],
)
def test_callgrinds_own_options_change_no_cost(profile, work, args):
    run = profile("callgrind", "--option", f"args={args}", work, "threads")
    rows = {row["function"]: row for row in run.rows("costs") if row["metric"] == "Ir"}

    assert rows["spin"]["calls"] == 2
    assert rows["in_thread"]["inclusive"] == rows["in_thread"]["self"] + rows["spin"]["self"]
    assert not [row for row in run.rows("findings") if row["kind"] == "warning"]


@pytest.mark.parametrize("start", ["exec ", ""])
def test_the_program_behind_a_wrapper_is_profiled(profile, work, wrapper, start):
    own = profile("callgrind", wrapper(f"{start}{work} fork\ntrue")).by_function()

    assert max(own, key=own.get) == "spin"


def test_an_exec_that_is_not_followed_is_a_failure(profile, work, wrapper):
    run = profile("callgrind", "--no-follow-child", wrapper(f"exec {work}"), fails=True)

    assert "starts the program with exec" in run.output


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction is x86's")
@pytest.mark.parametrize("profiler", ["callgrind", "memcheck"])
def test_an_unknown_instruction_fails_even_where_a_wrapper_hides_it(
    profile, work, wrapper, profiler
):
    run = profile(profiler, wrapper(f"{work} avx512\ntrue"), fails=True)

    assert "-march=native" in run.output


def test_an_unknown_system_call_gets_a_warning(profile, work):
    assert "does not know system call 999" in profile("callgrind", work, "new-syscall").output


def test_a_crash_keeps_its_signal(profile, work):
    assert profile("callgrind", work, "abort", fails=True).rows("runs")[0]["exit_code"] == -6


def test_valgrinds_own_complaint_is_the_message(profile, work):
    run = profile("callgrind", "--option", "args=--no-such-option", work, fails=True)

    assert "Unknown option: --no-such-option" in run.rows("runs")[0]["message"]


def test_a_stripped_program_gets_a_warning(profile, build_work):
    assert (
        "without a symbol, mostly in work" in profile("callgrind", build_work("-s"), "fork").output
    )


def test_spinning_is_not_called_exact(profile, work):
    run = profile("callgrind", work, "yield")

    assert "spin loop" in run.output
    assert not run.rows("measurements")[0]["exact"]
