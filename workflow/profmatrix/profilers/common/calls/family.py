"""Which threads and processes a trace shows, from the few lines that start and end them."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from profmatrix.profilers.common.calls import LINE_START

_LINE = re.compile(LINE_START)
_STARTS_TASK = re.compile(r"(?:<\.\.\. )?(?:\S+->)?_*(?:clone[23]?|v?fork|forkpty)[(@ ]")
_STARTS_THREAD = re.compile(r"(?:\S+->)?(?:pthread|thrd)_create[(@]")
_CHILD = re.compile(r"\) += ([1-9]\d{0,6})\b[^\"]*$")
_ENDING = re.compile(r"exited (?:with|\(status) (\d{1,3})|killed by (SIG\w+)")


def concerns_family(word: str) -> bool:
    """Whether lines that start with `word` can say something of threads or processes."""
    if word.startswith(("+++", "---", "execve")):
        return True
    return bool(_STARTS_TASK.match(word) or _STARTS_THREAD.match(word))


class Family:
    def __init__(self, root: int | None) -> None:
        self.root = root  # the first thread; None where lines carry no id
        self.exit_code: int | None = None  # the root's; -N means signal N
        self.first_exec: dict[int | None, int] = {}  # line numbers
        self.forked_by: dict[int, tuple[int | None, int]] = {}  # parent, line number
        self._cloned_by: dict[int, int | None] = {}
        self._cloning_thread: set[int | None] = set()
        self._thread_creators: set[int | None] = set()

    def take(self, number: int, line: str) -> None:
        start = _LINE.match(line)
        if start is None:
            return
        tid, word, rest = _tid(start), start["word"], line[start.end() :]
        if word == "+++ " and tid in (self.root, None) and (ending := _ENDING.match(rest)):
            self.exit_code = int(ending[1]) if ending[1] else -_signal_number(ending[2])
        elif word.startswith("execve") or (word == "--- " and rest.startswith("Called exec")):
            self.first_exec.setdefault(tid, number)
        elif _STARTS_THREAD.match(word):
            self._thread_creators.add(tid)
        elif _STARTS_TASK.match(word):
            if "CLONE_THREAD" in rest:
                self._cloning_thread.add(tid)
            elif not word.startswith("<"):
                self._cloning_thread.discard(tid)
            if (child := _CHILD.search(rest)) and tid in self._cloning_thread:
                self._cloned_by[int(child[1])] = tid
            elif child:
                self.forked_by[int(child[1])] = (tid, number)

    def process_of(self, tid: int | None) -> int | None:
        """None where the trace does not tell."""
        for _ in self._cloned_by:  # bounded, since ids are used again
            if tid not in self._cloned_by:
                break
            tid = self._cloned_by[tid]
        return tid if tid in self.forked_by or tid in self.first_exec else None

    def is_in_child(self, tid: int | None) -> bool:
        """Whether the thread is known to be outside the root's process."""
        process = self.process_of(tid)
        if tid == self.root or process is not None:
            return process not in (self.root, None)
        # ltrace shows who starts a thread, but not the thread's id.
        creators = {self.process_of(creator) for creator in self._thread_creators}
        return bool(creators) and creators.isdisjoint({self.root, None})

    def is_before_exec(self, tid: int | None, number: int) -> bool:
        """Whether the line is of the command as started, or of a plain fork of it."""
        for _ in range(len(self.forked_by) + 1):
            if number >= self.first_exec.get(tid, number + 1):
                return False
            if tid == self.root:
                return True
            if tid not in self.forked_by:
                return tid in self.first_exec
            tid, number = self.forked_by[tid]
        return False


def read_family(trace: Path, root: int | None = None) -> Family:
    """For a collector's own file, where every line starts with its thread."""
    family = Family(root)
    for number, tid, line in _numbered(trace):
        family.root = family.root or tid
        if any(word in line for word in ("clone", "fork", "exec", "_create(", "+++")):
            family.take(number, line)
    return family


def remove_calls(trace: Path, unwanted: Callable[[int | None, int], bool]) -> None:
    """Rewrite a collector's file without the lines that `unwanted(tid, number)` picks."""
    draft = trace.with_name(f".{trace.name}")
    with draft.open("w", encoding="latin-1") as file:
        file.writelines(line for number, tid, line in _numbered(trace) if not unwanted(tid, number))
    draft.replace(trace)


def _numbered(trace: Path) -> Iterator[tuple[int, int | None, str]]:
    with trace.open(encoding="latin-1") as file:
        for number, line in enumerate(file, 1):
            first = line.partition(" ")[0]
            yield number, int(first) if first.isdecimal() else None, line


def _tid(start: re.Match[str]) -> int | None:
    return int(start["tid"]) if start["tid"] else None


def _signal_number(name: str) -> int:
    offset = name.removeprefix("SIGRT_")
    if offset.isdecimal():
        return 32 + int(offset)
    return getattr(signal.Signals, name, signal.SIGKILL).value
