"""ltrace: a span for each call into a shared library."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from profmatrix.profilers.common.arguments import find_option, refuse_options
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, leave_note
from profmatrix.profilers.common.calls.family import Family, read_family, remove_calls
from profmatrix.profilers.common.calls.tracer import TRACE, Tracer, was_refused
from profmatrix.profilers.common.metrics import CALLS
from profmatrix.store.metrics import HOST_TIME, Metric

_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh", "env"}
_VERSIONS_WITHOUT_IBT = ("0.5", "0.6", "0.7.2", "0.7.3")
_PAST_THE_PLT = "args: [-L, -x, 'NAME@libc.so*'] traces the library's function itself"


@dataclass(frozen=True)
class LtraceOptions(Options):
    def __post_init__(self) -> None:
        # Under -c ltrace does not show how the program ended.
        refuse_options(self.args, "-o --output -p -c")


class Ltrace(Tracer):
    title = "a span for each library call; imports -c tables too"
    executable = "ltrace"
    install_hint = "apt install ltrace"
    primary_metric = "libcall_ns"
    metrics = (Metric("libcall_ns", "ns", "libcall time", noise=HOST_TIME, parts="libcall"), CALLS)
    options = LtraceOptions

    def command(self, launch: Launch) -> Command:
        # Always -f: a thread that is not followed dies at ltrace's first breakpoint.
        argv = [launch.tool.path, "-f", "-ttt", "-T", "-s", "0", "-o", str(launch.raw / TRACE)]
        argv += launch.options.args
        if launch.pid is not None:
            return Command([*argv, "-p", str(launch.pid)])
        # ltrace cannot hand a variable to the program, and no locale changes this output.
        return Command([*argv, "--", *_with_interpreter(launch)])

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        trace = launch.raw / TRACE
        if not (trace.exists() and trace.stat().st_size):
            if outcome.timed_out:
                return outcome
            if launch.pid is None or was_refused(outcome) or "Cannot attach" in outcome.stderr:
                reason = _blind_spot(launch) if launch.pid is None else None
                return replace(outcome, failure=reason or self.why_failed(outcome))
        if launch.pid is not None:
            with trace.open("a") as file:
                file.write("\n")  # on detaching, ltrace leaves a waiting call's line open
        family = read_family(trace, launch.pid)
        if launch.pid is None and not outcome.timed_out:
            if family.exit_code is None:
                return replace(outcome, failure="ltrace stopped before the program had ended")
            outcome = replace(outcome, exit_code=family.exit_code)  # ltrace's own is always 0
        is_wrapper = bool(family.first_exec) and _starts_a_shell(launch)
        with_children = launch.options.follow_children
        # Without children, a shell that never becomes the program is all that there is to show.
        hides_shell = is_wrapper and (with_children or family.root in family.first_exec)
        _keep_the_program(trace, family, hides_shell, with_children)
        return _checked_for_blind_spots(launch, outcome, hides_shell)


def _program(launch: Launch) -> Path:
    if launch.pid is not None:
        return Path(f"/proc/{launch.pid}/exe").resolve()
    name = launch.argv[0]
    found = None if os.sep in name else shutil.which(name, path=launch.env.get("PATH"))
    return launch.cwd / (found or name)


def _with_interpreter(launch: Launch) -> list[str]:
    """ltrace refuses a script, so start what the kernel would."""
    program = _program(launch)
    try:
        with program.open("rb") as file:
            first_line = os.fsdecode(file.readline(256))
    except OSError:
        return list(launch.argv)
    if not first_line.startswith("#!"):
        return list(launch.argv)
    return [*first_line[2:].strip().split(None, 1), str(program), *launch.argv[1:]]


def _starts_a_shell(launch: Launch) -> bool:
    return launch.pid is None and Path(_with_interpreter(launch)[0]).name in _SHELLS


def _keep_the_program(trace: Path, family: Family, hides_shell: bool, with_children: bool) -> None:
    def is_unwanted(tid: int | None, line: int) -> bool:
        if hides_shell and family.is_before_exec(tid, line):
            return True
        return not with_children and family.is_in_child(tid)

    if hides_shell or not with_children:
        remove_calls(trace, is_unwanted)


def _checked_for_blind_spots(launch: Launch, outcome: Outcome, is_wrapper: bool) -> Outcome:
    chose_calls = find_option(launch.options.args, "-x -L -l --library -e") is not None
    reason = None if chose_calls or is_wrapper else _blind_spot(launch)
    with (launch.raw / TRACE).open("rb") as file:
        saw_calls = any(re.search(rb"\) += ", line) for line in file)
    if not saw_calls and reason and not outcome.exit_code:
        return replace(outcome, failure=reason)
    if reason:
        leave_note(launch.raw, "warning", reason)
    elif saw_calls and is_wrapper:
        leave_note(
            launch.raw,
            "note",
            "the shell's own calls are left out; what it started was not checked for -static, "
            "-fno-plt or -z ibtplt, which hide calls from ltrace",
        )
    elif not saw_calls:
        leave_note(
            launch.raw,
            "warning",
            "ltrace saw no call: there was none, or -static, -fno-plt or -z ibtplt hid it",
        )
    return outcome


def _blind_spot(launch: Launch) -> str | None:
    """Why ltrace misses calls of this binary; it sees only those through a classic PLT."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    program = _program(launch)
    try:
        with program.open("rb") as file:
            elf = ELFFile(file)
            is_static = not any(elf.iter_segments("PT_INTERP"))
            sections = {section.name for section in elf.iter_sections()}
    except (OSError, ELFError):
        return None
    start = f"ltrace cannot see the calls of {program.name}"
    if is_static:
        return f"{start}: it is linked statically. Link it dynamically, or use callgrind."
    if ".plt.sec" in sections and launch.tool.version.startswith(_VERSIONS_WITHOUT_IBT):
        return (
            f"{start}, or only some: its PLT is the kind for -fcf-protection (-z ibtplt). "
            f"Build with -fcf-protection=none; or {_PAST_THE_PLT}."
        )
    if sections.isdisjoint({".rela.plt", ".rel.plt"}) and ".dynsym" in sections:
        return f"{start}: it was built with -fno-plt. Build without that; or {_PAST_THE_PLT}."
    return None
