"""Whether a build that has moved, with its results folder or its project, still points back."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# What build tools keep for themselves; no program reads it.
_RECORDS = re.compile(
    r"/(CMakeFiles|meson-\w+|\.fingerprint|incremental|__pycache__)/|/(CMakeCache\.txt|Makefile"
    r"|compile_commands\.json|config\.status|\.ninja_\w+|DartConfiguration\.tcl)$"
    r"|\.(o|a|d|Po|Plo|la|pc|cmake|ninja|log|rlib|rmeta|mod|h|hpp|c|cpp)$"
)
# __FILE__ in an assertion is only ever printed.
_NO_SOURCE_FILE = rb"(?![^\0]*\.(?:c|cc|cpp|cxx|cu|h|hh|hpp|hxx|inl|f|f90|F90|go|s)\0)"


def file_that_names(folder: Path, places: Sequence[str]) -> Path | None:
    """A file that would lead a program to one of `places`, by an rpath, a link or a script."""
    named = b"|".join(re.escape(os.fsencode(place)) for place in places)
    pattern = re.compile(rb"(?:%s)(?![\w.-])%s" % (named, _NO_SOURCE_FILE))
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            if path.is_symlink():
                if pattern.match(os.fsencode(path.readlink())):
                    return path
            elif path.is_file() and path.stat().st_size and not _RECORDS.search(str(path)):
                with path.open("rb") as f, mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ) as data:
                    if any(pattern.search(data, *span) for span in _loaded_parts(path, data)):
                        return path
    return None


def _loaded_parts(path: Path, data: mmap.mmap) -> Iterator[tuple[int, int]]:
    """Of an ELF file, all but the debugging information."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            segments = [each.header for each in ELFFile(file).iter_segments("PT_LOAD")]
    except ELFError:
        yield 0, len(data)
    else:
        yield from ((each.p_offset, each.p_offset + each.p_filesz) for each in segments)
