"""One side's run while it is being measured."""

from __future__ import annotations

import shlex
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.measure import convert
from profmatrix.measure.execution import Executor, succeeded
from profmatrix.measure.output import output_digest, reported_figure, trim
from profmatrix.measure.process import described_exit
from profmatrix.measure.watching import Watched
from profmatrix.profilers.common.base import NOTES_FILE, Outcome
from profmatrix.store.files import write_draft_json
from profmatrix.store.metrics import Declarations, Metric, reported_metric
from profmatrix.store.runs import Run


class Recording:
    def __init__(self, run: Run, executor: Executor) -> None:
        self.run = run
        self.executor = executor
        self.figures: dict[Metric, list[float]] = defaultdict(list)
        self._declared = Declarations(executor.profiler.metrics)
        self._raw = executor.draft / "raw"
        self._own_figures = executor.profiler.keeps_launcher_figures
        self._measurements: list[dict[str, Any]] = []
        self._rounds = 0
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
            self._rounds = 1
            self._judge(outcome)
            return watched
        outcome, watched = executor.execute_watched(None)
        if succeeded(outcome) or self._own_figures:
            self._warm_up = outcome
            self._judge(outcome)
        else:
            watched.blind = watched.blind or "it fails without its profiler"
        return watched

    def measure_once(self) -> None:
        if not self._rounds:
            self._rounds = 1
            self._judge(self.executor.execute(self._raw))

    def warm_up(self) -> bool:
        """What a failed warm-up recorded is kept, as it is all there will be."""
        raw = None if self._warm_up else self._round_folder()
        if not self._judge(self._warm_up or self.executor.execute(raw)):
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
            self._keep_launcher_figures(outcome)
        elif succeeded(outcome) and raw:
            outcome = self._keep_tools_figures(raw, outcome)
        self._rounds += succeeded(outcome)
        return self._judge(outcome)

    def close(self) -> None:
        run, executor = self.run, self.executor
        run.rounds = self._rounds
        if self._own_figures:
            self._raw.mkdir()
            write_draft_json(self._raw / convert.FIGURES_FILE, self._measurements)
        else:
            run.details["tool_command"] = shlex.join(executor.tool_command)
            self._collect_notes()
        if executor.left_processes:
            self.note("warning", "the program left processes running; they were ended, not timed")
        if run.status == "ok" and executor.argv and not executor.profiler.writes_to_stdout:
            run.stdout_hash = self._output_digest()
            if self._first_digest not in (None, run.stdout_hash):
                self.note("warning", "same_output is set, but one build's own output varies")
        for stream in (executor.stdout, executor.draft / "stderr"):
            stream.touch()
            trim(stream)

    def _round_folder(self) -> Path | None:
        return None if self._own_figures else self._raw / f"round-{self._rounds}"

    def _judge(self, outcome: Outcome) -> bool:
        run = self.run
        run.exit_code = outcome.exit_code
        if outcome.timed_out:
            run.status = "timeout"
            run.message = f"it did not end within {self.executor.task.timeout:g} s"
        elif not succeeded(outcome):
            run.status = "failed"
            run.message = outcome.failure or f"the program {described_exit(outcome.exit_code)}"
        return run.status == "ok"

    def _keep_launcher_figures(self, outcome: Outcome) -> None:
        for metric in self.executor.profiler.metrics:
            self._measured(metric, getattr(outcome, metric.name))
        for name, settings in self.executor.task.metrics.items():
            try:
                value = reported_figure(self.executor.stdout, settings["regex"])
            except ValueError as reason:
                self.note("warning", f"metric {name} has no value: {reason}")
                value = None
            self._measured(reported_metric(name, settings), value)

    def _measured(self, metric: Metric, value: float | None) -> None:
        row = {"round": self._rounds, "metric": metric.name, "unit": metric.unit, "value": value}
        self._measurements.append(row)
        if value is not None and metric.gates:
            self.figures[metric].append(value)

    def _keep_tools_figures(self, raw: Path, outcome: Outcome) -> Outcome:
        """Only the stopping rule needs the raw files read this early."""
        task, primary = self.executor.task, self.executor.profiler.primary_metric
        if task.repeats or len(task.sides) == 1:
            return outcome
        try:
            rows = {
                row["metric"]: row for row in convert.round_figures(self.executor.profiler, raw)
            }
        except InputError as error:
            return replace(outcome, failure=str(error))
        for name in sorted(rows, key=lambda name: name != primary):
            metric = self._declared.find(name, rows[name].get("unit"))
            if metric.gates or name == primary:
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
