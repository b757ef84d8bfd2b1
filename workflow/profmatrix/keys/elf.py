"""What an ELF file loads, and whether it can load or start more."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_LOADS = re.compile(rb"dlm?open\0")
_STARTS = re.compile(rb"\0(f?exec[lv]p?e?|system|popen|posix_spawnp?)\0")
# These define the functions above; they do not call them for the program.
_C_RUNTIME = re.compile(r"(libc|libdl|libpthread|ld-[\w-]+)[.-]")


@dataclass(frozen=True)
class Elf:
    interpreter: str | None
    loads_libraries: bool
    starts_programs: bool


def is_elf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


def inspect(path: Path) -> Elf:
    """Where the file does not tell, the answer is the one that reruns more."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    if _C_RUNTIME.match(path.name):
        return Elf(None, loads_libraries=False, starts_programs=False)
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            segment = next(elf.iter_segments("PT_INTERP"), None)
            interpreter = segment.data().rstrip(b"\0").decode() if segment else None
            section = elf.get_section_by_name(".dynstr")
            names = section.data() if section and len(section.data()) > 1 else None
            if names is None and (section := elf.get_section_by_name(".strtab")):
                names = section.data()
    except (ELFError, ValueError):
        return Elf(None, loads_libraries=True, starts_programs=True)
    if names is None:
        return Elf(interpreter, loads_libraries=True, starts_programs=True)
    return Elf(interpreter, bool(_LOADS.search(names)), bool(_STARTS.search(names)))


def libraries(
    path: Path, interpreter: str, environment: Mapping[str, str], cwd: Path
) -> list[Path]:
    """As the loader resolves them in the run's own environment."""
    try:
        listing = subprocess.run(
            [interpreter, "--list", str(path.resolve())],
            env=environment,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
        ).stdout
    except OSError:
        return []
    named = re.findall(r"^\s*(?:.*? => )?(.+) \(0x[0-9a-f]+\)$", listing, re.MULTILINE)
    return [cwd / name for name in named if (cwd / name).is_file()]
