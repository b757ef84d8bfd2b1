"""From a build and a cell to the command that runs, and the digests that its key rests on."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from profmatrix.config.model import Campaign, Cell
from profmatrix.config.placeholders import filled, filled_for_shell
from profmatrix.keys import mentions
from profmatrix.keys.files import digest_of
from profmatrix.keys.fingerprints import Fingerprints, Surroundings
from profmatrix.measure.task import TMP, Side

_BUILD = "\0build\0"  # in keys, which must not depend on where a build lies


def equally_long(folders: Mapping[str, Path]) -> dict[str, str]:
    """The same folders, padded with slashes: a path's length can move a program's speed."""
    longest = max((len(os.fsencode(folder)) for folder in folders.values()), default=0)
    return {
        name: str(folder.parent).rstrip("/")
        + "/" * (longest - len(os.fsencode(folder)) + 1)
        + folder.name
        for name, folder in folders.items()
    }


def is_locale_variable(name: str) -> bool:
    return name in ("LANG", "LANGUAGE") or name.startswith("LC_")


class SideMaker:
    def __init__(
        self,
        campaign: Campaign,
        build_folders: Mapping[str, Path],
        fingerprints: Fingerprints,
        environment: Mapping[str, str],
    ) -> None:
        self._campaign = campaign
        self._folders = build_folders
        self._padded = equally_long(build_folders)
        self._fingerprints = fingerprints
        self._search = {n: v for n, v in environment.items() if n == "PATH" or n[:3] == "LD_"}
        self._locale = {n: v for n, v in environment.items() if is_locale_variable(n) and v}
        self._base = campaign.folder

    def side(self, build: str, cell: Cell) -> Side:
        """Without its `key`, which also depends on the profiler; `hashes` has the parts."""
        side = self._filled(build, cell, self._padded[build])
        symbolic = self._filled(build, cell, _BUILD)
        cwd = os.path.join(self._base, side.cwd) if side.cwd else str(self._base)
        stdin = side.stdin and os.path.join(self._base, side.stdin)
        where = self._surroundings(build, cell, side, cwd)

        fingerprints, error = self._fingerprints, self._campaign.error
        executable = fingerprints.executable(side.argv[0], where)
        if executable is None:
            named = Path(side.argv[0].replace(TMP, "{tmp}"))
            cause = "is not an executable file" if (where.cwd / named).exists() else "is missing"
            raise error(cell.program, "command", f"in build {build}, {named} {cause}")
        if side.launcher and not fingerprints.executable(side.launcher[0], where):
            raise error(cell.program, "launcher", f"{side.launcher[0]} was not found")
        texts = [*side.argv[1:], *side.launcher, side.prepare or ""]
        texts += [f"{name}={value}" for name, value in side.env.items()]
        others = fingerprints.code_named_in(executable, texts, where)
        code = fingerprints.code(executable, others, where)

        settings = [symbolic.argv, symbolic.env, symbolic.cwd, symbolic.prepare, symbolic.launcher]
        hashes = {
            "code": code.digest,
            "inputs": digest_of(list(self._inputs(build, cell, side, stdin, where))),
            "settings": digest_of([settings, self._locale]),
        }
        hashes |= {f"file {Path(path).name}": digest for path, digest in code.files.items()}
        return replace(side, cwd=cwd, stdin=stdin, hashes=hashes, watched=code.files)

    def _filled(self, build: str, cell: Cell, folder: str) -> Side:
        program = self._campaign.programs[cell.program]
        values = {**cell.params, "build": folder, "tmp": TMP}
        env = {**program.env, **self._campaign.builds[build].env}
        if program.gpu:
            env = {"CUDA_VISIBLE_DEVICES": program.gpu, "HIP_VISIBLE_DEVICES": program.gpu, **env}
        return Side(
            argv=[filled(word, values) for word in program.command],
            cwd=filled(program.cwd or "", values),
            env={name: filled(value, values) for name, value in env.items()},
            stdin=program.stdin and filled(program.stdin, values),
            prepare=program.prepare and filled_for_shell(program.prepare, values),
            launcher=[filled(word, values) for word in program.launcher],
            build_folder=folder,
        )

    def _surroundings(self, build: str, cell: Cell, side: Side, cwd: str) -> Surroundings:
        program = self._campaign.programs[cell.program]
        if program.cwd and TMP not in cwd and not Path(cwd).is_dir():
            raise self._campaign.error(cell.program, "cwd", f"the folder {cwd} does not exist")
        folder = self._base if TMP in cwd else Path(cwd)
        outputs = [
            path
            for pattern in program.outputs
            for start in {self._base, folder}
            for path in self._matches(pattern, build, cell, start)
        ]
        env = {name: value for name, value in side.env.items() if TMP not in value}
        ignored = [self._campaign.config_file, *outputs]
        return Surroundings.of(self._folders[build], folder, {**self._search, **env}, ignored)

    def _matches(self, pattern: str, build: str, cell: Cell, start: Path) -> list[Path]:
        values = {**cell.params, "build": str(self._folders[build]), "tmp": TMP}
        literal = filled(pattern, values)
        if TMP in literal:
            return []
        if os.path.exists(start / literal):
            return [start / literal]
        wildcards = filled(pattern, {name: glob.escape(value) for name, value in values.items()})
        found = glob.glob(wildcards, root_dir=start, recursive=True)
        return sorted(start / each for each in found)

    def _inputs(
        self, build: str, cell: Cell, side: Side, stdin: str | None, where: Surroundings
    ) -> Iterator[object]:
        program, contents = self._campaign.programs[cell.program], self._fingerprints.contents
        for pattern in program.inputs:
            paths = self._matches(pattern, build, cell, self._base)
            if not paths and not program.prepare:
                cause = f"in build {build}, no file matches the input {pattern}"
                raise self._campaign.error(cell.program, "inputs", cause)
            yield [(path.name, contents(path, where)) for path in paths if _is_data(path, where)]
        if stdin and TMP not in stdin:
            if not Path(stdin).exists() and not program.prepare:
                raise self._campaign.error(cell.program, "stdin", f"{stdin} does not exist")
            yield contents(Path(stdin), where) if _is_data(Path(stdin), where) else stdin
        for place, word in enumerate(side.argv[1:]):
            texts = [word, word.partition("=")[2], word.removeprefix("@")]
            for text in dict.fromkeys(texts + (mentions.files_read(word) if " " in word else [])):
                if not text or not os.path.exists(os.path.join(where.cwd, text)):
                    continue
                path = where.cwd / text
                in_build = text.startswith(side.build_folder or "")
                if _is_data(path, where) and (path.is_file() or in_build):
                    yield place, contents(path, where)


def _is_data(path: Path, where: Surroundings) -> bool:
    """Devices, pipes and the kernel's own files have no lasting content."""
    if str(path).startswith(("/proc/", "/sys/", "/dev/std", "/dev/fd/")):
        return False
    return (path.is_file() or path.is_dir()) and where.counts(path) and os.access(path, os.R_OK)
