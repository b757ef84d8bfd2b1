"""Compiles the package's small C parts on first use, into the user's cache folder."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from profmatrix.errors import InputError

_made: dict[Path, Path] = {}  # what this process has asked for, by its name among shipped parts
_shipped: list[Path] = []


@cache
def cache_folder() -> Path:
    """A folder for what can be made again."""
    given = os.environ.get("PROFMATRIX_CACHE")
    if given and _can_write(Path(given)):
        return Path(given).absolute()
    return cache_home("profmatrix") / "profmatrix"


def cache_home(below: str) -> Path:
    """The user's folder for caches if `below` can be written in it, or else a temporary one."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if not str(usual).startswith("~") and _can_write(usual / below):
        return usual.absolute()
    home = Path(tempfile.gettempdir(), f"profmatrix-{os.geteuid()}")
    home.mkdir(0o700, exist_ok=True)
    found = home.lstat()
    # What lies in it gets executed, and anyone could have made a folder of that name.
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise InputError(
            f"{usual} cannot be written, and this stand-in for it is not yours alone",
            home,
            hint="Set XDG_CACHE_HOME to a folder of your own.",
        )
    (home / below).mkdir(parents=True, exist_ok=True)
    return home


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def compiled(source: Path, output_name: str, flags: Sequence[str] = ()) -> Path:
    """The path of `source` compiled with `flags`. Headers beside it count as part of it."""
    digest = hashlib.sha256(repr((list(flags), platform.machine())).encode())
    for part in [source, *sorted(source.parent.glob("*.h"))]:
        digest.update(part.read_bytes())
    kind, libc = digest.hexdigest()[:16], "".join(platform.libc_ver())
    name = Path(f"{kind}-{libc}", output_name)
    for folder in (cache_folder(), *_shipped):
        if (folder / name).exists():
            return _made.setdefault(name, folder / name)
    try:
        _compile(source, flags, cache_folder() / name)
    except InputError:
        # One that was made beside another release of the C library works more often than not.
        for other in (path for top in _shipped for path in top.glob(f"{kind}-*/{output_name}")):
            return other
        raise
    return _made.setdefault(name, cache_folder() / name)


def ship(folder: Path) -> None:
    """Copy there all that this process has asked for."""
    for name, path in _made.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)


def use_shipped(*folders: Path) -> None:
    _shipped.extend(folders)


def shipped_folders() -> list[str]:
    return list(map(str, _shipped))


def _compile(source: Path, flags: Sequence[str], output: Path) -> None:
    compiler, output_name = shlex.split(os.environ.get("CC") or "cc"), output.name
    if shutil.which(compiler[0]) is None:
        raise InputError(
            f"a C compiler is needed once, to build {output_name}, and {compiler[0]} was not found",
            hint="Install gcc or clang, or name a compiler in CC.",
        )
    output.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        draft = Path(scratch) / output_name
        command = [*compiler, "-O2", "-o", str(draft), str(source), *flags]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            raise InputError("it did not compile", source, hint=result.stderr.strip()[-2000:])
        draft.replace(output)
