"""What is left to do on a suite: benchmarks that are open, or have moved and lack a profile."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.measure.convert import tables_state
from profmatrix.measure.task import Task
from profmatrix.profilers.common.base import Profiler, Tool, Unavailable
from profmatrix.profilers.suites.results import OK, TIME
from profmatrix.profilers.suites.sheet import Entry, Profiled, Sheet
from profmatrix.stats.verdict import IMPROVED, REGRESSED
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.metrics import Declarations, Metric
from profmatrix.store.runs import Run, read_run

if TYPE_CHECKING:
    from profmatrix.measure.settling import Standing

Locate = Callable[[Profiler], Tool | Unavailable]
_declarations = cache(Declarations)


def figures_of(sheet: Sheet, entry: Entry) -> dict[Metric, list[float]]:
    declared = _declarations(sheet.metrics)
    return {
        declared.find(metric, entry.units[metric]): list(entry.values[metric].values())
        for metric in sorted(entry.values, key=lambda metric: metric != TIME)
    }


def stored_sheets(folder: ResultsFolder, run_ids: Sequence[str]) -> list[Sheet]:
    """Empty where the raw files have been cleaned away."""
    try:
        return [Sheet.read(folder.run_folder(run_id) / "raw") for run_id in run_ids]
    except (OSError, InputError, KeyError, TypeError):
        return []


def is_unfinished(folder: ResultsFolder, task: Task, runs: Sequence[Run], locate: Locate) -> bool:
    if not (task.gated or task.profilers):
        return False
    sheets = stored_sheets(folder, list(dict.fromkeys(run.run_id for run in runs)))
    if not sheets:
        return bool(task.profilers) and not runs[-1].profile_runs
    lacking = next(lacking_profiles(folder, task, sheets, locate), None)
    return lacking is not None or any(next_attempts(task, sheets).values())


def next_attempts(task: Task, sheets: Sequence[Sheet]) -> dict[str, int]:
    """By benchmark; 0 where its rounds can stand. Only the gate asks for more."""
    attempts = {}
    for name in _working(sheets):
        attempts[name], attempt = 0, sheets[-1].entries[name].attempt
        if task.gated and len(sheets) == 2:
            standing = _standing(task, sheets, name)
            is_hopeless = (
                task.repeats and attempt == 1 and standing.rounds < standing.rounds_needed()
            )
            if standing.open_figures() and not is_hopeless:
                attempts[name] = attempt + 1
    return attempts


def lacking_profiles(
    folder: ResultsFolder, task: Task, sheets: Sequence[Sheet], locate: Locate
) -> Iterator[tuple[str, Profiler, str]]:
    """Benchmark, profiler and method. A gate on a profiler's figure needs it of all."""
    moved = cache(lambda name: _standing(task, sheets, name).verdicts() & {REGRESSED, IMPROVED})
    for profiler in filter(None, map(profilers.profiler, task.profilers)):
        tool = locate(profiler)
        version = tool.version if isinstance(tool, Tool) else None
        method = json.dumps([version, task.profilers[profiler.name]])
        wants_all = task.profile_all or profiler.primary_metric in task.gate
        for name in _working(sheets):
            held = (sheet.entries[name].profiles.get(profiler.name) for sheet in sheets)
            is_wanted = wants_all or (len(sheets) == 2 and moved(name))
            if is_wanted and not all(_serves(folder, each, method, version) for each in held):
                yield name, profiler, method


def _serves(
    folder: ResultsFolder, profiled: Profiled | None, method: str, version: str | None
) -> bool:
    """One that failed is tried again; one that was skipped, once its tool is there."""
    if profiled is None or profiled.method != method:
        return False
    if profiled.profile_run is None:
        return version is None
    try:
        return tables_state(folder, read_run(folder, profiled.profile_run)) == "current"
    except InputError:
        return False


def _working(sheets: Sequence[Sheet]) -> list[str]:
    return [
        name
        for name in sheets[0].entries
        if all(name in each.entries and each.entries[name].status == OK for each in sheets)
    ]


def _standing(task: Task, sheets: Sequence[Sheet], name: str) -> Standing:
    from profmatrix.measure.settling import Standing

    before, after = (figures_of(sheet, sheet.entries[name]) for sheet in sheets)
    entry = sheets[-1].entries[name]
    then = replace(task, alpha=entry.alpha, attempt=1)
    return Standing(before, after, then, entry.stopping or "fixed")
