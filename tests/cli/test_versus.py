"""`versus`, and commands as people type them."""

import json

import pytest
from click.testing import CliRunner

from profmatrix.campaign.commands import needs_shell
from profmatrix.campaign.single import command_side
from profmatrix.cli.versus import command
from profmatrix.errors import InputError
from profmatrix.measure.execution import Executor
from support import compile_c, require_profiler

WORK = """
#include <stdlib.h>
volatile long sink;
void steady(void) { for (long i = 0; i < 100000; i++) sink += i; }
void growing(long count) { for (long i = 0; i < count; i++) sink += i; }
int main(int argc, char **argv) { steady(); growing(atol(argv[1]) * 1000000); }
"""


@pytest.fixture
def versus(cli, monkeypatch):
    """On a clock by which a command takes as many milliseconds as its last word says."""
    execute = Executor.execute

    def timed(executor, raw, census=False):
        outcome, last = execute(executor, raw, census), executor.argv[-1]
        if last.isdigit():
            executor.ending = executor.ending._replace(wall_ns=int(last) * 10**6)
        return outcome

    def invoke(*args):
        return CliRunner().invoke(command, args, standalone_mode=False, catch_exceptions=False)

    monkeypatch.setattr(Executor, "execute", timed)
    monkeypatch.chdir(cli.folder)
    return invoke


def headlines(result):
    return [row for row in json.loads(result.stdout) if row["metric"] == "wall_ns"]


def test_each_command_is_interleaved_with_the_first_until_the_verdict_is_clear(versus, cli):
    (cli.folder / "log.sh").write_text('echo "$1" >> log')

    result = versus("sh log.sh 50", "sh log.sh 60", "sh log.sh 25", "--format=json")

    rows = headlines(result)
    assert [(row["candidate_build"], row["verdict"], row["paired"]) for row in rows] == [
        ("B", "regressed", True),
        ("C", "improved", True),
    ]
    assert [row["ratio"] for row in rows] == pytest.approx([1.2, 0.5])
    started = (cli.folder / "log").read_text().split()
    rounds = [sorted(pair) for pair in zip(started[::2], started[1::2], strict=True)]
    first, second = (row["rounds"] + 1 for row in rows)
    assert rounds == [["50", "60"]] * first + [["25", "50"]] * second
    assert max(row["rounds"] for row in rows) <= 10
    assert {path.name for path in cli.folder.iterdir()} == {"log", "log.sh"}


def test_the_verdict_is_said_in_words_and_gates_only_on_request(versus):
    result = versus("true 50", "true 60")
    assert "B: true 60\n\nB is slower: it takes 1.200× as long as A." in result.stdout
    assert result.return_value == 0

    result = versus("true 50", "true 60", "--threshold=25%", "--fail-on-regression", "--format=md")
    assert "- B is as fast as A, within 25%." in result.stdout
    assert result.return_value == 0
    assert versus("true 50", "true 60", "--strict").return_value == 3
    assert versus("true 50", "true 60", "--repeats=2", "--fail-on-regression").return_value == 4
    assert versus("echo a 50", "echo b 50", "--same-output", "--strict").return_value == 4


def test_a_profiler_names_the_culprit_and_the_runs_can_be_kept(versus, cli):
    require_profiler("callgrind")
    compile_c(WORK, cli.folder / "work")

    commands = "./work 1", "./work 3"
    result = versus(*commands, "--profiler=callgrind", "--results=results", "--format=json")

    assert headlines(result)[0]["culprit"] == "growing"
    assert cli.sql("SELECT build, subject FROM builds ORDER BY 1") == [
        {"build": "A", "subject": commands[0]},
        {"build": "B", "subject": commands[1]},
    ]


def test_a_pipe_gets_every_command_a_shell(versus, cli):
    (cli.folder / "words").write_text("b\na\n")

    versus("sort", "sort | cat", "--stdin=words", "--repeats=1", "--results=results")

    assert {run["command"][0] for run in cli.sql("FROM runs")} == {"/bin/sh"}
    assert {path.read_text() for path in cli.results.glob("runs/*/stdout")} == {"a\nb\n"}


def test_a_failing_command_shows_its_errors_unless_its_status_is_listed(cli):
    commands = "true", "ls no-such-file"

    assert "B | ls: " in cli("versus", *commands, "--repeats=1", status=1).stderr
    cli("versus", *commands, "--repeats=1", "--exit-code=2")


@pytest.mark.parametrize(
    ("second", "message"),
    [("no-such-tool -v", "no such executable"), ("echo 'a", "closing quotation"), (" ", "empty")],
)
def test_a_bad_command_is_refused(versus, second, message):
    with pytest.raises(InputError, match=message):
        versus("true", second)


@pytest.mark.parametrize(
    "text", ["a | b", "a>b", "a; b", "X=1 a", "a *.c", "a ~/b", 'a "$HOME"', "a `b`", "a 'b' && c"]
)
def test_what_a_shell_would_expand_needs_one(text):
    assert needs_shell(text)


@pytest.mark.parametrize(
    "text", ["a --b=c", "a 'b | $c'", 'a "b > *" c', r"a b\;", "a HEAD~1", """a -c 'f("$x")'"""]
)
def test_quoted_syntax_needs_no_shell(text):
    assert not needs_shell(text)


@pytest.mark.parametrize(
    ("argv", "advice"),
    [
        (["sort -n data"], "Leave out its quotes: -- sort -n data"),
        (["./a " + "b" * 300, "c d"], "b 'c d'"),
        (["sort data | uniq"], "-- sh -c 'sort data | uniq'"),
    ],
)
def test_a_whole_command_as_one_word_gets_advice(argv, advice):
    with pytest.raises(InputError) as refusal:
        command_side(argv, None)

    assert refusal.value.hint.endswith(advice)
