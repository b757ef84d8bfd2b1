"""Locks hold on NFSv4 and on file systems without any, as no_locks.c plays them."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import compile_c

TIMES = "real 1.00\nuser 1.00\nsys 0.00\n"
FAILURES = {"nfs4": 0, "ENOSYS": errno.ENOSYS, "ENOLCK": errno.ENOLCK, "ENOTSUP": errno.ENOTSUP}
HOLDER = """
import sys
from pathlib import Path
from profmatrix.measure.machine import gpus_reserved
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import sole_campaign, sole_writer, writing
from profmatrix.store.runs import draft_run
folder = ResultsFolder.create(Path("results"))
with {}:
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="session")
def _library(tmp_path_factory):
    output = tmp_path_factory.mktemp("locks") / "no_locks.so"
    return compile_c(Path(__file__).with_name("no_locks.c"), output, "-shared", "-fPIC")


@pytest.fixture
def mount(_library, tmp_path):
    """The environment in which the test's folder, with the cache in it, is of this kind."""
    return lambda kind: {
        "LD_PRELOAD": str(_library),
        "LOCKS_UNDER": str(tmp_path),
        "LOCKS_FAIL": str(FAILURES[kind]),
        "PROFMATRIX_CACHE": str(tmp_path / "cache"),
    }


@pytest.fixture
def start(tmp_path):
    """A process that prints `held` once it holds these, and lets go when its input ends."""
    started = []

    def holder(env, locks):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [sys.executable, "-c", HOLDER.format(locks)]
        started.append(subprocess.Popen(argv, cwd=tmp_path, env=os.environ | env, **pipes))
        return started[-1]

    yield holder
    for process in started:
        with process:
            process.kill()


def holds(process):
    return process.stdout.readline() == b"held\n"


@pytest.mark.parametrize("kind", FAILURES)
def test_drafts_stay_while_their_writer_lives_and_go_once_it_is_killed(cli, mount, start, kind):
    env, draft = mount(kind), cli.results / "work/drafts/first"
    first = start(env, "sole_campaign(folder), draft_run(folder, 'first')")
    assert holds(first)

    second = start(env, "writing(folder)")
    assert holds(second)
    assert b"another campaign" in start(env, "sole_campaign(folder)").communicate()[1]
    assert b"is writing here" in start(env, "sole_writer(folder)").communicate()[1]
    assert draft.exists()

    for process in (first, second):
        process.kill()
        process.wait()
    assert start(env, "sole_campaign(folder)").communicate() == (b"held\n", b"")
    assert not draft.exists()
    assert not list(cli.results.glob("work/writers.lock-*"))


@pytest.mark.parametrize("kind", ["nfs4", "ENOLCK"])
def test_a_gpu_has_one_run_at_a_time(mount, start, tmp_path, kind):
    env = mount(kind)
    on_one, on_other = start(env, "gpus_reserved('0')"), start(env, "gpus_reserved('1')")
    assert holds(on_one)
    assert holds(on_other)

    # Each can open this file only if it has waited until the file was there.
    waiters = [start(env, f"gpus_reserved({gpus!r}), open('free')") for gpus in ("0,2", None)]
    with pytest.raises(subprocess.TimeoutExpired):
        waiters[0].wait(1)
    (tmp_path / "free").touch()
    on_one.kill()
    on_one.wait()
    on_other.communicate()

    for waiter in waiters:
        waiter.stdin.close()
    assert [waiter.wait(120) for waiter in waiters] == [0, 0]


@pytest.mark.parametrize("kind", ["ENOLCK", "ENOTSUP"])
def test_the_database_is_made_and_kept_where_duckdb_gets_no_lock(cli, mount, kind):
    (cli.folder / "times.txt").write_text(TIMES)
    for name in ("a", "b"):
        cli("import", name, "times.txt", env=mount(kind))
    made = (cli.results / "results.duckdb").stat()

    assert [row["build"] for row in cli.json("list", env=mount(kind))] in (["a", "b"], ["b", "a"])
    assert (cli.results / "results.duckdb").stat().st_mtime_ns == made.st_mtime_ns


def test_a_campaign_runs_without_locks(project, mount):
    project.config["builds"]["v2"] = {"source": "out/v2", "command": "cp app {out}"}
    project.add_program("sort")

    assert "sort" in project.campaign(env=mount("ENOLCK")).stdout
