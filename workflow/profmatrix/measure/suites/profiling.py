"""Profiles one benchmark in each build. Each profile is a run, which the suite's run names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from profmatrix.measure.convert import LONG, RECIPE_FILE, SHORT, convert_run
from profmatrix.measure.suites.harness import Work
from profmatrix.measure.suites.recording import SuiteRecording
from profmatrix.measure.suites.timing import common_work
from profmatrix.profilers.common.base import Profiler, Tool, Unavailable
from profmatrix.profilers.suites.per_iteration import Recipe
from profmatrix.profilers.suites.results import OK
from profmatrix.profilers.suites.sheet import Profiled
from profmatrix.store.files import now, write_draft_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import draft_run, new_run_id, publish_run

# The iterations' seconds without the tool; their seconds with it, for a harness that cannot be
# told their number; and how many times slower the tool may make them.
_SAMPLED = 1.5, 1.5, 1
_COUNTED = 0.01, 0.2, 50
_FEWEST_ITERATIONS = 3


def profile_benchmark(
    folder: ResultsFolder,
    recordings: Sequence[SuiteRecording],
    name: str,
    profiler: Profiler,
    tool: Tool | Unavailable,
    method: str,
) -> None:
    native, under_tool, slowdown = _SAMPLED if profiler.needs_quiet else _COUNTED
    usual = common_work(recordings, name)
    # Where the harness's own timer stands still for much of the time, `native` would take long.
    most = (usual.iterations or 0) * native / recordings[0].harness.seconds
    count = math.ceil(min(native * 1e9 / (usual.each_ns or 1), most))
    under_tool = max(under_tool, _FEWEST_ITERATIONS * slowdown * (usual.each_ns or 0) / 1e9)
    work = Work(usual.iterations and max(count, _FEWEST_ITERATIONS), under_tool, is_profiled=True)
    common = None
    for recording in recordings:
        profiled = recording.sheet.entries[name].profiles[profiler.name] = Profiled(method)
        if isinstance(tool, Unavailable):
            profiled.message = f"{profiler.name} was skipped: {tool}"
        else:
            profiled.iterations = common
            _record(folder, recording, name, profiler, tool, work, profiled)
            common = profiled.iterations


def _record(
    folder: ResultsFolder,
    recording: SuiteRecording,
    name: str,
    profiler: Profiler,
    tool: Tool,
    work: Work,
    profiled: Profiled,
) -> None:
    task = recording.executor.task
    task = replace(task, profiler=profiler.name, options=task.profilers[profiler.name])
    run = replace(recording.run, run_id=new_run_id(), profiler=profiler.name, started_at=now())
    run.tool_version, run.primary_metric, run.rounds = tool.version, profiler.primary_metric, 1
    run.details, run.notes, run.hashes = {"benchmark": name, "options": task.options}, [], {}
    with draft_run(folder, run.run_id) as draft:
        raw, passes = draft / "raw", {}
        for part, amount in ((SHORT, replace(work, iterations=1)), (LONG, work)):
            result, passes[part] = recording.execute(
                recording.selections[name],
                amount,
                raw / part,
                profiler=profiler,
                tool=tool,
                task=task,
            )
            if result is None or result.status != OK:
                profiled.message = f"{profiler.name} failed: {result and result.message}"
                return
        set_ups = len(passes[LONG]) / len(passes[SHORT])
        executed = round(sum(passes[LONG]) - set_ups * sum(passes[SHORT]))
        if executed < 1 or sum(passes[SHORT]) > 1:
            set_ups, executed = 0, sum(passes[LONG])
            profiled.message = "it chooses its own iterations, so its profile includes its set-up"
        profiled.executed, profiled.iterations = executed, profiled.iterations or executed
        reader = recording.reader
        recipe = Recipe(set_ups, profiled.iterations / executed, reader.frames, reader.loop)
        write_draft_json(raw / RECIPE_FILE, vars(recipe))
        publish_run(folder, run, draft)
    profiled.profile_run = run.run_id
    if error := convert_run(folder, run).error:
        profiled.profile_run, profiled.message = None, f"{profiler.name} failed: {error}"
