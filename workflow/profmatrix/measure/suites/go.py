"""Drives Go's test executables: the one that the command names, or those that `go test` builds."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from profmatrix import profilers
from profmatrix.measure.suites.harness import (
    Call,
    Harness,
    Output,
    Unlisted,
    Work,
    flag_value,
    text_in,
)
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.suites import go
from profmatrix.profilers.suites.results import Result

# `go test` hands it each executable, with the flags in the form that the executable takes.
_KEEPER = r"""set -e
kept=$(mktemp -d "$(dirname "$0")/package-XXXXXX")
cp "$1" "$kept/${1##*/}"
name=${1##*/}
shift
printf '%s\0' "$PWD" "$kept/$name" "$@" >"$kept/call"
"""
_ANNOUNCED = re.compile(rf"^({go.NAME})$", re.MULTILINE)
_PACKAGE = re.compile(r"^pkg: (.*)$", re.MULTILINE)
_SPECIAL = re.compile(r"[\\.+*?()|[\]{}^$]")
_OUTER_SLASH = re.compile(r"((?:\\.|\[[^\]]*\]|\([^()]*\)|[^/])*)(.*)")


class _Selection(NamedTuple):
    package: str
    path: str
    processors: str | None  # one of a list in -cpu


class Go(Harness):
    seconds = 0.05

    def listed(self) -> dict[str, Any]:
        executables = self._built() or [Call(self.side.argv)]
        has_packages = len(executables) > 1 or any(w.endswith("/...") for w in self.side.argv)
        self._executables: dict[str, Call] = {}
        selections = {}
        for executable in executables:
            said = self._announcements(executable)
            package = next(iter(_PACKAGE.findall(said)), "") if has_packages else ""
            self._executables[package] = executable
            paths = dict.fromkeys(_ANNOUNCED.findall(said))
            parents = {each for path in paths for each in go.parents_of(path)}
            # A part's name may hold a slash, and so look like a part of its neighbour.
            parents -= set(re.findall(rf"^({go.NAME}?)(?:-\d+)?[ \t]+1\s", said, re.MULTILINE))
            counts = (flag_value(executable.argv, "test.cpu") or "").split(",")
            for path in (path for path in paths if path not in parents):
                for count in counts if len(counts) > 1 else [None]:
                    name = ".".join(filter(None, [package, path])) + (f"-{count}" if count else "")
                    selections[name] = _Selection(package, path, count)
        return selections

    def _built(self) -> list[Call]:
        argv = self.side.argv
        places = (
            n for n, word in enumerate(argv) if Path(word).name == "go" and "test" in argv[n:]
        )
        if (place := next(places, None)) is None:
            return []
        keeper, after = self.scratch / "keep.sh", argv.index("test", place) + 1
        after += 2 * (argv[after : after + 1] == ["-C"])
        keeper.write_text(_KEEPER)
        # Left alone, it strips what it builds.
        flags = ["-exec", f"/bin/sh {shlex.quote(str(keeper))}", "-ldflags=-s=false -w=false"]
        output = self.run(Call([*argv[:after], *flags, *argv[after:]]))
        kept = [os.fsdecode(p.read_bytes()).split("\0")[:-1] for p in self.scratch.glob("*/call")]
        if output.failure or not kept:
            raise Unlisted(output.failure or "no package has tests")
        return [Call(words, {"PWD": cwd}, cwd) for cwd, *words in sorted(kept)]

    def _announcements(self, executable: Call) -> str:
        """Only running a benchmark shows its parts. One that crashes hides those after it."""
        pattern = flag_value(executable.argv, "test.bench") or "."
        once = ("-test.benchtime=1x", "-test.count=1")
        output = self.run(_with(executable, f"-test.bench={pattern}", *once))
        said = text_in(output.stdout)
        if not output.failure or said.endswith("\nFAIL\n"):
            return said
        self.is_list_whole = False
        split = _OUTER_SLASH.fullmatch(pattern)
        assert split
        listing = self.run(_with(executable, f"-test.list={split[1] or '.'}"))
        if listing.failure:
            raise Unlisted(listing.failure)
        for name in _ANNOUNCED.findall(text_in(listing.stdout)):
            output = self.run(_with(executable, f"-test.bench=^{name}${split[2]}", *once))
            said += f"\n{text_in(output.stdout)}\n{name if output.failure else ''}\n"
        return said

    def call(self, selection: Any, work: Work) -> Call | None:
        if (executable := self._executables.get(selection.package)) is None:
            return None
        parts = (_SPECIAL.sub(r"\\\g<0>", part) for part in selection.path.split("/"))
        flags = ["-test.bench=" + "/".join(f"^{part}$" for part in parts)]
        if work.iterations:
            flags.append(f"-test.benchtime={work.iterations}x")
        elif not flag_value(executable.argv, "test.benchtime"):
            flags.append(f"-test.benchtime={self.seconds}s")
        if selection.processors:
            flags.append(f"-test.cpu={selection.processors}")
        if not work.is_profiled:
            return _with(executable, *flags)
        # Valgrind cannot follow the signals by which the runtime interrupts a goroutine.
        debug = ",".join(filter(None, [self.env.get("GODEBUG"), "asyncpreemptoff=1"]))
        call = _with(executable, *flags, "-test.count=1")
        return replace(call, env={**call.env, "GODEBUG": debug})

    def result(self, selection: Any, output: Output) -> Result | None:
        reader = profilers.reader("go")
        assert isinstance(reader, go.Go)
        wanted = re.compile(re.escape(selection.path) + r"(-\d+)?")
        results = reader.suite(Source(output.stdout)).results
        own = [each for each in results if wanted.fullmatch(each.name)]
        parents = [each for each in results if each.name in go.parents_of(selection.path)]
        ended = [each for each in own + parents if each.status != "ok"]
        return next(iter(ended + own), None)

    def passes(self, result: Result, output: Output) -> list[int]:
        """It tries one iteration first."""
        count = result.iterations or 1
        return [1] if count == 1 else [1, count]


def _with(executable: Call, *flags: str) -> Call:
    """Flags come before the first word that is none, and the later of two counts."""
    argv = list(executable.argv)
    end = argv.index("--") if "--" in argv else len(argv)
    return replace(executable, argv=[*argv[:end], "-test.run=^$", "-test.v", *flags, *argv[end:]])
