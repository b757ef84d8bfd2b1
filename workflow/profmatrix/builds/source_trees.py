"""Keeps what earlier builds left among the sources out of the next build."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from profmatrix.keys.files import files_under
from profmatrix.store.folder import FORMAT_FILE

_COMPILED = (b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde")
_LONG_AGO_NS = 10**9
_CMAKE_CACHE = "CMakeCache.txt"


@contextmanager
def compiled_files_outdated(folder: Path) -> Iterator[set[str]]:
    """make overlooks changed flags, so for a while compiled files look older than their sources.

    Those that the build did not write again get their times back. The others are in the yielded
    set once the block has ended, by their paths within `folder`.
    """
    times: dict[Path, tuple[int, int]] = {}
    remade: set[str] = set()
    try:
        for path in filter(_is_compiled, _own_files(folder)):
            with suppress(OSError):
                before = path.stat()
                os.utime(path, ns=(before.st_atime_ns, _LONG_AGO_NS))
                times[path] = before.st_atime_ns, before.st_mtime_ns
        yield remade
    finally:
        for path, old in times.items():
            with suppress(OSError):
                if path.stat().st_mtime_ns == _LONG_AGO_NS:
                    os.utime(path, ns=old)
                else:
                    remade.add(str(path.relative_to(folder)))


def _own_files(folder: Path) -> Iterator[Path]:
    """Not those behind links, nor in a Python environment."""
    real = folder.resolve()
    for path in files_under(real):
        if "site-packages" not in path.parts[len(real.parts) :] and path.resolve() == path:
            yield folder / path.relative_to(real)


def _is_compiled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(_COMPILED)


def copy_sources(source: Path, copy: Path) -> None:
    """Without results and CMake's build trees. Links that leave `source` still lead there."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        marks = (FORMAT_FILE, _CMAKE_CACHE)
        return [
            name
            for name in names
            if name in (".git", ".snakemake", _CMAKE_CACHE, "CMakeFiles")
            or (
                any(Path(folder, name, mark).exists() for mark in marks)
                and not Path(folder, name, "CMakeLists.txt").exists()
            )
        ]

    shutil.copytree(source, copy, symlinks=True, ignore=left_out)
    for parent, folders, files in os.walk(copy):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders + files)):
            target = Path(os.path.realpath(source / link.relative_to(copy)))
            link.unlink()
            is_inside = target.is_relative_to(source)
            link.symlink_to(
                os.path.relpath(copy / target.relative_to(source), parent) if is_inside else target
            )
