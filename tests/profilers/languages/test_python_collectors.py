"""py-spy and cprofile on real Python programs."""

import json
import subprocess
import sys

import pytest

from support import require_profiler

LIBRARY = '''
import time

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))

class Reader:
    """Its text is no code:
def __init__(self):
"""
    def __init__(self):
        spin(0.08)

class Writer:
    @staticmethod
    def __init__():
        total = 0
        for number in range(STEPS):
            total += number
'''
SCRIPT = """
import os, sys, threading
from shop import parts

def in_thread():
    parts.spin(0.08)

def in_child():
    parts.spin(0.08)

if __name__ == "__main__":
    parts.Reader()
    parts.Writer()
    if "more" in sys.argv:
        if os.fork() == 0:
            in_child()
            os._exit(0)
        os.wait()
        thread = threading.Thread(target=in_thread)
        thread.start()
        thread.join()
    print(__name__, sys.argv[1:])
    sys.exit(7 if "fail" in sys.argv else 0)
"""
BOTH = pytest.mark.parametrize("profiler", ["cprofile", "py-spy"])


def checkout(project, name, steps=10, shift=0):
    project.write(f"out/{name}/shop/__init__.py", "")
    project.write(f"out/{name}/shop/parts.py", "\n" * shift + f"STEPS = {steps}" + LIBRARY)
    project.write(f"out/{name}/main.py", f"#!{sys.executable}" + SCRIPT, executable=True)


def profile(project, profiler, command, **options):
    require_profiler(profiler)
    checkout(project, "v1")
    del project.config["builds"]["v2"]
    project.config["profilers"] = {profiler: options}
    project.add_program("shop", command.replace("python ", f"{sys.executable} "))
    project.measure()
    (run,) = project.cli.sql("SELECT * FROM runs")
    return run, {row["function"]: row for row in project.cli.sql("SELECT * FROM costs")}


@BOTH
def test_two_checkouts_blame_one_of_two_methods_of_one_name(project, profiler):
    require_profiler(profiler)
    checkout(project, "v1")
    checkout(project, "v2", steps=12_000_000, shift=9)
    project.config["profilers"] = {profiler: {}}
    project.add_program("shop", f"{sys.executable} {{build}}/main.py")

    project.measure()

    rows = project.cli.sql("SELECT * FROM comparisons")
    assert {row["culprit"] for row in rows} - {None} == {"Writer.__init__ (shop/parts.py)"}
    (spin,) = (row for row in rows if row["name"] == "spin (shop/parts.py)")
    assert spin["baseline"] and spin["candidate"]
    modules = project.cli.sql("SELECT module, file FROM costs WHERE function LIKE 'spin %'")
    files = {str(project.folder / "out" / name / "shop/parts.py") for name in ("v1", "v2")}
    assert {row["module"] for row in modules} == {row["file"] for row in modules} == files


@BOTH
def test_threads_and_forked_children_count_once(project, profiler):
    run, costs = profile(project, profiler, "{build}/main.py more")

    assert run["status"] == "ok"
    assert {"in_thread (main.py)", "in_child (main.py)"} <= costs.keys()
    assert not any("sitecustomize" in name for name in costs)
    if profiler == "cprofile":
        assert costs["spin (shop/parts.py)"]["calls"] == 3
        assert costs["Reader.__init__ (shop/parts.py)"]["calls"] == 1
    output = project.cli.results / "runs" / run["run_id"] / "stdout"
    assert output.read_text() == "__main__ ['more']\n"


def test_py_spys_samples_add_up_to_the_cpu_time(project):
    project.write("out/v1/spin.py", "import time\nwhile time.process_time() < 0.5: pass")

    _, costs = profile(project, "py-spy", "python {build}/spin.py")

    assert 0.25e9 < sum(row["self"] for row in costs.values()) < 0.55e9


def test_a_pools_workers_count_although_it_terminates_them(project):
    project.write(
        "out/v1/pool.py",
        "import multiprocessing, time\n"
        "def work(done): done.release(); time.sleep(600)\n"
        "done = multiprocessing.Semaphore(0)\n"
        "worker = multiprocessing.get_context('fork').Process(target=work, args=[done])\n"
        "worker.start(); done.acquire(); worker.terminate(); worker.join()\n"
        "assert worker.exitcode == -15",
    )

    run, costs = profile(project, "cprofile", "python {build}/pool.py")

    assert (run["status"], costs["work (pool.py)"]["calls"]) == ("ok", 1)


def test_children_can_be_left_out(project):
    _, costs = profile(project, "cprofile", "{build}/main.py more", follow_children=False)

    assert "in_thread (main.py)" in costs
    assert "in_child (main.py)" not in costs


@BOTH
def test_the_exit_status_is_the_programs(project, profiler):
    run, _ = profile(project, profiler, "python {build}/main.py fail")

    assert (run["status"], run["exit_code"]) == ("failed", 7)


def test_a_module_runs_under_its_own_pythonpath(project):
    _, costs = profile(project, "cprofile", "env PYTHONPATH={build} python -m main")

    assert costs["Reader.__init__ (shop/parts.py)"]["calls"] == 1


@pytest.mark.parametrize("command", ["true", "python -I -c pass"])
def test_a_run_without_a_profile_fails_and_says_why(project, command):
    run, _ = profile(project, "cprofile", command)

    assert run["status"] == "failed"
    assert "no Python process was profiled" in run["message"]


def test_the_programs_own_sitecustomize_still_runs(project):
    project.write("out/v1/site/sitecustomize.py", "MARK = 3")
    check = "import sitecustomize, sys; sys.exit(sitecustomize.MARK)"
    command = f"env PYTHONPATH={{build}}/site python -c {json.dumps(check)}"

    assert profile(project, "cprofile", command)[0]["exit_code"] == 3


def test_native_frames_on_request(project):
    _, costs = profile(project, "py-spy", "python {build}/main.py more", native=True)

    assert "spin (shop/parts.py)" in costs
    assert any(".so" in (row["module"] or "") for row in costs.values())


def test_attaching_leaves_the_process_running(cli):
    require_profiler("py-spy")
    script = cli.folder / "server.py"
    script.write_text(
        "import ctypes\n"
        "ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)\n"
        "class Server:\n def serve(self):\n  print(flush=True)\n  while True: pass\n"
        "Server().serve()"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            cli("run", "live", "--profiler", "py-spy", "--pid", server.pid, "--duration", 2)
            assert server.poll() is None
        finally:
            server.kill()

    top = cli.sql("SELECT function FROM costs ORDER BY self DESC LIMIT 1")
    assert top == [{"function": "Server.serve (server.py)"}]
