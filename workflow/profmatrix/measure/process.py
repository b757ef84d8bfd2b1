"""Starts processes through launcher.c, which times them and leaves none behind."""

from __future__ import annotations

import math
import os
import resource
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from profmatrix.errors import InputError
from profmatrix.native import compiled


class Ending(NamedTuple):
    exit_code: int  # -N for signal N
    start_errno: int
    timed_out: int = 0
    left_processes: int = 0
    wall_ns: int = 0
    user_ns: int = 0
    system_ns: int = 0
    cpu_ns: int = 0  # their sum, less what it took to make the process
    max_rss_bytes: int = 0
    page_faults: int = 0
    waits: int = 0  # voluntary context switches; ending is one
    # The rest is the census's.
    most_threads: int = 0
    together_bytes: int = -1  # the peak of several processes; -1 where there was no census
    idle_ns: int = 0  # while no thread wanted a CPU
    parallel_ns: int = 0  # while several did


@cache
def helper_program(name: str) -> Path:
    return compiled(Path(__file__).with_name(f"{name}.c"), f"profmatrix-{name}")


class Launcher:
    """Runs one process at a time. Closing it, or dying, ends that process and its descendants."""

    def __init__(self) -> None:
        # In a session of its own, it survives a kill of our process group and can clean up.
        self._server = subprocess.Popen(
            [helper_program("launcher")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={},
            start_new_session=True,
        )
        self._own_limits: dict[int, tuple[int, int]] = {}  # of those that are changed

    def __enter__(self) -> Launcher:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._server.communicate()

    def run(self, argv: Sequence[str], **settings: Any) -> Ending:
        self.start(argv, **settings)
        return self.wait()

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | str,
        stdout: Path | str,
        stderr: Path | str,
        stdin: Path | str | None = None,
        timeout: float | None = None,
        stop_signal: int = signal.SIGTERM,
        grace: float = 2.0,
        watch_log: Path | None = None,
        terminal: bool = False,
        census: bool = False,
        cpu: int = -1,
        limits: Mapping[int, int] | None = None,
    ) -> None:
        """At `timeout` the process group gets `stop_signal`, and SIGKILL `grace` seconds later."""
        self._limit(limits or {})
        fields = [
            *map(str, (math.ceil((timeout or 0) * 1000), int(stop_signal), int(grace * 1000))),
            *map(str, (cwd, stdin or os.devnull, stdout, stderr, watch_log or "")),
            *map(str, (int(terminal), int(census), cpu, len(argv))),
            *map(str, argv),
            *map("=".join, env.items()),
        ]
        request = os.fsencode("\0".join(fields) + "\0")
        self._running = argv[0]
        assert self._server.stdin
        with suppress(BrokenPipeError):
            self._server.stdin.write(struct.pack("I", len(request)) + request)
            self._server.stdin.flush()

    def _limit(self, soft: Mapping[int, int]) -> None:
        """The launcher's children inherit its limits."""
        pid = self._server.pid
        while self._own_limits:
            resource.prlimit(pid, *self._own_limits.popitem())
        for number, limit in soft.items():
            _, hard = resource.prlimit(pid, number)
            self._own_limits[number] = resource.prlimit(pid, number, (limit, hard))

    def wait(self) -> Ending:
        assert self._server.stdout
        reply = self._server.stdout.readline()
        if not reply:
            raise InputError(f"the launcher was stopped while it ran {self._running}")
        return Ending(*map(int, reply.split()))


def described_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    try:
        return f"was killed by {signal.Signals(-exit_code).name}"
    except ValueError:
        return f"was killed by signal {-exit_code}"
