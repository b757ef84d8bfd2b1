"""One build's suite while it is being measured."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.measure.execution import Executor
from profmatrix.measure.output import trim
from profmatrix.measure.recording import Recording
from profmatrix.measure.suites import go, google, pytest_benchmark
from profmatrix.measure.suites.harness import Call, Harness, Output, Unlisted, Work
from profmatrix.measure.suites.resident import Resident
from profmatrix.measure.watching import Watched
from profmatrix.profilers.suites.results import FAILED, OK, TIME, Result, SuiteReader
from profmatrix.profilers.suites.sheet import Entry, Sheet
from profmatrix.store.files import file_tail
from profmatrix.store.runs import Run

HARNESSES: dict[str, type[Harness]] = {
    "google-benchmark": google.Google,
    "pytest-benchmark": pytest_benchmark.Pytest,
    "go": go.Go,
}
_MOST_STRAY_LINES = 50  # in a list, before the first that is a benchmark
_LAST_WORDS = re.compile(
    r"^.*(panic:|fatal|what\(\):|assert|error:).*", re.MULTILINE | re.IGNORECASE
)


class SuiteRecording(Recording):
    def __init__(self, run: Run, executor: Executor) -> None:
        super().__init__(run, executor)
        name, scratch = executor.task.harness or "", executor.draft / "harness"
        reader = profilers.reader(name)
        assert isinstance(reader, SuiteReader)
        scratch.mkdir()
        self.reader, self.sheet = reader, Sheet(reader.metrics)
        self.harness = HARNESSES[name](executor.side, executor.environment, scratch, self._run)
        self.selections: dict[str, Any] = {}
        self.first: dict[str, Result] = {}  # of the warm-up, in which the harness calibrates
        self.seconds_starting = 0.0
        self._watching: Watched | None = None
        self._resident: Resident | None = None
        side = executor.side
        self._may_stay = not (executor.uses_tmp or side.launcher or side.stdin or executor.task.gpu)
        run.primary_metric, run.details["harness"] = TIME, name

    def watch(self) -> Watched:
        """Any benchmark may read files of its own, so each one's warm-up is watched."""
        watched = Watched() if self.executor.side.observe else Watched(blind="`observe` is false")
        self._watching = None if watched.blind else watched
        try:
            self.selections = self.harness.listed()
            for number, (name, selection) in enumerate(self.selections.items()):
                if number == _MOST_STRAY_LINES and not self.first:
                    break
                self._warm_up_one(name, selection)
            if not self.first:
                raise Unlisted("it has none, or the command's filter leaves none")
        except Unlisted as reason:
            cause = f"the benchmarks of {self.reader.name} could not be listed: {reason}"
            self.run.status, self.run.message = FAILED, cause
        self._watching = None
        return watched

    def adopt(self, selections: Mapping[str, Any]) -> None:
        """A crash may have hidden some of the benchmarks that the other build has."""
        if not self.harness.is_list_whole:
            self.note(
                "warning", "a benchmark crashed while they were listed, which may hide others"
            )
            for name in [name for name in selections if name not in self.selections]:
                self.selections[name] = selections[name]
                self._warm_up_one(name, selections[name])

    def _warm_up_one(self, name: str, selection: Any) -> None:
        if result := self.harness.warmed.get(name) or self.execute(selection, Work())[0]:
            self.first[name] = result
            self.sheet.entries[name] = Entry(name, result.status, result.message)

    def execute(
        self, selection: Any, work: Work, raw: Path | None = None, **tool: Any
    ) -> tuple[Result | None, list[int]]:
        """The result, if the build has the benchmark, and under a `tool` its passes."""
        if (call := self.harness.call(selection, work)) is None:
            return None, []
        is_round = work.each_ns is not None
        output = (is_round and self._ask_resident(selection, work)) or self._run(call, raw, **tool)
        try:
            result = self.harness.result(selection, output)
        except InputError as error:
            result = None if output.failure else Result("").end(FAILED, error.cause)
        if output.failure and (result is None or result.status == OK):
            last_words = _LAST_WORDS.search(file_tail(output.stderr, 100_000))
            cause = output.failure + (f": {last_words[0].strip()[:200]}" if last_words else "")
            return Result("").end("timeout" if output.timed_out else FAILED, cause), []
        if result and result.status == OK and not result.figures:
            result.end(FAILED, "it reported no figure")
        return result, self.harness.passes(result, output) if result and raw else []

    def _ask_resident(self, name: str, work: Work) -> Output | None:
        if self._resident and name in self._resident.asked:
            self.end_resident()
        if not self._resident and self._may_stay and (call := self.harness.resident()):
            started = time.monotonic()
            self._resident = Resident(self._executor(call), self.harness.scratch)
            if self._resident.ready().failure:  # perhaps it cannot run beside the other build's
                self._may_stay = False
                self.end_resident(is_ready=False)
            self.seconds_starting += time.monotonic() - started
        if not self._resident:
            return None
        self.harness.report.unlink(missing_ok=True)
        output = self._resident.ask(name, {"name": name, **vars(work)})
        if output.failure:
            self.end_resident(is_ready=False)
        return output

    def end_resident(self, is_ready: bool = True) -> None:
        if resident := self._resident:
            self._resident = None
            resident.end(is_ready)
            self.executor.cpu_ns += resident.executor.cpu_ns

    def _executor(self, call: Call, **tool: Any) -> Executor:
        own = self.executor
        return replace(
            own,
            side=replace(own.side, argv=list(call.argv), cwd=call.cwd or own.side.cwd),
            environment={**own.environment, **call.env},
            **tool,
        )

    def _run(self, call: Call, raw: Path | None = None, **tool: Any) -> Output:
        own, executor = self.executor, self._executor(call, **tool)
        self.harness.report.unlink(missing_ok=True)
        if self._watching:
            outcome, watched = executor.execute_watched(None)
            self._watching.include(watched)
        else:
            outcome = executor.execute(raw)
        own.cpu_ns, own.left_processes = executor.cpu_ns, executor.left_processes
        if not tool:
            self.run.exit_code = outcome.exit_code
        failure = f"it did not end within {own.task.timeout:g} s" if outcome.timed_out else None
        return Output(
            failure or outcome.failure, own.stdout, own.draft / "stderr", outcome.timed_out
        )

    def close(self) -> None:
        run, entries = self.run, self.sheet.entries.values()
        shutil.rmtree(self.harness.scratch, ignore_errors=True)
        self.sheet.write(self.executor.draft / "raw")
        run.rounds = max((entry.rounds for entry in entries), default=0)
        profiles = (each for entry in entries for each in entry.profiles.values())
        if made := [each.profile_run for each in profiles if each.profile_run]:
            run.profile_runs = made
        if run.status == OK:
            run.exit_code = 0
        if self.executor.left_processes:
            self.note("warning", "the program left processes running; they were ended, not timed")
        for stream in (self.executor.stdout, self.executor.draft / "stderr"):
            stream.touch()
            trim(stream)
