"""What perf stat and perf record share: finding perf, and saying why the kernel refuses it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path

from profmatrix.profilers.common import itt
from profmatrix.profilers.common.base import Launch, Outcome, Tool, Unavailable, run_tool

INSTALL_HINT = (
    "apt install linux-perf (Debian) or linux-tools-generic (Ubuntu), or conda's linux-perf"
)
_REFUSED = re.compile(
    "perf_event_paranoid|No permission to enable|Access to performance monitoring"
    "|sys_perf_event_open|No kernel.* support configured"
)
_FIFO_FOLDER = ".fifos"
_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def locate_perf() -> Tool:
    path = shutil.which("perf")
    if path is None:
        raise Unavailable(f"perf is not installed: {INSTALL_HINT}")
    version = re.search(r"perf version (\d+(\.\d+)+)?", run_tool([path, "--version"]).stdout)
    if version is None:
        # Ubuntu's perf is a script that looks for a binary of the running kernel's version.
        raise Unavailable(f"{path} has no perf for this kernel: install linux-tools-$(uname -r)")
    probe = run_tool([path, "stat", "-x,", "-e", "task-clock", "--", path, "--version"])
    if not re.search(r"^\d.*task-clock", probe.stderr, re.MULTILINE):
        raise Unavailable(_refusal())
    return Tool(path, version[1] or "unknown")


def why_perf_failed(outcome: Outcome) -> str:
    """The cause, for an execution that left no data."""
    if _REFUSED.search(outcome.stderr):
        return _refusal()
    lines = [line.strip() for line in outcome.stderr.partition("Usage:")[0].splitlines()]
    said = " ".join([line for line in lines if line][-3:])
    return f"perf recorded nothing: {said}" if said else "perf recorded nothing"


def _refusal() -> str:
    if not os.access(_PARANOID, os.R_OK):
        return "this kernel has no perf events (kernel.perf_event_paranoid is absent)"
    level = int(_PARANOID.read_text())
    if level > 2:
        return (
            f"kernel.perf_event_paranoid is {level}, which forbids perf: set it to 2 or less "
            "with sysctl; a container may also need --cap-add PERFMON"
        )
    return (
        f"perf_event_open is forbidden here. kernel.perf_event_paranoid is {level}, which allows "
        "user-mode events of your own processes; a container also needs --cap-add PERFMON, or a "
        "seccomp profile that allows the call"
    )


def region_control(launch: Launch) -> tuple[list[str], dict[str, str]]:
    """perf's flags and the program's environment, so that ITT calls switch the counting."""
    if not launch.options.start_paused:
        return [], {}
    folder = launch.raw / _FIFO_FOLDER
    if "," in str(folder):  # perf splits the two paths at a comma
        folder.symlink_to(tempfile.mkdtemp(prefix="profmatrix-"))
        folder = folder.readlink()
    folder.mkdir(exist_ok=True)
    control, ack = folder / "control", folder / "ack"
    os.mkfifo(control)
    os.mkfifo(ack)
    flags = ["-D", "-1", "--control", f"fifo:{control},{ack}"]
    return flags, itt.environment(launch, perf_control=(control, ack))


def remove_fifos(launch: Launch) -> None:
    folder = launch.raw / _FIFO_FOLDER
    shutil.rmtree(folder.resolve(), ignore_errors=True)
    folder.unlink(missing_ok=True)
