"""A process that stays, and runs one benchmark after another as it is asked.

It is for a harness that is slow to start. No benchmark runs twice in one process, so each of a
benchmark's rounds is still a process of its own.
"""

from __future__ import annotations

import json
import os
import select
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix.measure.execution import Executor
from profmatrix.measure.process import Launcher
from profmatrix.measure.suites.harness import REPLIES, REQUESTS, Output

_POLL_SECONDS = 0.1
_SECONDS_TO_END = 30


class _StoppableLauncher(Launcher):
    def stop(self) -> None:
        """While another thread waits for it: ends what runs, and the launcher."""
        stdin, self._server.stdin = self._server.stdin, None
        if stdin:
            stdin.close()


class Resident:
    """It reads a line of JSON for each benchmark, and writes a byte whenever it is ready."""

    def __init__(self, executor: Executor, scratch: Path) -> None:
        self.asked: set[str] = set()
        self._open, self._timeout = ExitStack(), executor.task.timeout
        self._requests, self._replies = (self._pipe(scratch / n) for n in (REQUESTS, REPLIES))
        self._launcher = _StoppableLauncher()
        self._open.push(self._launcher)
        task = replace(executor.task, timeout=None)
        self.executor = replace(executor, launcher=self._launcher, task=task, cpu_ns=0)
        threads = self._open.enter_context(ThreadPoolExecutor(1))
        self._open.callback(self._launcher.stop)
        self._ending = threads.submit(self.executor.execute, None)

    def ask(self, name: str, request: dict[str, Any]) -> Output:
        self.asked.add(name)
        os.write(self._requests, f"{json.dumps(request)}\n".encode())
        return self.ready()

    def ready(self) -> Output:
        failure, timed_out, started = None, False, time.monotonic()
        while not (failure or select.select([self._replies], [], [], _POLL_SECONDS)[0]):
            if self._ending.done():
                failure = self._ending.result().failure or "the program ended in the middle of it"
            elif timed_out := time.monotonic() - started > (self._timeout or float("inf")):
                failure = f"it did not end within {self._timeout:g} s"
        if not failure:
            os.read(self._replies, 1)
        return Output(failure, self.executor.stdout, self.executor.draft / "stderr", timed_out)

    def end(self, is_ready: bool) -> None:
        with self._open:
            if is_ready:
                os.write(self._requests, b"null\n")
                wait([self._ending], _SECONDS_TO_END)

    def _pipe(self, path: Path) -> int:
        os.mkfifo(path)
        self._open.callback(path.unlink)
        descriptor = os.open(path, os.O_RDWR)  # so that neither end waits for the other to open
        self._open.callback(os.close, descriptor)
        return descriptor
