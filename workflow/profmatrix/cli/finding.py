"""Ends a regression that has no culprit with the one command that would find it."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.render.verdicts import print_notes
from profmatrix.stats.verdict import REGRESSED
from profmatrix.store.database import Database, Row

_PYTHON = re.compile(r"(.*/)?((python|pypy)[.\d]*|pytest|[^/]*\.py)")
_FOR_HARNESS = {
    "google-benchmark": ["callgrind", "perf-record"],
    "pytest-benchmark": ["py-spy", "cprofile"],
    "go": ["perf-record"],
}
_ONCE = ("--remeasure", "--rebuild")
_MOST_PROGRAMS = 5


def advise_repeating(
    database: Database, rows: Sequence[Comparison], output_format: str, *, by_program: bool = False
) -> None:
    """For the verbs that measure: the user's own command line, with one more profiler."""
    if not (found := _wanted(database, rows)):
        return
    profiler, regressed = found
    words = [word for word in sys.argv[1:] if word not in _ONCE]
    added = ["--profiler", profiler]
    programs = list(dict.fromkeys(row.program for row in regressed))
    is_part = len(programs) < len({row.program for row in rows})
    if by_program and is_part and len(programs) <= _MOST_PROGRAMS and "--only" not in words:
        added += [word for program in programs for word in ("--only", program)]
    end = words.index("--") if "--" in words else len(words)
    _advise(shlex.join(["profmatrix", *words[:end], *added, *words[end:]]), output_format)


def advise_versus(database: Database, rows: Sequence[Comparison], output_format: str) -> None:
    """For stored runs, where `versus` can repeat what they did."""
    if not (found := _wanted(database, rows)):
        return
    profiler, (row, *_) = found
    runs = [_run(database, run_id) for run_id in (row.baseline_run, row.candidate_run)]
    commands = list(map(_command, runs))
    needs_more = any(
        json.loads(run["details"] or "{}").get(key)
        for run in runs
        for key in ("stdin", "prepare", "launcher", "harness")
    )
    if (
        needs_more
        or not all(commands)
        or commands[0] == commands[1]
        or runs[0]["cwd"] != runs[1]["cwd"]
    ):
        print_notes([f"To find the culprit, measure both builds with {profiler}."], output_format)
        return
    move = (
        "" if runs[0]["cwd"] in (None, str(Path.cwd())) else f"cd {shlex.quote(runs[0]['cwd'])} && "
    )
    _advise(
        move + shlex.join(["profmatrix", "versus", *commands, "--profiler", profiler]),
        output_format,
    )


def _advise(command: str, output_format: str) -> None:
    print_notes([f"To find the culprit: {command}"], output_format)


def _run(database: Database, run_id: str | None) -> Row:
    return database.rows("FROM runs WHERE run_id = $id", {"id": run_id})[0]


def _command(run: Row) -> str:
    variables = json.loads(run["environment"] or "{}").items()
    settings = [f"{name}={value}" for name, value in variables if os.environ.get(name) != value]
    words = run["command"] or []
    return shlex.join(["env", *settings, *words] if settings and words else words)


def _wanted(database: Database, rows: Sequence[Comparison]) -> tuple[str, list[Comparison]] | None:
    """The profiler for the worst regression without a culprit, and all of those, worst first."""
    regressed = [
        row
        for row in rows
        if row.gates and row.verdict == REGRESSED and any(n.kind == "unprofiled" for n in row.notes)
    ]
    if not regressed:
        return None
    from profmatrix.config.options import known_profiler
    from profmatrix.measure.session import located
    from profmatrix.profilers.common.base import Tool

    regressed.sort(key=lambda row: -(row.ratio or 0))
    worst = regressed[0]
    cell = worst.candidate_build, worst.program, worst.params
    used = {row.profiler for row in rows if (row.candidate_build, row.program, row.params) == cell}
    run = _run(database, worst.candidate_run)
    command, harness = run["command"] or [], json.loads(run["details"] or "{}").get("harness")
    if harness:
        suited = _FOR_HARNESS[harness]
    elif any(_PYTHON.fullmatch(word) for text in command for word in text.split()):
        suited = ["cprofile", "py-spy"]
    elif worst.cause == "waiting":
        suited = ["strace"]
    elif worst.cause == "system":
        suited = ["strace", "perf-record"]
    else:
        suited = ["perf-record"] if worst.cause == "slower_work" else ["callgrind", "perf-record"]
    untried = [name for name in suited if name not in used]
    installed = [name for name in untried if isinstance(located(known_profiler(name)), Tool)]
    return ((installed or untried)[0], regressed) if untried else None
