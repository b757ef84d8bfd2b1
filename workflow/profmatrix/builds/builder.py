"""Makes `source` and `git` builds, and knows when one need not be made again."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from profmatrix.builds.source_trees import compiled_files_outdated, copy_sources
from profmatrix.config import git
from profmatrix.config.model import Campaign
from profmatrix.config.placeholders import filled, filled_for_shell, names_in
from profmatrix.errors import InputError
from profmatrix.keys.files import digest_of, files_under
from profmatrix.measure.digests import Digests
from profmatrix.measure.process import Launcher, described_exit
from profmatrix.store.files import file_tail, read_json_or_empty, remove_tree, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import locked

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "gfortran", "nvcc", "hipcc", "rustc", "go")
_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS")
_LOG_LINES = 20
HEADER_FOLDERS = [
    Path(__file__).parent.parent / "profilers" / name for name in ("common/itt", "warplog")
]


@dataclass(frozen=True)
class Built:
    folder: str | None = None
    failure: str | None = None  # with the end of the log


def mark_used(results: ResultsFolder, built: Built) -> None:
    """`clean --older-than` goes by the time of the folder that holds a build."""
    parents = Path(built.folder).parents if built.folder else ()
    for home in (folder for folder in parents if folder.parent == results.builds):
        os.utime(home)


class Builder:
    def __init__(
        self,
        campaign: Campaign,
        name: str,
        results: ResultsFolder,
        digests: Digests,
        environment: Mapping[str, str],
    ) -> None:
        self._campaign = campaign
        self._build = build = campaign.builds[name]
        self._results = results
        self._digests = digests
        self._environment = environment
        self._origin = Path(build.path or build.source or build.git or "")
        # Compilers write folders' names into what they make. With names that stay the same,
        # the same code gives the same bytes, and is not measured again.
        recipe = [str(self._origin), build.commit and build.commit.id, build.command, build.env]
        self._home = results.builds / digest_of(recipe)[:16]
        self._shared = results.builds / f"from-{digest_of(str(self._origin))[:16]}"
        self._out = self._home / "out"

    def current(self) -> Built | None:
        """None where it has to be made."""
        if self._build.path:
            return Built(self._build.path)
        stamp = read_json_or_empty(self._home / "built.json")
        is_whole = set(stamp.get("made", ())) <= set(self._made())
        is_current = stamp.get("key") == self._key(self._sources(), self._outside()) and is_whole
        return Built(self._folder()) if is_current else None

    def make(self, again: bool = False) -> Built:
        """One at a time for each source, whose folder the commands may write to."""
        with locked(self._shared / "lock"):
            if not again and (built := self.current()):
                mark_used(self._results, built)
                return built
            remove_tree(self._home)
            self._home.mkdir(parents=True)
            sources, outside = self._sources(), self._outside()
            try:
                failure = self._from_commit() if self._build.git else self._from_source(sources)
            except InputError as error:
                failure = str(error)
            if failure:
                return Built(failure=failure)
            stamp = {"key": self._key(sources, outside), "made": self._made()}
            write_json(self._home / "built.json", stamp)
        return Built(self._folder())

    def _folder(self) -> str:
        return str(self._out.resolve())

    def _made(self) -> list[str]:
        names = os.listdir(self._out) if self._out.is_dir() else []  # noqa: PTH208
        return sorted(names)

    def _key(self, sources: dict[str, str], outside: list[object]) -> str:
        byproducts = read_json_or_empty(self._shared / "byproducts.json")
        own = {name: d for name, d in sources.items() if d not in byproducts.get(name, ())}
        return digest_of([own, outside])

    def _sources(self) -> dict[str, str]:
        return self._contents(self._origin) if self._build.source else {}

    def _outside(self) -> list[object]:
        build, search = self._build, self._environment.get("PATH")
        compilers = [shutil.which(name, path=search) for name in _COMPILERS]
        inputs = []
        for pattern in build.inputs:
            literal = self._campaign.folder / pattern
            matches = [literal] if literal.exists() else sorted(self._glob(pattern))
            if not matches:
                cause = f"no file matches the build input {pattern}"
                raise InputError(cause, self._campaign.shown_config_file)
            inputs += [self._contents(path) for path in matches]
        return [
            inputs,
            self._named_outside(),
            [self._digests.of(path) for path in compilers if path],
            [self._environment.get(name) for name in _COMPILER_VARIABLES],
        ]

    def _glob(self, pattern: str) -> list[Path]:
        start = self._campaign.folder
        return [start / each for each in glob.glob(pattern, root_dir=start, recursive=True)]  # noqa: PTH207

    def _named_outside(self) -> list[dict[str, str]]:
        """What the command names beside the source folder: ../build.sh, -I../include."""
        words = (self._build.command or "").split() if self._build.source else []
        names = [word[word.index("../") :].strip("'\";") for word in words if "../" in word]
        paths = [(self._origin / name).resolve() for name in names]
        return [self._contents(p) for p in paths if p.exists() and p not in self._origin.parents]

    def _contents(self, path: Path) -> dict[str, str]:
        files = files_under(path) if path.is_dir() else [path]
        return {
            str(each.relative_to(path)): self._digests.of(each)
            for each in files
            if each != self._campaign.config_file
        }

    def _builds_in_place(self) -> bool:
        """Without {out}, the build is a copy of the sources in which the command has run."""
        return "out" not in names_in(self._build.command or "", shell=True)

    def _from_source(self, before: dict[str, str]) -> str | None:
        if self._builds_in_place():
            copy_sources(self._origin, self._out)
            with compiled_files_outdated(self._out):
                return self._run(self._out)
        self._out.mkdir()
        with compiled_files_outdated(self._origin) as remade:
            failure = self._run(self._origin)
        # Object files that builds leave among the sources are no reason to build again.
        byproducts = read_json_or_empty(self._shared / "byproducts.json")
        for name, digest in self._contents(self._origin).items():
            if name in remade:
                byproducts[name] = [*byproducts.get(name, [])[-30:], before.get(name), digest]
            elif name not in before or (name in byproducts and digest != before[name]):
                byproducts[name] = [*byproducts.get(name, [])[-30:], digest]
        write_json(self._shared / "byproducts.json", byproducts)
        return failure

    def _from_commit(self) -> str | None:
        assert self._build.commit
        in_place = self._builds_in_place()
        # A build that stays where it was made keeps the paths that it has written into itself.
        checkout = (self._home if in_place else self._shared) / "checkout"
        remove_tree(checkout)
        try:
            folder = git.check_out(self._origin, self._build.commit.id, checkout)
            if not folder.is_dir():
                return f"commit {self._build.commit.id[:10]} has no folder {folder.name}"
            if in_place:
                self._out.symlink_to(folder.relative_to(self._home))
            else:
                self._out.mkdir()
            return self._run(folder) if self._build.command else None
        finally:
            remove_tree(checkout / ".git" if in_place else checkout)

    def _run(self, cwd: Path) -> str | None:
        out, log = str(self._out), self._home / "build.log"
        declared = {name: filled(value, {"build": out}) for name, value in self._build.env.items()}
        env = {**self._environment, "PWD": str(cwd), **declared}
        env["CPATH"] = ":".join(filter(None, [env.get("CPATH"), *map(str, HEADER_FOLDERS)]))
        script = filled_for_shell(self._build.command or "", {"out": out})
        with Launcher() as launcher:
            ending = launcher.run(
                ["/bin/sh", "-ec", script], env=env, cwd=cwd, stdout=log, stderr=log
            )
        if ending.exit_code == 0:
            return None
        end = "\n".join(file_tail(log).splitlines()[-_LOG_LINES:])
        return f"its command {described_exit(ending.exit_code)}. The end of {log}:\n{end}"
