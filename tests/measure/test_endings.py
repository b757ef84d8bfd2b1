"""`exit_codes`, `expect` and `terminal`, under `time` and under the tools."""

import pytest

from profmatrix.config.loader import load_campaign
from profmatrix.errors import InputError
from support import compile_c, require_profiler

PROFILERS = ["time", "callgrind", "massif", "perf-stat", "perf-record", "strace", "ltrace"]
# It reports whether it is on a terminal, repeats its input, and exits with its argument.
PROGRAM = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int all = isatty(0) && isatty(1) && isatty(2) && open("/dev/tty", O_RDWR) >= 0;
    printf("%s\n", all ? getenv("TERM") : "files");
    for (int c; (c = getchar()) != EOF;) putchar(c);
    for (volatile int i = 0; i < 2000000; i++) {}
    return atoi(argv[1]);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c(PROGRAM, tmp_path_factory.mktemp("endings") / "program")


@pytest.fixture
def lone(project):
    del project.config["builds"]["v2"]
    project.config["repeats"] = 1
    return project


def endings(project):
    project.measure()
    runs = project.cli.sql("FROM cells JOIN runs USING (run_id)")
    return {run["program"]: (run["status"], run["exit_code"]) for run in runs}


def printed(project):
    (path,) = project.cli.results.glob("runs/*/stdout")
    return path.read_bytes()


@pytest.mark.parametrize("profiler", PROFILERS)
def test_every_profiler_ends_as_the_program_is_meant_to(lone, program, profiler):
    require_profiler(profiler)
    lone.config["profilers"] = [profiler]
    lone.add_program("listed", f"{program} 1", exit_codes=[0, 1], terminal=True, expect="^xterm$")
    lone.add_program("unlisted", f"{program} 0", exit_codes=1)
    lone.add_program("silent", f"{program} 0", expect="^xterm$")

    assert endings(lone) == {
        "listed": ("ok", 1),
        "unlisted": ("failed", 0),
        "silent": ("failed", 0),
    }
    assert lone.cli.sql(
        """FROM cells WHERE program = 'listed'
        AND run_id IN (SELECT run_id FROM costs UNION SELECT run_id FROM measurements)"""
    )


@pytest.mark.parametrize("profiler", ["callgrind", "perf-stat", "perf-record", "strace", "ltrace"])
def test_a_tools_own_failure_is_no_listed_exit_code(lone, program, profiler):
    require_profiler(profiler)
    lone.config["profilers"] = {profiler: {"args": "--no-such-option"}}
    lone.add_program("p", f"{program} 1", exit_codes=[0, 1, 129])

    assert endings(lone)["p"][0] == "failed"


def test_each_rank_may_end_with_a_listed_code(lone, program):
    require_profiler("callgrind")
    for name, code in (("listed", 3), ("unlisted", 4)):
        keys = {"launcher": "env", "exit_codes": [3], "profilers": ["callgrind"]}
        lone.add_program(name, f"{program} {code}", **keys)

    assert endings(lone) == {"listed": ("ok", 3), "unlisted": ("failed", 4)}


def test_prepare_has_to_exit_with_0_and_has_no_terminal(lone):
    lone.add_program("p", "false", exit_codes=[1], prepare="false")
    lone.add_program("q", "true", terminal=True, prepare="! test -t 1")

    assert endings(lone) == {"p": ("failed", 1), "q": ("ok", 0)}


def test_expect_holds_for_every_round(lone):
    script = 'echo >> "$STARTS"; test "$(wc -l < "$STARTS")" = 3 || echo converged'
    lone.add_program("p", ["sh", "-c", script], expect="converged", repeats=5)
    lone.measure()

    (run,) = lone.cli.sql("FROM runs")
    assert (run["status"], run["rounds"]) == ("failed", 1)
    assert "converged" in run["message"]


def test_input_is_typed_into_the_terminal_and_long_output_is_kept(lone, program):
    text = "".join(f"line {number}\n" for number in range(20_000)) + "unfinished"
    lone.write("typed", text)
    lone.add_program("p", f"{program} 0", terminal=True, stdin="typed", timeout=100)
    lone.measure()

    assert printed(lone) == f"xterm\n{text}".encode()


def test_a_line_editor_sees_the_end_of_its_input(lone):
    lone.write("typed", "echo $((6 * 7))\n")
    keys = {"terminal": True, "stdin": "typed", "expect": "42", "timeout": 60}
    lone.add_program("p", "bash --norc +o history", env={"HISTFILE": ""}, **keys)

    assert endings(lone) == {"p": ("ok", 0)}


def test_a_timeout_ends_all_that_runs_on_a_terminal(lone):
    lone.add_program("p", ["sh", "-c", "sleep 600 & yes"], terminal=True, timeout=0.2)

    assert endings(lone)["p"][0] == "timeout"
    assert not lone.processes()


@pytest.mark.parametrize(
    "keys",
    [{"exit_codes": [0, 1]}, {"expect": "p"}, {"terminal": True}, {"pairing": "shared-core"}],
)
def test_each_key_counts_in_a_runs_key(project, keys):
    project.add_program("p")
    project.measure()
    project.add_program("p", **keys)

    assert project.measure()
    assert not project.measure()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exit_codes": []}, "exit_codes is empty"),
        ({"exit_codes": [256]}, "exit_codes cannot be"),
        ({"expect": "("}, "expect is not a valid regex"),
        ({"pairing": "shared"}, "'interleaved' or 'shared-core'"),
    ],
)
def test_bad_values_are_refused(project, keys, message):
    project.add_program("p", **keys)

    with pytest.raises(InputError, match=message):
        load_campaign(project.save())
