"""What the tools of valgrind share: the command line, and the ways that valgrind itself fails."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from profmatrix.errors import InputError
from profmatrix.profilers.common.arguments import refuse_options
from profmatrix.profilers.common.base import Command, Launch, Options, Outcome, Profiler, leave_note
from profmatrix.store.files import file_tail

UNKNOWN_INSTRUCTION = re.compile(r"^(vex|disInstr).*unhandled ins.*", re.MULTILINE)
UNKNOWN_SYSCALL = re.compile(r"WARNING: unhandled \S+ syscall: (\d{1,9})")
OWN_ERROR = re.compile(r"^(?:==\d+== )?[vV]algrind: +(.+)", re.MULTILINE)
LOG_BYTES = 1 << 18
SHELL = re.compile(r"(.*/)?((ba|da|z|k|mk)?sh|busybox)")


@dataclass(frozen=True)
class ValgrindOptions(Options):
    def __post_init__(self) -> None:
        refuse_options(
            self.args,
            "--tool --log-file --log-fd --xml --xml-file --callgrind-out-file --massif-out-file",
        )


class ValgrindTool(Profiler):
    """Each process writes `NAME.PID`, and valgrind's own words go to `log.PID`."""

    executable = "valgrind"
    install_hint = "apt install valgrind"
    accepts = frozenset({"args", "follow_children"})
    options = ValgrindOptions
    needs_quiet = False
    tool: ClassVar[str]
    has_log: ClassVar[bool] = True  # otherwise its words go to stderr

    def wrapped(
        self, launch: Launch, flags: Sequence[str], env: Mapping[str, str] | None = None
    ) -> Command:
        follow = launch.options.follow_children
        argv = [
            launch.tool.path,
            f"--tool={self.tool}",
            "--command-line-only=yes",  # a .valgrindrc would change results but not their key
            "--vgdb=no",
            f"--trace-children={'yes' if follow else 'no'}",
            f"--child-silent-after-fork={'no' if follow else 'yes'}",
            *([f"--log-file={per_process(launch.raw, 'log')}"] if self.has_log else []),
            *flags,
            *launch.options.args,
            "--",
            *launch.argv,
        ]
        return Command(argv, env or {})

    def is_written(self, path: Path) -> bool:
        """Whether the process lived, under valgrind, to finish this file."""
        return path.stat().st_size > 0

    def finish(self, launch: Launch, outcome: Outcome) -> Outcome:
        logs = {
            pid_in_name(path): file_tail(path, LOG_BYTES)
            for path in sorted(launch.raw.glob("log.*"))
        }
        written = set()
        for path in launch.raw.glob(f"{self.tool}.*"):
            # A forked child writes a profile even where children are not followed.
            if logs and pid_in_name(path) not in logs and not launch.options.follow_children:
                path.unlink()
            elif self.is_written(path):
                written.add(pid_in_name(path))
        if outcome.timed_out:
            return outcome
        said = "\n".join([*logs.values(), outcome.stderr])
        failure = _failure(launch, outcome, said, bool(written))
        if failure is None and written and (missing := len(logs.keys() - written)):
            leave_note(
                launch.raw,
                "warning",
                f"{missing} of {len(logs)} processes left no profile: killed, or still running",
            )
        if numbers := sorted(set(UNKNOWN_SYSCALL.findall(said)), key=int):
            leave_note(
                launch.raw,
                "warning",
                f"valgrind does not know system call {', '.join(numbers)} and made it fail, so the "
                "program may have done other work than usual",
            )
        return replace(outcome, failure=failure or outcome.failure)


def _failure(launch: Launch, outcome: Outcome, log: str, has_profile: bool) -> str | None:
    if found := UNKNOWN_INSTRUCTION.search(log):
        return (
            "valgrind does not know an instruction of the program, so the profile ends there "
            f"({found.group().strip()}). Build without -march=native and AVX-512, for example "
            "with -march=x86-64-v3."
        )
    if outcome.exit_code == 0:
        return None if has_profile else _no_profile(launch)
    crashed = "the 'impossible' happened" in log
    if (crashed or not has_profile) and (found := OWN_ERROR.search(log)):
        advice = " Build with -gdwarf-4." if "debuginfo reader" in log else ""
        return f"valgrind failed: {found.group(1).strip()}{advice}"
    return None


def _no_profile(launch: Launch) -> str:
    if launch.options.follow_children:
        return "valgrind wrote no profile"
    return "valgrind wrote no profile: the command starts the program with exec, so follow children"


def per_process(raw: Path, name: str) -> str:
    return f"{str(raw).replace('%', '%%')}/{name}.%p"


def pid_in_name(path: Path) -> int | None:
    found = re.search(r"\.(\d{1,10})(?![^.-])", path.name)
    return int(found.group(1)) if found else None


def is_shell(module: str | None) -> bool:
    return SHELL.fullmatch(module or "") is not None


def require_dynamic_linking(launch: Launch, advice: str) -> None:
    """Valgrind replaces malloc through the dynamic loader; without one it sees no heap at all."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    name = launch.argv[0]
    found = launch.cwd / name if "/" in name else shutil.which(name, path=launch.env.get("PATH"))
    try:
        with Path(found or name).open("rb") as file:
            is_static = not any(ELFFile(file).iter_segments("PT_INTERP"))
    except (OSError, ELFError):
        return
    if is_static:
        raise InputError(f"{name} is linked statically, so valgrind cannot see its heap. {advice}")
