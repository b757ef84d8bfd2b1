"""A suite's two steps: timing all of its benchmarks, then profiling those that moved."""

from __future__ import annotations

from collections.abc import Sequence

from profmatrix.measure.recording import Recording
from profmatrix.measure.suites.recording import SuiteRecording
from profmatrix.measure.suites.standing import (
    Locate,
    lacking_profiles,
    next_attempts,
    stored_sheets,
)
from profmatrix.measure.suites.timing import time_suite
from profmatrix.measure.task import Task
from profmatrix.profilers.suites.results import OK
from profmatrix.store.folder import ResultsFolder


def time_benchmarks(
    folder: ResultsFolder, recordings: Sequence[Recording], task: Task, seed: int
) -> None:
    """Of the runs that this task goes on from, all that can stand is taken over."""
    suites = _working(recordings)
    for suite in suites:
        suite.adopt({n: s for other in suites for n, s in other.selections.items()})
    earlier = list(dict.fromkeys(recordings[-1].executor.side.earlier))
    sheets = stored_sheets(folder, earlier) if len(earlier) == len(suites) else []
    attempts = next_attempts(task, sheets) if sheets else {}
    for name in list(attempts):
        if not all(name in each.first and each.first[name].status == OK for each in suites):
            del attempts[name]
        elif not attempts[name]:
            for suite, sheet in zip(suites, sheets, strict=True):
                suite.sheet.entries[name] = sheet.entries[name]
    time_suite(suites, task, seed, attempts)


def profile_benchmarks(
    folder: ResultsFolder, recordings: Sequence[Recording], task: Task, locate: Locate
) -> None:
    suites = _working(recordings)
    if task.profilers and len(suites) == len(recordings):
        from profmatrix.measure.suites.profiling import profile_benchmark

        sheets = [suite.sheet for suite in suites]
        for name, profiler, method in list(lacking_profiles(folder, task, sheets, locate)):
            profile_benchmark(folder, suites, name, profiler, locate(profiler), method)


def _working(recordings: Sequence[Recording]) -> list[SuiteRecording]:
    return [r for r in recordings if isinstance(r, SuiteRecording) and r.run.status == OK]
