"""One execution of one side under one profiler."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.measure import rank
from profmatrix.measure.output import has_match
from profmatrix.measure.process import Ending, Launcher, described_exit
from profmatrix.measure.task import TMP, Side, Task, options_from_json
from profmatrix.measure.watching import DISTURBED, Watched, take_log
from profmatrix.measure.wrapping import finished, shim_for, tool_environment
from profmatrix.native import shipped_folders
from profmatrix.profilers.common.base import Launch, Outcome, Profiler, Tool
from profmatrix.store.files import file_tail, read_json, write_json

_SECONDS_TO_DETACH = 60.0
_NEVER_STARTED = Ending(127, 0)


@dataclass
class Executor:
    """Runs a side as often as asked. `draft` holds the last execution's stdout and stderr."""

    launcher: Launcher
    profiler: Profiler
    tool: Tool
    task: Task
    side: Side
    environment: dict[str, str]
    draft: Path
    tmp: Path
    tool_command: list[str] = field(default_factory=list)
    left_processes: bool = False
    cpu_ns: int = 0
    ending: Ending = _NEVER_STARTED  # the launcher's figures of the last execution
    _watch_log: Path | None = None

    def __post_init__(self) -> None:
        side, tmp = self.side, str(self.tmp)
        texts = [*side.argv, *side.launcher, *side.env.values(), side.cwd, side.stdin or ""]
        self.uses_tmp = bool(side.prepare) or any(TMP in text for text in texts)
        self.argv = [word.replace(TMP, tmp) for word in side.argv]
        self._prefix = [word.replace(TMP, tmp) for word in side.launcher]
        self._cwd = side.cwd.replace(TMP, tmp)
        self._stdin = side.stdin and side.stdin.replace(TMP, tmp)
        self._env = {name: value.replace(TMP, tmp) for name, value in self.environment.items()}
        self.stdout, self._stderr = self.draft / "stdout", self.draft / "stderr"

    def execute(self, raw: Path | None, census: bool = False) -> Outcome:
        """`raw` is made for the tool's files; a profiler without a tool has none."""
        try:
            with self._scratch():
                return self._prepare() or self._checked(self._run(raw, census))
        except InputError as error:
            return Outcome(127, failure=str(error))

    @staticmethod
    def execute_together(executors: Sequence[Executor], cpu: int) -> list[Outcome] | None:
        """Without a tool, all at once on one CPU. Each needs a launcher and `tmp` of its own.

        None where they could not all be prepared.
        """
        with ExitStack() as stack:
            for each in executors:
                stack.enter_context(each._scratch())
                if each._prepare():
                    return None
            for each in executors:
                each._start(each.argv, each._env, cpu=cpu)
            outcomes = [each._wait() for each in executors]
            return list(map(Executor._checked, executors, outcomes))

    def execute_watched(self, raw: Path | None) -> tuple[Outcome, Watched]:
        """Where the watching may be why it fails, it is executed again without."""
        census = raw is None and self.profiler.keeps_launcher_figures
        log = self._watch_log = self.draft / "watched"
        try:
            outcome = self.execute(raw, census)
        finally:
            self._watch_log = None
        watched = take_log(log)
        if not succeeded(outcome) and (watched.disturbed or (watched.slowed and outcome.timed_out)):
            if raw:
                shutil.rmtree(raw, ignore_errors=True)
            outcome, watched.blind = self.execute(raw, census), DISTURBED
        return outcome, watched

    @contextmanager
    def _scratch(self) -> Iterator[None]:
        if self.uses_tmp:
            self.tmp.mkdir(parents=True)
        try:
            yield
        finally:
            if self.uses_tmp:
                shutil.rmtree(self.tmp, ignore_errors=True)

    def _checked(self, outcome: Outcome) -> Outcome:
        """With a `failure` if the program did not end as it should."""
        side = self.side
        if not succeeded(outcome):
            return outcome
        if outcome.exit_code not in side.exit_codes:
            return replace(outcome, failure=f"the program {described_exit(outcome.exit_code)}")
        if side.expect and not has_match(self.stdout, side.expect):
            return replace(outcome, failure=f"nothing in stdout matches `expect`: {side.expect}")
        return outcome

    def _prepare(self) -> Outcome | None:
        if failure := self.side.prepared.failure:
            self._stderr.write_text(self.side.prepared.output)
            return Outcome(1, failure=failure)
        if not self.side.prepare:
            return None
        # The shell expands the variable, so the folder's name needs no quoting of its own.
        script = f"profmatrix_tmp={shlex.quote(str(self.tmp))}; {self.side.prepare}"
        self._start(["/bin/sh", "-c", script], self._env, is_program=False)
        outcome = self._wait()
        if outcome.timed_out:
            return replace(outcome, failure="`prepare` did not end in time")
        if outcome.exit_code:
            return replace(outcome, failure=f"`prepare` {described_exit(outcome.exit_code)}")
        return None

    def _run(self, raw: Path | None, census: bool) -> Outcome:
        if raw is None:
            self._start([*self._prefix, *self.argv], self._env, census=census)
            return self._wait()
        raw.mkdir(parents=True)
        if self._prefix:
            return self._run_ranks(raw)
        launch = Launch(
            self.argv,
            self._env,
            Path(self._cwd),
            raw,
            self.tool,
            options_from_json(self.profiler, self.task.options),
            shim_for(raw),
            self.task.pid,
            self.task.duration,
        )
        command = self.profiler.command(launch)
        self.tool_command = list(map(str, command.argv))
        self._start(self.tool_command, tool_environment(command, self._env))
        outcome = self._wait()
        errors = file_tail(self.stdout if self.side.terminal else self._stderr)
        return finished(
            self.profiler, launch, replace(outcome, stderr=errors), self.side.exit_codes
        )

    def _run_ranks(self, raw: Path) -> Outcome:
        request: dict[str, object] = {"profiler": self.profiler.name, "options": self.task.options}
        codes, request["shipped"] = self.side.exit_codes, shipped_folders()
        write_json(
            raw / rank.REQUEST_FILE, request | {"tool": vars(self.tool), "exit_codes": codes}
        )
        # Where they are meant for the program's Python, they would break ours.
        has_other_python = {"PYTHONHOME", "PYTHONPATH"} & self.side.prepared.changes.keys()
        wrapper = [
            sys.executable,
            "-EP" if has_other_python else "-P",
            "-m",
            rank.__name__,
            str(raw),
        ]
        self._start([*self._prefix, *wrapper, *self.argv], self._env)
        outcome = self._wait()
        reports = [folder / rank.OUTCOME_FILE for folder in rank.rank_folders(raw)]
        for report in (read_json(path) for path in reports if path.exists()):
            if report["exit_code"] not in (0, *codes) or report["failure"]:
                return replace(outcome, **report)
        if outcome.exit_code in codes and not (reports and all(path.exists() for path in reports)):
            return replace(outcome, failure=f"{self._prefix[0]} did not run every rank to its end")
        return outcome

    def _start(
        self,
        argv: list[str],
        env: dict[str, str],
        is_program: bool = True,
        census: bool = False,
        cpu: int = -1,
    ) -> None:
        attached, self._executable = self.task.pid is not None, argv[0]
        self.launcher.start(
            argv,
            env=env,
            cwd=self._cwd,
            stdin=self._stdin if is_program else None,
            stdout=self.stdout,
            stderr=self._stderr,
            timeout=self.task.duration if attached else self.task.timeout,
            stop_signal=signal.SIGINT if attached else signal.SIGTERM,
            grace=_SECONDS_TO_DETACH if attached else 2.0,
            watch_log=self._watch_log,
            terminal=is_program and self.side.terminal,
            census=census,
            cpu=cpu,
            limits=self.side.prepared.limits,
        )

    def _wait(self) -> Outcome:
        ending = self.ending = self.launcher.wait()
        self.left_processes |= bool(ending.left_processes)
        self.cpu_ns += ending.user_ns + ending.system_ns
        if self.task.pid is not None and ending.timed_out:
            interrupted = ending.exit_code in (-signal.SIGINT, 128 + signal.SIGINT)
            return Outcome(0 if interrupted else ending.exit_code)
        cause = ending.start_errno and os.strerror(ending.start_errno)
        failure = f"{self._executable} could not be started: {cause}" if cause else None
        return Outcome(ending.exit_code, bool(ending.timed_out), failure=failure)


def succeeded(outcome: Outcome) -> bool:
    """Of an outcome that an `Executor` has handed out."""
    return not (outcome.timed_out or outcome.failure)
