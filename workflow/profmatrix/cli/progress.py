"""A campaign's progress, read from the files that its jobs write."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from profmatrix.cli.common import note
from profmatrix.dag.folder import DagFolder

_SECONDS_BETWEEN_LOOKS = 0.5  # seldom enough not to disturb the rounds
Show = Callable[[str, int, int | None], None]


@contextmanager
def shown_progress(dag: DagFolder, has_builds: bool) -> Iterator[None]:
    """A bar on a terminal; elsewhere a line for each stage and each fifth of the measuring."""
    done = threading.Event()

    def watch(show: Show) -> None:
        plan = None
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            plan = plan or (dag.read("plan") if dag.has("plan") else None)
            measured = dag.progress_file.stat().st_size if dag.progress_file.exists() else 0
            if plan is None:
                show("Building" if has_builds else "Planning", 0, None)
            elif measured < plan["tasks"]:
                show("Measuring", measured, plan["tasks"])
            else:
                show("Writing the report", 0, None)

    with _bar() if sys.stderr.isatty() else _lines() as show:
        watcher = threading.Thread(target=watch, args=[show], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.fields[count]}", TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("Starting", total=None, count="")

        def show(stage: str, done: int, total: int | None) -> None:
            count = f"{done}/{total}" if total else ""
            bar.update(task, description=stage, total=total, count=count, refresh=False)
            bar.update(task, completed=done if total else bar.tasks[0].total or 0, refresh=True)

        yield show


@contextmanager
def _lines() -> Iterator[Show]:
    said = set()

    def show(stage: str, done: int, total: int | None) -> None:
        state = (stage, 5 * done // total if total else 0)
        if state not in said:
            said.add(state)
            note(f"{stage}: {done} of {total}" if total else stage)

    yield show
