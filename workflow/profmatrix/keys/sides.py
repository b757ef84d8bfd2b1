"""From a build and a cell to the command that runs, and what is declared of it."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from profmatrix.config.model import Campaign, Cell
from profmatrix.config.placeholders import filled, filled_for_shell
from profmatrix.config.setups import run_setup
from profmatrix.keys.collecting import matches
from profmatrix.keys.files import digest_of
from profmatrix.keys.reads import Place
from profmatrix.measure.digests import Digests
from profmatrix.measure.setup import Setups
from profmatrix.measure.task import TMP, Side
from profmatrix.measure.variables import portable_variables, steering_variables

# In keys, which must not depend on where a build or the project lies.
_BUILD, _CONFIG = "\0build\0", "\0config\0"


def equally_long(folders: Mapping[str, Path]) -> dict[str, str]:
    """The same folders, padded with slashes: a path's length can move a program's speed."""
    longest = max((len(os.fsencode(folder)) for folder in folders.values()), default=0)
    return {
        name: str(folder.parent).rstrip("/")
        + "/" * (longest - len(os.fsencode(folder)) + 1)
        + folder.name
        for name, folder in folders.items()
    }


def place_of(side: Side, inherited: Mapping[str, str]) -> Place:
    usual = side.prepared.changes.get("PATH") or inherited.get("PATH", os.defpath)
    search = side.env.get("PATH", usual)
    return _place(side.build_folder or "", side.config_file, side.cwd, search)


@cache
def _place(build: str, config_file: str, cwd: str, search: str) -> Place:
    return Place(os.path.normpath(build), os.path.dirname(config_file), _searched(search, cwd))


def _searched(search: str, cwd: str) -> str:
    folders = (os.path.join(cwd, folder) for folder in search.split(":"))
    return ":".join(os.path.normpath(folder) for folder in folders if TMP not in folder)


def executable_of(word: str, cwd: str, search: str) -> str | None:
    word = os.path.join(cwd, word) if "/" in word else word
    return None if TMP in word else shutil.which(word, path=search)


class SideMaker:
    def __init__(
        self,
        campaign: Campaign,
        build_folders: Mapping[str, Path],
        digests: Digests,
        setups: Setups,
    ) -> None:
        self._setups, environment = setups, setups.environment
        self._campaign = campaign
        self._padded = equally_long(build_folders)
        self._environment = environment
        self._base = str(campaign.folder)
        self._variables = digest_of(portable_variables(steering_variables(environment), self._base))
        self._executable = cache(executable_of)
        self._digest = cache(lambda path: digests.of(path) if os.access(path, os.R_OK) else path)

    def side(self, build: str, cell: Cell) -> Side:
        """Without its `key`, which also depends on the profiler; `hashes` has the parts."""
        side, symbolic = (self._filled(build, cell, name) for name in (self._padded[build], _BUILD))
        side.cwd = self._absolute(side.cwd) if side.cwd else self._base
        side.stdin = side.stdin and self._absolute(side.stdin)
        side.prepared = self._setups.prepared(side.setup, self._base)
        # Where it failed, there is no telling what would be found. On a node it may yet work.
        executable = "" if side.prepared.failure else self._checked_executable(build, cell, side)
        program = self._campaign.programs[cell.program]
        settings: list[object] = [
            symbolic.argv,
            symbolic.env,
            symbolic.cwd,
            symbolic.prepare,
            symbolic.launcher,
        ]
        settings += [side.exit_codes, side.expect, side.terminal]
        if side.setup:
            folder = self._padded[build]
            made = side.prepared.digests(folder, os.path.normpath(folder), self._base)
            settings.append(setup := digest_of([symbolic.setup, made]))
        inputs = [program.inputs, program.outputs, symbolic.stdin, program.observe]
        side.hashes = {
            "code": self._digest(executable),
            "inputs": digest_of([inputs, cell.params] if side.inputs or side.outputs else inputs),
            "settings": digest_of([settings, self._variables]),
        }
        side.hashes |= {"setup": setup} if side.setup else {}
        side.hashes[f"file {os.path.basename(executable)}"] = side.hashes["code"]
        return side

    def _absolute(self, path: str) -> str:
        return path if path.startswith(TMP) else os.path.join(self._base, path)

    def _filled(self, build: str, cell: Cell, folder: str) -> Side:
        program = self._campaign.programs[cell.program]
        config = _CONFIG if folder == _BUILD else self._base
        # A parameter may have had the name first.
        values = {"config": config, **cell.params, "build": folder, "tmp": TMP}
        env = {**program.env, **self._campaign.builds[build].env}
        if program.terminal:
            env = {"TERM": "xterm", **env}
        if program.gpu:
            env = {"CUDA_VISIBLE_DEVICES": program.gpu, "HIP_VISIBLE_DEVICES": program.gpu, **env}
        return Side(
            argv=[filled(word, values) for word in program.command],
            cwd=filled(program.cwd or "", values),
            env={name: filled(value, values) for name, value in env.items()},
            stdin=program.stdin and filled(program.stdin, values),
            prepare=program.prepare and filled_for_shell(program.prepare, values),
            launcher=[filled(word, values) for word in program.launcher],
            exit_codes=sorted(set(program.exit_codes)),
            expect=program.expect,
            terminal=program.terminal,
            build_folder=folder,
            config_file=str(self._campaign.config_file),
            inputs=self._patterns(program.inputs, values),
            outputs=self._patterns(program.outputs, values),
            observe=program.observe,
            setup=run_setup(self._campaign, build, cell.program, config, values),
        )

    def _patterns(self, templates: list[str], values: Mapping[str, str]) -> list[str]:
        """A value is no glob, unless the pattern is the name of a file as it stands."""
        patterns = []
        for template in templates:
            plain = {**values, "build": os.path.normpath(values["build"])}
            literal = filled(template, plain)
            if "\0" in literal:
                continue
            if not os.path.exists(os.path.join(self._base, literal)):
                literal = filled(template, {name: glob.escape(v) for name, v in plain.items()})
            patterns.append(literal)
        return patterns

    def _checked_executable(self, build: str, cell: Cell, side: Side) -> str:
        """Raises what would keep the program from starting."""
        program, error = cell.program, self._campaign.error
        if side.cwd != self._base and TMP not in side.cwd and not os.path.isdir(side.cwd):
            raise error(program, "cwd", f"the folder {side.cwd} does not exist")
        cwd = self._base if TMP in side.cwd else side.cwd
        search = place_of(side, self._environment).search
        executable = self._executable(side.argv[0], cwd, search)
        if executable is None:
            named = Path(side.argv[0].replace(TMP, "{tmp}"))
            cause = "is not an executable file" if (cwd / named).exists() else "is missing"
            is_whole = len(side.argv) == 1 and " " in side.argv[0] and cause == "is missing"
            hint = (
                "The whole command is one word: split it, in a list or by leaving out quotes."
                if is_whole
                else None
            )
            raise error(program, "command", f"in build {build}, {named} {cause}", hint)
        if side.launcher and not self._executable(side.launcher[0], cwd, search):
            raise error(program, "launcher", f"{side.launcher[0]} was not found")
        if side.prepare:
            return executable
        for pattern in side.inputs:
            if not matches(pattern, self._base):
                cause = f"in build {build}, no file matches the input {pattern}"
                raise error(program, "inputs", cause)
        if side.stdin and TMP not in side.stdin and not os.path.exists(side.stdin):
            raise error(program, "stdin", f"{side.stdin} does not exist")
        return executable
