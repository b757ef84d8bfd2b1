"""ITT regions and tasks under callgrind."""

import subprocess

import pytest

from itt_support import HEADER_FOLDER, phases_program
from profmatrix.profilers.common import itt
from support import compile_c, require_profiler

PHASES = {"init_phase", "compute_phase", "shutdown_phase"}


@pytest.fixture(scope="module", params=["ittnotify", "header"])
def phases(request, tmp_path_factory):
    require_profiler("callgrind")
    return phases_program(tmp_path_factory.mktemp("phases"), request.param)


@pytest.mark.parametrize("mode", ["plain", "thread", "fork"])
def test_only_the_region_shows_and_only_once(profile, phases, mode):
    run = profile("callgrind", "--start-paused", phases, 100_000, mode)
    own = run.by_function()

    assert own.keys() & PHASES == {"compute_phase"}
    assert run.by_function("calls")["compute_phase"] == 1
    assert own["compute_phase"] > 0.9 * run.figures["Ir"]
    assert [(row["kind"], row["name"]) for row in run.rows("spans")] == [("marker", "compute")]


def test_without_start_paused_all_shows_and_tasks_are_markers(profile, phases):
    run = profile("callgrind", phases, 1000)
    init, compute = sorted(run.rows("spans"), key=lambda row: row["start_ns"])

    assert run.by_function().keys() >= PHASES
    assert (init["name"], compute["name"]) == ("init", "compute")
    assert init["start_ns"] < init["end_ns"] < compute["start_ns"] < compute["end_ns"]
    assert init["category"] == ("phases" if "ittnotify" in phases.name else "profmatrix")
    assert profile("callgrind", phases, 1000).figures == run.figures


def test_a_region_that_is_never_resumed_is_a_failure(profile, phases):
    run = profile("callgrind", "--start-paused", phases, 1000, "never", fails=True)

    assert "did not call __itt_resume()" in run.output


def test_a_program_without_itt_calls_is_told_what_it_needs(profile, work):
    assert "profmatrix_itt.h" in profile("callgrind", "--start-paused", work, fails=True).output


def test_the_program_runs_without_a_profiler(phases):
    assert subprocess.run([phases, "10"]).returncode == 0


def test_odd_tasks_survive_closed_descriptors(profile, tmp_path):
    require_profiler("callgrind")
    source = r"""
        #include <profmatrix_itt.h>
        #include <unistd.h>
        int main() {
            profmatrix_task_end();
            profmatrix_task_begin("a\tb\n\"c\" \xff");
            for (int fd = 3; fd < 1000; fd++) close(fd);
            for (int i = 0; i < 257; i++) profmatrix_task_begin("deep");
            for (int i = 0; i < 258; i++) profmatrix_task_end();
        }"""
    program = compile_c(source, tmp_path / "odd", f"-I{HEADER_FOLDER}", "-ldl", "-pthread")

    run = profile("callgrind", program)

    assert [row["name"] for row in run.rows("spans")] == ["deep"] * 255 + ['a b "c" \ufffd']
    assert "2 ITT tasks" in run.output


def test_the_collector_needs_valgrinds_headers_only_for_callgrind():
    includes = subprocess.run(["cc", "-M", itt.SOURCE], capture_output=True, text=True, check=True)

    assert "valgrind/callgrind.h" not in includes.stdout
