"""Measures tasks and stores their runs, each as it finishes."""

from __future__ import annotations

import errno
import os
import platform
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from profmatrix import profilers
from profmatrix.measure import machine
from profmatrix.measure.execution import Executor
from profmatrix.measure.memory import confirm_total_memory
from profmatrix.measure.process import Launcher
from profmatrix.measure.recording import Recording
from profmatrix.measure.rounds import run_rounds
from profmatrix.measure.setup import NOTHING, Prepared
from profmatrix.measure.shared_core import SharedCore
from profmatrix.measure.suites.measuring import profile_benchmarks, time_benchmarks
from profmatrix.measure.suites.recording import SuiteRecording
from profmatrix.measure.task import SHARED_CORE, TMP, Side, Task
from profmatrix.measure.variables import steering_variables
from profmatrix.measure.watching import Watched
from profmatrix.profilers.common.base import Profiler, Tool, Unavailable
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import BUSY_SHARE, Run, draft_run, new_run_id, publish_run

_SECONDS_TO_JUDGE_LOAD = 0.3
_LEAST_FREE_BYTES = 1 << 16


@cache
def _located(profiler: Profiler, prepared: Prepared) -> Tool | Unavailable:
    try:
        with prepared.in_this_process():
            return profiler.locate()
    except Unavailable as reason:
        return reason


def located(profiler: Profiler, prepared: Prepared = NOTHING) -> Tool | Unavailable:
    """`setup` may be what brings the tool. Where it failed, the run is not to count as skipped."""
    return Tool(profiler.name, "") if prepared.failure else _located(profiler, prepared)


class Witness(Protocol):
    """Keeps what runs read."""

    def begin(self, run: Run, side: Side, uses_gpu: bool) -> None: ...

    def saw(self, run: Run, side: Side, watched: Watched) -> None: ...

    def holds_for(self, run: Run, side: Side) -> bool: ...

    def end(self, runs: Sequence[Run]) -> None: ...


class Measurer:
    """`environment` is what programs inherit; by default the user's."""

    def __init__(
        self,
        folder: ResultsFolder,
        environment: Mapping[str, str] | None = None,
        witness: Witness | None = None,
    ) -> None:
        self._folder = folder
        self._inherited = dict(machine.users_environment() if environment is None else environment)
        self._recorded = steering_variables(self._inherited)
        self._witness = witness
        self._open = ExitStack()
        self._launcher = self._open.enter_context(Launcher())

    def __enter__(self) -> Measurer:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    @cached_property
    def _second_launcher(self) -> Launcher:
        return self._open.enter_context(Launcher())

    def measure(self, task: Task) -> list[Run]:
        """A stored run for each side, or one for two that read the same bytes.

        A program that fails is a result, not an error.
        """
        with self.gpus_for(task), self.opened(task) as (runs, recordings):
            if recordings:
                _record(self._folder, recordings, recordings[0].executor.task)
        return runs

    def gpus_for(self, task: Task) -> AbstractContextManager[None]:
        profiler = _profiler_of(task)
        tool = located(profiler, task.sides[0].prepared)
        is_needed = isinstance(tool, Tool) and (profiler.uses_gpu or task.gpu)
        return machine.gpus_reserved(task.gpu) if is_needed else nullcontext()

    @contextmanager
    def opened(self, task: Task) -> Iterator[tuple[list[Run], list[Recording]]]:
        """Its runs, watched and ready for their rounds; they are stored on leaving.

        Where the profiler is skipped, there is no recording.
        """
        profiler = _profiler_of(task)
        found = [located(profiler, side.prepared) for side in task.sides]
        tools = [tool for tool in found if isinstance(tool, Tool)]
        missing = next((each for each in found if isinstance(each, Unavailable)), None)
        with ExitStack() as stack:
            runs = [self._new_run(profiler, task, side) for side in task.sides]
            drafts = [stack.enter_context(draft_run(self._folder, run.run_id)) for run in runs]
            if missing is None:
                recordings = self._begin(profiler, tools, task, runs, drafts)
                runs = runs[: len(recordings)]
                yield runs, recordings
                self._end(recordings)
            else:
                runs = runs[:1] if self._may_be_same(task) else runs
                for run in runs:
                    run.status, run.message = "skipped", str(missing)
                yield runs, []
            _require_free_space(self._folder.root)
            for run, draft in zip(runs, drafts, strict=False):
                publish_run(self._folder, run, draft)

    def _new_run(self, profiler: Profiler, task: Task, side: Side) -> Run:
        settings = {
            "stdin": side.stdin and _shown(side.stdin),
            "prepare": side.prepare and side.prepare.replace("${profmatrix_tmp}", "{tmp}"),
            "setup": "\n".join(side.setup),
            "setup_folder": side.setup and str(Path(side.config_file).parent),
            "modules": side.prepared.changes.get("LOADEDMODULES"),
            "launcher": list(map(_shown, side.launcher)),
            "exit_codes": side.exit_codes != [0] and side.exit_codes,
            "expect": side.expect,
            "terminal": side.terminal,
            "options": task.options,
            "pid": task.pid,
        }
        return Run(
            new_run_id(side.key),
            profiler.name,
            host=platform.node(),
            cpu=machine.cpu_model(),
            primary_metric=profiler.primary_metric,
            command=list(map(_shown, side.argv)),
            cwd=_shown(side.cwd),
            environment={**self._recorded, **{n: _shown(value) for n, value in side.env.items()}},
            hashes=side.hashes,
            details={**machine.machine_settings(), **{n: v for n, v in settings.items() if v}},
        )

    def _begin(
        self, profiler: Profiler, tools: list[Tool], task: Task, runs: list[Run], drafts: list[Path]
    ) -> list[Recording]:
        environments = machine.equalised(
            [
                {**side.prepared.applied_to(self._inherited), "PWD": side.cwd, **side.env}
                for side in task.sides
            ]
        )
        recordings: list[Recording] = []
        each = zip(runs, task.sides, tools, environments, drafts, strict=True)
        for run, side, tool, env, draft in each:
            runs_beside = bool(recordings) and task.pairing == SHARED_CORE
            launcher = self._second_launcher if runs_beside else self._launcher
            tmp = (draft if runs_beside else drafts[0]) / "tmp"
            executor = Executor(launcher, profiler, tool, task, side, env, draft, tmp)
            recordings.append((SuiteRecording if task.harness else Recording)(run, executor))
        for recording in recordings if self._witness else ():
            if self._watch(recording, task):
                recording.executor.task = replace(task, sides=task.sides[:1])
                return recordings[:1]
        return recordings

    def _end(self, recordings: list[Recording]) -> None:
        runs = [recording.run for recording in recordings]
        if self._witness:
            self._witness.end(runs)
        for recording in recordings:
            recording.run.tool_version = recording.executor.tool.version or None
            recording.close()
        if len(runs) == 2 and all(run.status == "ok" for run in runs):
            runs[0].paired_with, runs[1].paired_with = runs[1].run_id, runs[0].run_id

    def _may_be_same(self, task: Task) -> bool:
        return bool(self._witness) and len({side.key for side in task.sides}) < len(task.sides)

    def _watch(self, recording: Recording, task: Task) -> bool:
        """Says whether the task's last side would read the very same bytes."""
        assert self._witness
        run, side = recording.run, recording.executor.side
        self._witness.begin(run, side, recording.executor.profiler.uses_gpu or bool(task.gpu))
        if side.prepared.failure:
            return False
        self._witness.saw(run, side, recording.watch())
        may_be_same = side is not task.sides[-1] and self._may_be_same(task)
        return may_be_same and self._witness.holds_for(run, task.sides[-1])


class LoadMeter:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._before = machine.busy_seconds() - time.process_time()

    def of_others(self, recordings: Sequence[Recording]) -> float | None:
        """Their share of all CPUs since the start; None where that was too short to tell."""
        if (elapsed := time.monotonic() - self._started) <= _SECONDS_TO_JUDGE_LOAD:
            return None
        ours = time.process_time() + sum(each.executor.cpu_ns for each in recordings) / 1e9
        return (machine.busy_seconds() - self._before - ours) / elapsed / (os.cpu_count() or 1)


def _profiler_of(task: Task) -> Profiler:
    profiler = profilers.profiler(task.profiler)
    assert profiler, task.profiler
    return profiler


def _record(folder: ResultsFolder, recordings: list[Recording], task: Task) -> None:
    profiler = recordings[0].executor.profiler
    if not profiler.in_rounds or task.pid is not None:
        for recording in recordings:
            recording.measure_once()
        return
    seed, load = secrets.randbits(31), LoadMeter()
    if task.harness:
        time_benchmarks(folder, recordings, task, seed)
        stopping = "by benchmark"
    else:
        stopping = _on_shared_core(recordings, task, seed) or run_rounds(
            recordings, task, profiler.lone_rounds, seed
        )
    conclude_rounds(recordings, task, seed, stopping, load.of_others(recordings))
    profile_benchmarks(folder, recordings, task, located)


def conclude_rounds(
    recordings: list[Recording], task: Task, seed: int, stopping: str, others: float | None
) -> None:
    """`others` is the load of other work."""
    alpha = task.alpha if task.attempt == 1 else task.attempts_alpha()
    for recording in recordings:
        recording.run.seed, recording.run.alpha = seed, alpha
        if task.attempt > 1:
            recording.run.details["attempt"] = task.attempt
        recording.run.details["stopping"] = stopping
        # Ranks that a launcher starts out of sight would pass for other work.
        is_unwatched = any(note["kind"] == "unwatched" for note in recording.run.notes)
        if others is not None and not (is_unwatched and recording.executor.side.launcher):
            recording.run.details["other_load"] = round(min(max(others, 0.0), 1.0), 2)
            if others > BUSY_SHARE:
                recording.note("warning", "the machine was busy with other work during the rounds")
    if recordings[0].executor.profiler.keeps_launcher_figures:
        confirm_total_memory(recordings, alpha, stopping)


def _on_shared_core(recordings: list[Recording], task: Task, seed: int) -> str | None:
    """Why the rounds stopped, or None where they have to be interleaved."""
    if task.pairing != SHARED_CORE or len(recordings) < 2:
        return None
    core = SharedCore(recordings, task, seed)
    stopping = run_rounds(core.contestants(), task, 1, seed)
    all_work = all(recording.run.status == "ok" for recording in recordings)
    for recording in recordings:
        if core.objection is None:
            recording.run.details["pairing"] = SHARED_CORE
            continue
        recording.forget_rounds()
        if all_work:
            recording.note("warning", f"interleaved, not on a shared core: {core.objection}")
    return None if core.objection else stopping


def _require_free_space(folder: Path) -> None:
    """On a full disk, tools cut their files short without a word."""
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def _shown(text: str) -> str:
    return text.replace(TMP, "{tmp}")
