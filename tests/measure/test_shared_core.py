"""`pairing: shared-core`, and the programs for which it must give way to interleaved rounds."""

import pytest

from profmatrix.measure import shared_core
from profmatrix.measure.execution import Executor
from support import compile_c

# It spins for MS of CPU time. Given a file, it logs there the CPU that it is pinned to.
PROGRAM = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static void *spin(void *unused) {
    struct timespec used;
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    while (used.tv_nsec < MS * 1000000L);
    return unused;
}
int main(int argc, char **argv) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    int is_pinned = CPU_COUNT(&cpus) == 1;
    pthread_t other;
    EXTRA;
    spin(0);
    if (argc > 1) fprintf(fopen(argv[1], "a"), "%d\n", is_pinned ? sched_getcpu() : -1);
}
"""


@pytest.fixture
def compared(project):
    def measure(extra="", milliseconds=30, command="{build}/work", **keys):
        for build, ms, code in (("v1", 30, ""), ("v2", milliseconds, extra)):
            output = project.folder / "out" / build / "work"
            compile_c(PROGRAM, output, f"-DMS={ms}", f"-DEXTRA={code}", "-pthread")
        project.config |= {"pairing": "shared-core", "repeats": 7}
        project.add_program("work", command, **keys)
        project.measure()
        return project.cli.sql("FROM comparisons WHERE is_headline")[0]

    return measure


@pytest.fixture
def sure_to_suit(monkeypatch):
    """On a busy machine the trial may doubt any program."""
    monkeypatch.setattr(shared_core, "_blind_spots", lambda alone: iter(()))


def test_both_sides_run_on_one_core_and_cpu_time_is_judged(
    compared, project, sure_to_suit, monkeypatch
):
    monkeypatch.setattr(shared_core, "_was_late", lambda *_: False)

    row = compared(milliseconds=45, command="{build}/work {build}/cpus")

    assert (row["metric"], row["verdict"], row["gates"]) == ("cpu_ns", "regressed", True)
    assert (row["paired"], row["rounds"]) == (True, 7)
    assert row["ratio"] == pytest.approx(1.5, abs=0.1)
    assert not project.cli.sql("FROM measurements WHERE metric = 'wall_ns'")
    logs = [(project.folder / f"out/{build}/cpus").read_text().split() for build in ("v1", "v2")]
    assert len({cpu for log in logs for cpu in log[-7:]} - {"-1"}) == 1


def test_both_have_started_before_either_is_waited_for(compared, sure_to_suit, monkeypatch):
    calls = []
    for name in ("_start", "_wait"):

        def logged(*args, _name=name, _real=getattr(Executor, name), **keys):  # noqa: B008
            calls.append(_name)
            return _real(*args, **keys)

        monkeypatch.setattr(Executor, name, logged)

    compared()

    assert "_start _start _wait _wait" in " ".join(calls)


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ("usleep(30000)", shared_core.WAITS),
        ('system("sleep 0.03")', shared_core.WAITS),
        ("pthread_create(&other, 0, spin, 0)", shared_core.PARALLEL),
    ],
)
def test_what_cpu_time_cannot_show_is_interleaved(compared, extra, reason):
    row = compared(extra)

    assert (row["metric"], row["rounds"]) == ("wall_ns", 7)
    assert reason in row["note"]


def test_a_side_that_costs_more_with_a_neighbour_is_interleaved(
    compared, sure_to_suit, monkeypatch
):
    together = Executor.execute_together

    def thrashing(executors, cpu):
        outcomes = together(executors, cpu)
        for each in executors:
            each.ending = each.ending._replace(cpu_ns=each.ending.cpu_ns * 2)
        return outcomes

    monkeypatch.setattr(Executor, "execute_together", thrashing)
    row = compared()

    assert row["metric"] == "wall_ns"
    assert shared_core.DISTURBED in row["note"]


def test_a_wait_that_the_trial_missed_ends_the_shared_rounds(compared, project, sure_to_suit):
    count = 'FILE *log = fopen("count", "a"); if (is_pinned) fputc(0, log)'
    row = compared(f"{count}; if (is_pinned && ftell(log) == 6) sleep(3)", observe=False)

    assert (row["metric"], row["rounds"]) == ("wall_ns", 7)
    assert shared_core.WAITS in row["note"]
    assert not project.cli.sql("FROM measurements WHERE metric = 'cpu_ns'")


def test_sides_that_write_one_file_never_run_at_once(compared):
    assert shared_core.WRITES in compared(command="{build}/work written")["note"]


def test_printed_metrics_are_never_measured_beside_a_neighbour(compared):
    row = compared(command="{build}/app 5", metrics={"rate": {"regex": r"(\d)"}})

    assert row["metric"] == "wall_ns"
    assert "`metrics`" in row["note"]


def test_a_failing_side_is_a_failure_and_no_objection(compared):
    row = compared("return 3")

    assert row["status"] == "failed"
    assert "status 3" in row["note"]
    assert "shared core" not in row["note"]
