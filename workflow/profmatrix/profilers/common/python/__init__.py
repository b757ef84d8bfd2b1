"""What py-spy and cprofile share: getting into each Python, and naming its functions."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Command, Launch, Outcome, leave_note
from profmatrix.profilers.common.frames import Frame
from profmatrix.profilers.common.python.scopes import Scopes
from profmatrix.profilers.common.source import Source
from profmatrix.store.files import read_json, write_json

_HOOK = ".profmatrix-startup/sitecustomize.py"
_NAMES = ".names.json"
_NO_PYTHON = (
    "no Python process was profiled: the command must start Python 3.7 or later, without -E, -I "
    "or -S, and may add to PYTHONPATH but not replace it"
)


def hooked(launch: Launch, spy_command: str | None = None) -> Command:
    """The program's own command, in an environment where each Python profiles itself."""
    hook = launch.raw / _HOOK
    if ":" in str(hook):
        raise InputError("PYTHONPATH cannot hold a folder with a colon in its path", launch.raw)
    hook.parent.mkdir()
    settings = str(launch.raw), launch.options.follow_children, spy_command
    source = Path(__file__).with_name("startup.py").read_text(encoding="utf-8")
    hook.write_text(f"{source}\n\nbegin{settings!a}\n", encoding="utf-8")

    def extended(path: str | None) -> str:
        return f"{hook.parent}:{path}" if path else str(hook.parent)

    argv = list(launch.argv)
    if Path(argv[0]).name == "env":
        argv = [
            f"PYTHONPATH={extended(word.partition('=')[2])}"
            if word.startswith("PYTHONPATH=")
            else word
            for word in argv
        ]
    return Command(argv, {"PYTHONPATH": extended(launch.env.get("PYTHONPATH"))})


def collected(
    launch: Launch, outcome: Outcome, suffix: str, frames_in: Callable[[Source], Iterable[Frame]]
) -> Outcome:
    """Tidy up, and note the functions' names while their sources are in place."""
    shutil.rmtree((launch.raw / _HOOK).parent, ignore_errors=True)
    begun = list(launch.raw.glob("*.begun"))
    search_path = {os.fsdecode(p) for path in begun for p in path.read_bytes().split(b"\0")}
    for path in [*begun, *launch.raw.glob("*.pid"), *launch.raw.glob("*.go")]:
        path.unlink()
    frames: set[Frame] = set()
    for source in profiles_in(launch.raw, suffix):
        try:
            frames.update(frames_in(source))
        except InputError as error:
            leave_note(launch.raw, "warning", f"a process's profile was left out: {error}")
            source.path.unlink()
    count = len(profiles_in(launch.raw, suffix))
    write_json(launch.raw / _NAMES, _names(frames, launch.cwd, search_path))
    if count and (lost := len(begun) - count) > 0:
        message = (
            f"{lost} of {len(begun)} Python processes left no profile: killed, or still running"
        )
        leave_note(launch.raw, "warning", message)
    if count or outcome.exit_code or outcome.timed_out or outcome.failure:
        return outcome
    return replace(outcome, failure="no Python process left a profile" if begun else _NO_PYTHON)


def profiles_in(raw: Path, suffix: str) -> Sequence[Source]:
    return [Source(path, named=False) for path in sorted(raw.glob(f"[!.]*{suffix}"))]


def naming(raw: Path) -> Callable[[Frame], Frame | None]:
    """Gives a frame the name that `collected` noted, and None for our own code."""
    files = read_json(raw / _NAMES) if (raw / _NAMES).exists() else {}

    def named(frame: Frame) -> Frame | None:
        if frame.file and frame.file.endswith(_HOOK):
            return None
        if (known := files.get(frame.file)) is None:
            return frame
        frame = frame._replace(file=known["path"], home=known["home"])
        if name := known["names"].get(_place(frame)):
            return frame._replace(name=name, line=frame.line or frame.start[0], start=(0, 0))
        return frame

    return named


def _place(frame: Frame) -> str:
    return f"{frame.name}:{frame.line or frame.start[0]}"


def _names(frames: Iterable[Frame], cwd: Path, search_path: set[str]) -> dict[str, object]:
    by_file: dict[str, list[Frame]] = defaultdict(list)
    for frame in frames:
        if frame.file:
            by_file[frame.file].append(frame)
    files: dict[str, object] = {}
    for file, held in by_file.items():
        path = Path(os.path.normpath(cwd / file))
        try:
            if not (path.is_file() and path.suffix in (".py", ".pyw", "")):
                continue
            scopes = Scopes(path.read_text(encoding="utf-8-sig", errors="replace"))
        except (OSError, ValueError):
            continue
        names = {_place(f): scopes.qualified(f.name, f.line or f.start[0]) for f in held}
        root = next(
            (p for p in path.parents if str(p) in search_path or not (p / "__init__.py").exists()),
            path.parent,
        )
        files[file] = {"path": str(path), "home": str(path.relative_to(root)), "names": names}
    return files
