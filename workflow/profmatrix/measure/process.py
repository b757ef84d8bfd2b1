"""Starts processes through launcher.c, which times them and leaves none behind."""

from __future__ import annotations

import math
import os
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from profmatrix.errors import InputError
from profmatrix.native import compiled


class Ending(NamedTuple):
    exit_code: int  # -N for signal N
    start_errno: int
    timed_out: int
    left_processes: int
    wall_ns: int
    user_ns: int
    system_ns: int
    max_rss_bytes: int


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

    def __enter__(self) -> Launcher:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._server.communicate()

    def run(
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
    ) -> Ending:
        """At `timeout` the process group gets `stop_signal`, and SIGKILL `grace` seconds later."""
        fields = [
            *map(str, (math.ceil((timeout or 0) * 1000), int(stop_signal), int(grace * 1000))),
            *map(str, (cwd, stdin or os.devnull, stdout, stderr, watch_log or "", len(argv))),
            *map(str, argv),
            *map("=".join, env.items()),
        ]
        request = os.fsencode("\0".join(fields) + "\0")
        assert self._server.stdin and self._server.stdout
        with suppress(BrokenPipeError):
            self._server.stdin.write(struct.pack("I", len(request)) + request)
            self._server.stdin.flush()
        reply = self._server.stdout.readline()
        if not reply:
            raise InputError(f"the launcher was stopped while it ran {argv[0]}")
        return Ending(*map(int, reply.split()))


def described_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    try:
        return f"was killed by {signal.Signals(-exit_code).name}"
    except ValueError:
        return f"was killed by signal {-exit_code}"
