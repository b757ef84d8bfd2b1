"""Runs in each profiled Python as its `sitecustomize`, with a call of `begin` added at the end.

It may import only the standard library, as little of it as it can, and must suit Python 3.7.
"""

# ruff: noqa: PTH100, PTH108, PTH110, PTH118, PTH120, PTH123
from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PATIENCE = 120  # seconds, for py-spy to begin or end
_PR_SET_PTRACER = 0x59616D61


class Calls:
    """cProfile's timer in every thread. `python -m cProfile` would hide the exit status."""

    def __init__(self, stem: str) -> None:
        import _lsprof
        import threading

        def begin_thread(*_: object) -> None:
            timer = _lsprof.Profiler()
            self.timers.append(timer)
            timer.enable()

        self.stem = stem
        self.timers: list[Any] = []
        if sys.version_info < (3, 12):  # since then, one timer sees all threads
            threading.setprofile(begin_thread)
        begin_thread()

    def abandon(self) -> None:
        for timer in self.timers:
            timer.disable()

    def end(self) -> None:
        self.abandon()
        # cProfile's own dump keeps only one of the functions that share a file, line and name.
        totals: dict[Any, list[Any]] = {}
        callers: dict[Any, dict[Any, list[Any]]] = {}
        for entry in (entry for timer in self.timers for entry in timer.getstats()):
            _add(totals, _key(entry), entry)
            for call in entry.calls or ():
                _add(callers.setdefault(_key(call), {}), _key(entry), call)
        stats = {
            key: (
                outermost,
                calls,
                own,
                total,
                {k: tuple(v) for k, v in callers.get(key, {}).items()},
            )
            for key, (calls, outermost, own, total) in totals.items()
        }
        with open(self.stem + ".pstats", "wb") as file:
            marshal.dump(stats, file, 4)


def _key(entry: Any) -> tuple[str, int, str]:
    code = entry.code
    if isinstance(code, str):
        return "~", 0, code
    return code.co_filename, code.co_firstlineno, code.co_name


def _add(sums: dict[Any, list[Any]], key: Any, entry: Any) -> None:
    calls = entry.callcount
    figures = calls, calls - entry.reccallcount, entry.inlinetime, entry.totaltime
    sums[key] = [old + figures[n] for n, old in enumerate(sums.get(key, [0, 0, 0.0, 0.0]))]


class Spy:
    """A py-spy for this process, which waits for it.

    As the program's parent, py-spy would miss its start, hide its exit status, write into its
    output, and kill it if Python were slow to appear.
    """

    def __init__(self, stem: str, command: str) -> None:
        os.mkfifo(stem + ".go")
        name = "'" + stem.replace("'", "'\\''") + "'"
        # In the background of a shell, so that the program has no child that it does not know.
        os.system(
            f"(read go <{name}.go; exec {command} --pid {os.getpid()} --output {name}.json)"
            f" </dev/null >{name}.log 2>&1 & echo $! >{name}.pid"
        )
        self.pid = int(_text(stem + ".pid"))
        if os.path.exists("/proc/sys/kernel/yama/ptrace_scope"):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(self.pid), 0, 0, 0)
        open(stem + ".go", "wb").close()
        os.unlink(stem + ".go")
        self._wait(lambda: "Sampling process" in _text(stem + ".log"))
        self.stem, self.cpu_ns = stem, time.process_time_ns()

    def abandon(self) -> None:
        pass

    def end(self) -> None:
        def interrupt() -> bool:
            try:
                os.kill(self.pid, _signal.SIGINT)
            except OSError:
                return True
            return False

        cpu_ns = time.process_time_ns() - self.cpu_ns
        self._wait(interrupt)
        with open(self.stem + ".cpu", "w") as file:
            file.write(str(cpu_ns))

    def _wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._is_alive() and not is_done() and time.monotonic() < deadline:
            time.sleep(0.005)

    def _is_alive(self) -> bool:
        return _text(f"/proc/{self.pid}/stat").rpartition(") ")[2][:1] not in ("", "Z")


def _text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


class Recording:
    """This process's recorder, through forks and every way of leaving that Python can see."""

    def __init__(self, raw: str, follow_children: bool, spy_command: str | None) -> None:
        self.raw, self.follow_children, self.spy_command = raw, follow_children, spy_command
        self.recorder: Calls | Spy | None = None
        self.is_ending = False

    def start(self) -> None:
        self.pid = os.getpid()
        self.stem = os.path.join(self.raw, f"{self.pid}-{time.monotonic_ns()}")
        open(self.stem + ".begun", "wb").close()
        self.recorder = Spy(self.stem, self.spy_command) if self.spy_command else Calls(self.stem)

    def end(self) -> None:
        if self.recorder and self.pid == os.getpid() and not self.is_ending:
            self.is_ending = True
            self.recorder.end()
            with open(self.stem + ".begun", "wb") as file:
                file.write(b"\0".join(os.fsencode(os.path.abspath(str(p))) for p in sys.path))
            self.recorder, self.is_ending = None, False

    def after_fork(self) -> None:
        if self.recorder:
            self.recorder.abandon()
            self.recorder = None
            if self.follow_children:
                self.start()

    def ending_first(self, leave: Callable[..., Any]) -> Callable[..., Any]:
        def end_and_leave(*args: Any, **named: Any) -> Any:
            self.end()
            return leave(*args, **named)

        return end_and_leave

    def on_sigterm(self, number: int, frame: object) -> None:
        """A multiprocessing pool ends its workers so."""
        if not self.is_ending:
            self.end()
            _signal.signal(number, _signal.SIG_DFL)
            os.kill(os.getpid(), number)


def begin(raw: str, follow_children: bool, spy_command: str | None) -> None:
    _step_aside(follow_children)
    recording = Recording(raw, follow_children, spy_command)
    for name in ("_exit", "execv", "execve"):
        setattr(os, name, recording.ending_first(getattr(os, name)))
    if _signal.getsignal(_signal.SIGTERM) == _signal.SIG_DFL:
        _signal.signal(_signal.SIGTERM, recording.on_sigterm)
    os.register_at_fork(after_in_child=recording.after_fork)
    atexit.register(recording.end)
    recording.start()


def _step_aside(follow_children: bool) -> None:
    """Leave the search path, and run the `sitecustomize` that this one hides."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    if not follow_children:
        others = [entry for entry in os.environ["PYTHONPATH"].split(":") if entry != folder]
        os.environ["PYTHONPATH"] = ":".join(others)
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own
