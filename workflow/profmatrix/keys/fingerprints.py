"""Digests of the code and the inputs that a run depends on. A stale result is the worst case."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from profmatrix.keys import elf, mentions
from profmatrix.keys.files import digest_of, files_under
from profmatrix.measure.digests import Digests

_SCRIPT_BYTES = 1 << 16
_SCRIPT_DEPTH = 3
_SHELL = re.compile(r"#!.*\b(?:ba|da|z|k)?sh\b")


@dataclass(frozen=True)
class Surroundings:
    """Where a command runs, as far as that decides which code it finds."""

    build: Path
    cwd: Path
    search: tuple[tuple[str, str], ...]  # PATH and LD_*
    ignored: frozenset[Path]  # outputs and the config file

    @classmethod
    def of(
        cls, build: Path, cwd: Path, environment: Mapping[str, str], ignored: Iterable[Path]
    ) -> Surroundings:
        search = tuple((n, v) for n, v in environment.items() if n == "PATH" or n[:3] == "LD_")
        return cls(build, cwd, search, frozenset(ignored))

    def counts(self, path: Path) -> bool:
        return self.ignored.isdisjoint([path, *path.parents])


@dataclass(frozen=True)
class Code:
    digest: str
    files: dict[str, str]  # path: digest, of the executables and libraries in the build


class Fingerprints:
    """Looks at each file once; make a new one to see later changes."""

    def __init__(self, digests: Digests) -> None:
        self.digest = cache(digests.of)
        self.files_under = cache(files_under)
        self.executable = cache(self._executable)
        self.code = cache(self._code)
        self.is_program = cache(lambda path: os.path.isfile(path) and os.access(path, os.X_OK))  # noqa: PTH113
        self._mentioned = cache(self._find_mentioned)
        self._is_own_binary = cache(
            lambda path, where: self._is_elf(path) and _is_under(path, where.build)
        )
        self._inspect = cache(elf.inspect)
        self._is_elf = cache(elf.is_elf)
        self._with_libraries = cache(self._find_libraries)

    def _executable(self, word: str, where: Surroundings) -> Path | None:
        if "/" in word:
            return where.cwd / word if self.is_program(where.cwd / word) else None
        folders = dict(where.search).get("PATH", os.defpath).split(":")
        found = shutil.which(word, path=":".join(str(where.cwd / each) for each in folders))
        return Path(found) if found else None

    def code_named_in(
        self, executable: Path, texts: Sequence[str], where: Surroundings
    ) -> tuple[Path, ...]:
        """Programs, scripts and libraries that arguments name, as a wrapper's or `sh -c`'s do."""
        paths = (where.cwd / text for text in texts if "/" in text)
        found = [path for path in paths if self.is_program(path) and where.counts(path)]
        may_wrap = not self._is_own_binary(executable, where)
        # Joined, for `python -m MODULE`.
        for text in [*texts, *([" ".join(texts)] if "-m" in texts else [])]:
            if not text.isdigit() and (may_wrap or "=" in text or " " in text):
                found += self._mentioned(text, where.cwd, where, True)
        return tuple(found)

    def _code(self, executable: Path, others: tuple[Path, ...], where: Surroundings) -> Code:
        programs = dict.fromkeys([executable, *others])
        scanned: set[Path] = set()
        for _ in range(_SCRIPT_DEPTH):
            for program in [each for each in programs if each not in scanned]:
                scanned.add(program)
                programs |= dict.fromkeys(self._code_in_script(program, where))
        files = list(dict.fromkeys(f for p in programs for f in self._with_libraries(p, where)))
        own = [path for path in files if _is_under(path, where.build)]
        in_build = self._part_of_build(executable, files, own, where)
        parts = [
            sorted(set(map(self.digest, files))),
            {str(path.relative_to(where.build)): self.digest(path) for path in in_build},
        ]
        return Code(digest_of(parts), {str(path): self.digest(path) for path in own})

    def _part_of_build(
        self, executable: Path, files: list[Path], own: list[Path], where: Surroundings
    ) -> list[Path]:
        """What else in the build the command may use."""
        is_native = self._is_own_binary(executable, where)
        loads = any(self._inspect(path).loads_libraries for path in files if self._is_elf(path))
        starts = any(self._inspect(path).starts_programs for path in own if self._is_elf(path))
        if is_native and not (loads or starts):
            return []
        return [
            path
            for path in self.files_under(where.build)
            if where.counts(path)
            and (
                not is_native
                or (loads and self._is_library(path))
                or (starts and (self.is_program(path) or self._is_library(path)))
            )
        ]

    def _is_library(self, path: Path) -> bool:
        """By content, as a plug-in can have any name."""
        if not self._is_elf(path) or path.suffix == ".o":
            return False
        return ".so" in path.suffixes or self._inspect(path).interpreter is None

    def _find_libraries(self, program: Path, where: Surroundings) -> list[Path]:
        if not os.access(program, os.R_OK):
            return []
        interpreter = self._inspect(program).interpreter if self._is_elf(program) else None
        if interpreter is None:
            return [program]
        return [program, *elf.libraries(program, interpreter, dict(where.search), where.cwd)]

    def _code_in_script(self, script: Path, where: Surroundings) -> list[Path]:
        """A wrapper must not hide a changed executable, even one outside the build."""
        if not os.access(script, os.R_OK) or self._is_elf(script):
            return []
        with script.open("rb") as file:
            text = os.fsdecode(file.read(_SCRIPT_BYTES))
        is_shell = script.suffix in (".sh", ".bash") or _SHELL.match(text) is not None
        interpreter = self._mentioned(text.partition("\n")[0], script.parent, where, True)
        return interpreter + self._mentioned(text, script.parent, where, is_shell)

    def _find_mentioned(
        self, text: str, beside: Path, where: Surroundings, is_shell: bool
    ) -> list[Path]:
        starts = {where.cwd, beside}
        starts |= {start / name for start in starts for name in mentions.working_folders(text)}

        def places(words: list[str]) -> list[Path]:
            # Without its first part, a word stands for "$(dirname "$0")/x" or "$HERE/x".
            spellings = {each for word in words for each in (word, word.partition("/")[2]) if each}
            return sorted(start / each for start in starts for each in spellings)

        modules = [name for m in mentions.python_modules(text) for name in (f"{m}.py", m)]
        commands = mentions.commands(text) if is_shell else []
        found = [
            *filter(self.is_program, places(mentions.paths(text))),
            *filter(None, (self.executable(name, where) for name in commands)),
            *filter(os.path.isfile, places(mentions.scripts(text))),
            *(file for path in places(modules) for file in _python_files(path)),
        ]
        for folder in places(mentions.library_folders(text)):
            if os.path.isdir(folder) and not _is_under(folder, where.build):  # noqa: PTH112
                found += filter(os.path.isfile, sorted(folder.glob("*.so*")))
        return [path for path in found if where.counts(path) and os.access(path, os.R_OK)]

    def contents(self, path: Path, where: Surroundings) -> str | dict[str, str]:
        """Of a file, or of the files in a folder."""
        if not path.is_dir():
            return self.digest(path)
        files = filter(where.counts, self.files_under(path))
        return {str(each.relative_to(path)): self.digest(each) for each in files}


def _is_under(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) or path.resolve().is_relative_to(folder.resolve())


def _python_files(path: Path) -> list[Path]:
    if path.suffix == ".py":
        return [path] if os.path.isfile(path) else []  # noqa: PTH113
    return sorted(path.rglob("*.py")) if os.path.isfile(path / "__init__.py") else []  # noqa: PTH113
