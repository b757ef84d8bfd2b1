"""A campaign's progress, read from the files that its jobs write."""

from __future__ import annotations

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from profmatrix.cli.common import note
from profmatrix.dag.folder import DagFolder
from profmatrix.render.names import visible
from profmatrix.store.files import file_tail

_SECONDS_BETWEEN_LOOKS = 0.5  # seldom enough not to disturb the rounds
_FIRST_SIGN_OF_LIFE = 5.0  # seconds without news; each wait is twice the last, up to:
_LONGEST_SILENCE = 60.0
Show = Callable[[str, int, int | None, str], None]


@contextmanager
def shown_progress(dag: DagFolder, to_build: Sequence[str]) -> Iterator[None]:
    """A bar on a terminal; elsewhere a line for each stage and each fifth of the measuring."""
    done, started = threading.Event(), time.time()
    said: dict[Path, int] = defaultdict(int)

    def pass_on_notes() -> None:
        for log in dag.root.glob("logs/measure-*.log"):
            lines = file_tail(log, 1 << 20).split("\n")[:-1]
            notes = [line for line in lines if line.startswith("note: ")]
            for line in notes[said[log] :]:
                note(line)
            said[log] = len(notes)

    def watch(show: Show) -> None:
        plan = None
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            plan = plan or (dag.read("plan") if dag.has("plan") else None)
            measured = dag.progress_file.stat().st_size if dag.progress_file.exists() else 0
            if plan is None and (left := [n for n in to_build if not dag.has(f"builds/{n}")]):
                show(
                    "Building", len(to_build) - len(left), len(to_build), _doing(dag, left, started)
                )
            elif plan is None:
                show("Planning", 0, None, "")
            elif measured < plan["tasks"]:
                show("Measuring", measured, plan["tasks"], "")
                pass_on_notes()
            else:
                show("Writing the report", 0, None, "")
        pass_on_notes()

    with _bar() if sys.stderr.isatty() else _lines() as show:
        watcher = threading.Thread(target=watch, args=[show], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


def _doing(dag: DagFolder, left: Sequence[str], since: float) -> str:
    """The builds under way, and the last line that one of them printed."""
    running = [name for name in left if (dag.root / f"logs/build-{name}.log").exists()]
    with suppress(OSError, ValueError):  # a build may be replacing its folder
        changed, log = max((p.stat().st_mtime, p) for p in dag.results.builds.glob("*/build.log"))
        if changed >= since - 1 and (lines := file_tail(log, 1000).strip().splitlines()):
            return f"{', '.join(running[:3])}: {visible(lines[-1].strip())[:80]}"
    return ", ".join(running[:3])


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    doing = TextColumn("{task.fields[doing]}", markup=False)
    columns = (
        "{task.description}",
        BarColumn(20),
        "{task.fields[count]}",
        TimeElapsedColumn(),
        doing,
    )
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("Starting", total=None, count="", doing="")

        def show(stage: str, done: int, total: int | None, doing: str) -> None:
            count = f"{done}/{total}" if total else ""
            bar.update(task, description=stage, total=total, count=count, doing=doing)
            bar.update(task, completed=done if total else bar.tasks[0].total or 0, refresh=True)

        yield show


@contextmanager
def _lines() -> Iterator[Show]:
    said: set[tuple[str, int]] = set()
    started = spoke = time.monotonic()
    patience = _FIRST_SIGN_OF_LIFE

    def show(stage: str, done: int, total: int | None, doing: str) -> None:
        nonlocal spoke, patience
        state, now = (stage, 5 * done // total if total else 0), time.monotonic()
        line = f"{stage}: {done} of {total}" if total else stage
        if state in said:
            if now - spoke < patience:
                return
            line += f", after {now - started:.0f} s" + (f" ({doing})" if doing else "")
            patience = min(2 * patience, _LONGEST_SILENCE)
        said.add(state)
        spoke = now
        note(line)

    yield show
