"""One side's run while it is being measured."""

from __future__ import annotations

import shlex
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.measure import convert
from profmatrix.measure.execution import Executor, succeeded
from profmatrix.measure.output import NotPrinted, output_digest, reported_figure, trim
from profmatrix.measure.process import Ending
from profmatrix.measure.watching import Watched
from profmatrix.profilers.common.base import NOTES_FILE, Outcome, Profiler
from profmatrix.profilers.suites.hints import harness_note
from profmatrix.profilers.time import CPU_TIME, PEAK_TOTAL
from profmatrix.store.files import write_draft_json
from profmatrix.store.metrics import Declarations, Metric, reported_metric
from profmatrix.store.runs import Run


@cache
def _declarations(profiler: Profiler) -> Declarations:
    return Declarations(profiler.metrics)


class Recording:
    def __init__(self, run: Run, executor: Executor) -> None:
        self.run = run
        self.executor = executor
        self.figures: dict[Metric, list[float]] = defaultdict(list)
        self.watched: Watched | None = None
        self.censuses: list[Ending] = []  # of untimed executions
        self.total_bytes: Sequence[float] = ()  # its processes' peak memory together
        self._declared = _declarations(executor.profiler)
        self._raw = executor.draft / "raw"
        self._own_figures = executor.profiler.keeps_launcher_figures
        self._measurements: list[dict[str, Any]] = []
        self.rounds = 0
        self._warm_up: Outcome | None = None
        self._first_digest: str | None = None

    def note(self, kind: str, message: str) -> None:
        if {"kind": kind, "message": message} not in self.run.notes:
            self.run.notes.append({"kind": kind, "message": message})

    def watch(self) -> Watched:
        """Execute once, untimed. That is the warm-up, or the run itself if time plays no part."""
        executor, profiler = self.executor, self.executor.profiler
        if not executor.side.observe:
            return Watched(blind="`observe` is false")
        if not (profiler.in_rounds or profiler.needs_quiet or executor.side.launcher):
            outcome, watched = executor.execute_watched(self._raw)
            self.rounds = 1
            self._judge(outcome)
            return watched
        outcome, watched = executor.execute_watched(None)
        self.watched = watched
        self._keep_census()
        if succeeded(outcome) or self._own_figures:
            self._warm_up = outcome
            self._judge(outcome)
        else:
            watched.blind = watched.blind or "it fails without its profiler"
        return watched

    def measure_once(self) -> None:
        if not self.rounds:
            self.rounds = 1
            self._judge(self.executor.execute(self._raw))

    def warm_up(self) -> bool:
        """What a failed warm-up recorded is kept, as it is all there will be."""
        if self.run.status != "ok":
            return False
        raw = None if self._warm_up else self._round_folder()
        if not (self._warm_up or self._execute_untimed(raw)):
            return False
        if raw:
            shutil.rmtree(raw)
        if self.executor.task.same_output:
            self._first_digest = self._output_digest()
        return True

    def measure_round(self) -> bool:
        raw = self._round_folder()
        outcome = self.executor.execute(raw)
        if succeeded(outcome) and raw is None:
            self._keep_launcher_figures("wall_ns")
        elif succeeded(outcome) and raw:
            outcome = self._keep_tools_figures(raw, outcome)
        self.rounds += succeeded(outcome)
        return self._judge(outcome)

    def keep_shared_round(self) -> None:
        """The executor's last execution went well, on a core that it shared."""
        self.run.primary_metric = CPU_TIME.name
        self._keep_launcher_figures(CPU_TIME.name)
        self.rounds += 1

    def forget_rounds(self) -> None:
        self.run.primary_metric, self.rounds = self.executor.profiler.primary_metric, 0
        self.figures.clear()
        self._measurements.clear()

    def take_census(self) -> bool:
        return self._execute_untimed(None)

    def close(self) -> None:
        run, executor = self.run, self.executor
        run.rounds = self.rounds
        if self._own_figures:
            for number, total in enumerate(self.total_bytes):
                self._own_figure(PEAK_TOTAL, total, number)
            self._raw.mkdir()
            write_draft_json(self._raw / convert.FIGURES_FILE, self._measurements)
        else:
            run.details["tool_command"] = shlex.join(executor.tool_command)
            self._collect_notes()
        if executor.left_processes:
            self.note("warning", "the program left processes running; they were ended, not timed")
        if executor.stdout.exists() and (text := harness_note(executor.stdout)):
            self.note("harness", text)
        is_mixed = executor.profiler.writes_to_stdout or (
            executor.side.terminal and not self._own_figures
        )
        if run.status == "ok" and executor.argv and not is_mixed:
            run.stdout_hash = self._output_digest()
            if self._first_digest not in (None, run.stdout_hash):
                self.note("warning", "same_output is set, but one build's own output varies")
        for stream in (executor.stdout, executor.draft / "stderr"):
            stream.touch()
            trim(stream)

    def _round_folder(self) -> Path | None:
        return None if self._own_figures else self._raw / f"round-{self.rounds}"

    def _execute_untimed(self, raw: Path | None) -> bool:
        outcome = self.executor.execute(raw, census=raw is None)
        self._keep_census()
        return self._judge(outcome)

    def _keep_census(self) -> None:
        if self.executor.ending.together_bytes >= 0:
            self.censuses.append(self.executor.ending)

    def _judge(self, outcome: Outcome) -> bool:
        run = self.run
        run.exit_code = outcome.exit_code
        if outcome.timed_out:
            run.status = "timeout"
            run.message = f"it did not end within {self.executor.task.timeout:g} s"
        elif not succeeded(outcome):
            run.status, run.message = "failed", outcome.failure
        return run.status == "ok"

    def _keep_launcher_figures(self, main: str) -> None:
        for name in (main, "user_ns", "system_ns", "max_rss_bytes", "page_faults"):
            value = getattr(self.executor.ending, name)
            self._own_figure(self._declared.find(name), value, self.rounds)
        for name, settings in self.executor.task.metrics.items():
            try:
                value = reported_figure(
                    self.executor.stdout, settings["regex"], self.executor.environment
                )
            except ValueError as reason:
                self.note("warning", f"metric {name} has no value: {reason}")
                if not isinstance(reason, NotPrinted):
                    self.run.details.setdefault("unread_metrics", {})[name] = str(reason)
                value = None
            self._measured(reported_metric(name, settings), value, self.rounds)

    def _own_figure(self, metric: Metric, value: float, number: int) -> None:
        """A program's `metrics` may have had the name first."""
        if metric.name not in self.executor.task.metrics:
            self._measured(metric, value, number)

    def _measured(self, metric: Metric, value: float | None, number: int) -> None:
        row = {"round": number, "metric": metric.name, "unit": metric.unit, "value": value}
        self._measurements.append(row)
        if value is not None:
            self.figures[metric].append(value)

    def _keep_tools_figures(self, raw: Path, outcome: Outcome) -> Outcome:
        """Only the stopping rule needs the raw files read this early."""
        task, primary = self.executor.task, self.executor.profiler.primary_metric
        if not task.races and ((task.repeats and not task.gated) or len(task.sides) == 1):
            return outcome
        try:
            rows = {
                row["metric"]: row for row in convert.round_figures(self.executor.profiler, raw)
            }
        except InputError as error:
            return replace(outcome, failure=str(error))
        for name in sorted(rows, key=lambda name: name != primary):
            metric = self._declared.find(name, rows[name].get("unit"))
            self.figures[metric].append(rows[name]["value"])
        return outcome

    def _collect_notes(self) -> None:
        for path in sorted(self._raw.rglob(NOTES_FILE)):
            for line in path.read_text(encoding="utf-8").splitlines():
                kind, _, message = line.partition("\t")
                self.note(kind, message)

    def _output_digest(self) -> str:
        own_paths = {str(self.executor.tmp): "{tmp}"}
        if build := self.executor.side.build_folder:
            own_paths |= {build: "{build}", str(Path(build)): "{build}"}
        return output_digest(self.executor.stdout, own_paths)
