"""One execution of one side under one profiler."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.measure import rank
from profmatrix.measure.process import Ending, Launcher, described_exit
from profmatrix.measure.task import TMP, Side, Task, options_from_json
from profmatrix.measure.watching import DISTURBED, Watched, take_log
from profmatrix.measure.wrapping import finished, shim_for, tool_environment
from profmatrix.profilers.common.base import Launch, Outcome, Profiler, Tool
from profmatrix.store.files import file_tail, read_json, write_json

_SECONDS_TO_DETACH = 60.0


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
    _watch_log: Path | None = None

    def __post_init__(self) -> None:
        side, tmp = self.side, str(self.tmp)
        texts = [*side.argv, *side.launcher, *side.env.values(), side.cwd, side.stdin or ""]
        self._uses_tmp = bool(side.prepare) or any(TMP in text for text in texts)
        self.argv = [word.replace(TMP, tmp) for word in side.argv]
        self._prefix = [word.replace(TMP, tmp) for word in side.launcher]
        self._cwd = side.cwd.replace(TMP, tmp)
        self._stdin = side.stdin and side.stdin.replace(TMP, tmp)
        self._env = {name: value.replace(TMP, tmp) for name, value in self.environment.items()}
        self.stdout, self._stderr = self.draft / "stdout", self.draft / "stderr"

    def execute(self, raw: Path | None) -> Outcome:
        """`raw` is made for the tool's files; a profiler without a tool has none."""
        if self._uses_tmp:
            self.tmp.mkdir(parents=True)
        try:
            return self._prepare() or self._run(raw)
        except InputError as error:
            return Outcome(127, failure=str(error))
        finally:
            if self._uses_tmp:
                shutil.rmtree(self.tmp, ignore_errors=True)

    def execute_watched(self, raw: Path | None) -> tuple[Outcome, Watched]:
        """Where the watching may be why it fails, it is executed again without."""
        log = self._watch_log = self.draft / "watched"
        try:
            outcome = self.execute(raw)
        finally:
            self._watch_log = None
        watched = take_log(log)
        if not succeeded(outcome) and (watched.disturbed or (watched.slowed and outcome.timed_out)):
            if raw:
                shutil.rmtree(raw, ignore_errors=True)
            outcome, watched.blind = self.execute(raw), DISTURBED
        return outcome, watched

    def _prepare(self) -> Outcome | None:
        if not self.side.prepare:
            return None
        # The shell expands the variable, so the folder's name needs no quoting of its own.
        script = f"profmatrix_tmp={shlex.quote(str(self.tmp))}; {self.side.prepare}"
        outcome = self._start(["/bin/sh", "-c", script], self._env, stdin=None)
        if outcome.timed_out:
            return replace(outcome, failure="`prepare` did not end in time")
        if outcome.exit_code:
            return replace(outcome, failure=f"`prepare` {described_exit(outcome.exit_code)}")
        return None

    def _run(self, raw: Path | None) -> Outcome:
        if raw is None:
            return self._start([*self._prefix, *self.argv], self._env, self._stdin)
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
        outcome = self._start(self.tool_command, tool_environment(command, self._env), self._stdin)
        outcome = replace(outcome, stderr=file_tail(self._stderr))
        return finished(self.profiler, launch, outcome)

    def _run_ranks(self, raw: Path) -> Outcome:
        request = {"profiler": self.profiler.name, "options": self.task.options}
        write_json(raw / rank.REQUEST_FILE, {**request, "tool": vars(self.tool)})
        wrapper = [sys.executable, "-P", "-m", rank.__name__, str(raw)]
        outcome = self._start([*self._prefix, *wrapper, *self.argv], self._env, self._stdin)
        reports = [folder / rank.OUTCOME_FILE for folder in rank.rank_folders(raw)]
        for report in (read_json(path) for path in reports if path.exists()):
            if report["exit_code"] or report["failure"]:
                return replace(outcome, **report)
        if not outcome.exit_code and not (reports and all(path.exists() for path in reports)):
            return replace(outcome, failure=f"{self._prefix[0]} did not run every rank to its end")
        return outcome

    def _start(self, argv: list[str], env: dict[str, str], stdin: str | None) -> Outcome:
        attached = self.task.pid is not None
        ending = self.launcher.run(
            argv,
            env=env,
            cwd=self._cwd,
            stdin=stdin,
            stdout=self.stdout,
            stderr=self._stderr,
            timeout=self.task.duration if attached else self.task.timeout,
            stop_signal=signal.SIGINT if attached else signal.SIGTERM,
            grace=_SECONDS_TO_DETACH if attached else 2.0,
            watch_log=self._watch_log,
        )
        if attached and ending.timed_out:
            interrupted = ending.exit_code in (-signal.SIGINT, 128 + signal.SIGINT)
            ending = ending._replace(timed_out=0, exit_code=0 if interrupted else ending.exit_code)
        self.left_processes |= bool(ending.left_processes)
        self.cpu_ns += ending.user_ns + ending.system_ns
        return _outcome(ending, argv[0])


def _outcome(ending: Ending, executable: str) -> Outcome:
    errno = ending.start_errno
    return Outcome(
        ending.exit_code,
        timed_out=bool(ending.timed_out),
        failure=f"{executable} could not be started: {os.strerror(errno)}" if errno else None,
        wall_ns=ending.wall_ns,
        user_ns=ending.user_ns,
        system_ns=ending.system_ns,
        max_rss_bytes=ending.max_rss_bytes,
    )


def succeeded(outcome: Outcome) -> bool:
    return not (outcome.exit_code or outcome.timed_out or outcome.failure)
