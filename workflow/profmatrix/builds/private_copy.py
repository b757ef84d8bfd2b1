"""A `source` build's own copy of the sources, so that no build writes into the user's tree."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.keys.files import MOST_FILES, is_under, listing
from profmatrix.keys.states import FILE, Present, names_state
from profmatrix.measure.digests import Digests
from profmatrix.measure.watching import Watched, identity_of
from profmatrix.store.files import remove_tree

_COMPILED = (b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde")
_LONG_AGO_NS = 10**9
_CMAKE_CACHE = "CMakeCache.txt"
_LEVELS_ABOVE = 4
_MOST_NEIGHBOURS = 5000


@dataclass
class Manifest:
    """What was copied, by paths that start with a slash at the source folder."""

    files: dict[str, list[str]] = field(default_factory=dict)  # the original's identity, the state
    folders: dict[str, str] = field(default_factory=dict)  # the listing's state
    links: dict[str, str] = field(default_factory=dict)  # where the original leads
    compiled: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class PrivateCopy:
    def __init__(self, origin: Path, home: Path) -> None:
        self.origin = origin
        self._home = home
        # It lies among links to the original's neighbours, so that `../inc` is still found.
        self._above = origin.parents[:_LEVELS_ABOVE]
        self.path = home / "tree" / origin.relative_to(self._above[-1] if self._above else origin)

    def update(self, earlier: Manifest | None = None, products: Collection[str] = ()) -> Manifest:
        """Copy what differs from `earlier`, but not over the `products` of the last build."""
        manifest, folders = Manifest(), [""]
        for folder in folders:
            Path(f"{self.path}{folder}").mkdir(parents=True, exist_ok=True)
            entries = listing(f"{self.origin}{folder}")
            manifest.folders[folder] = names_state([entry.name for entry in entries])
            for entry in entries:
                name = f"{folder}/{entry.name}"
                if self._is_left_out(entry):
                    manifest.left_out.append(name)
                elif entry.is_symlink():
                    manifest.links[name] = self._link(name)
                elif entry.is_dir():
                    folders.append(name)
                elif name in products:
                    manifest.left_out.append(name)
                else:
                    self._copy(name, manifest, earlier)
            if len(manifest.files) > MOST_FILES:
                hint = "Name a smaller folder."
                raise InputError(f"more than {MOST_FILES:,} files to copy", self.origin, hint=hint)
        if earlier:
            for name in {*earlier.files, *earlier.links} - {*manifest.files, *manifest.links}:
                if name not in products:
                    Path(f"{self.path}{name}").unlink(missing_ok=True)
        return manifest

    def _is_left_out(self, entry: os.DirEntry[str]) -> bool:
        """CMake's build trees hold the place where they were made."""
        if entry.name in (_CMAKE_CACHE, "CMakeFiles") or entry.path == str(self._home.parent):
            return True
        if entry.is_symlink():
            return False
        if not (entry.is_dir() or entry.is_file()) or not os.access(entry, os.R_OK):
            return True
        return Path(entry, _CMAKE_CACHE).exists() and not Path(entry, "CMakeLists.txt").exists()

    def _link(self, name: str) -> str:
        link, target = Path(f"{self.path}{name}"), os.path.realpath(f"{self.origin}{name}")
        link.unlink(missing_ok=True)
        if is_under(target, str(self.origin)):
            inside = self.path / os.path.relpath(target, self.origin)
            link.symlink_to(os.path.relpath(inside, link.parent))
        else:
            link.symlink_to(target)
        return target

    def _copy(self, name: str, manifest: Manifest, earlier: Manifest | None) -> None:
        original, copy = f"{self.origin}{name}", Path(f"{self.path}{name}")
        identity, known = identity_of(original), earlier.files.get(name) if earlier else None
        if known and known[0] == identity:
            manifest.files[name] = known
            return
        before = copy.stat() if known and copy.exists() else None
        copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # an editor's scratch file
            shutil.copy2(original, copy)
            # Of the copy: that is what gets built, whatever happens to the original meanwhile.
            state = Present(Digests()).state(FILE, str(copy), "") or ""
            manifest.files[name] = [identity, state]
            with copy.open("rb") as file:
                is_compiled = file.read(8).startswith(_COMPILED)
            if known and before and known[1] == state:
                os.utime(copy, ns=(before.st_atime_ns, before.st_mtime_ns))
            elif known:
                os.utime(copy)
            elif is_compiled and "/site-packages/" not in name:
                # make overlooks flags, and would link objects that were made with others.
                os.utime(copy, ns=(_LONG_AGO_NS, _LONG_AGO_NS))
                manifest.compiled.append(name)

    @contextmanager
    def among_neighbours(self) -> Iterator[list[Watched]]:
        """Afterwards only the links stay that the executions added to the list went through."""
        links: dict[Path, Path] = {}
        for real, own in zip(self._above, self.path.parents, strict=False):
            with suppress(OSError), os.scandir(real) as entries:
                for entry in itertools.islice(entries, _MOST_NEIGHBOURS):
                    link = own / entry.name
                    if entry.name != ".git" and (link.is_symlink() or not link.exists()):
                        links[link] = Path(entry)
        for link, target in links.items():
            link.unlink(missing_ok=True)
            link.symlink_to(target)
        places = zip([self.origin, *self._above], [self.path, *self.path.parents], strict=False)
        lent = [_lend_repository(real / ".git", own / ".git") for real, own in places]
        executions: list[Watched] = []
        try:
            yield executions
        finally:
            reals = {touch.real for each in executions for touch in each.touches.values()}
            used = {parent for real in reals for parent in Path(real).parents}
            for link, target in links.items():
                if link.is_symlink() and (target not in used or target in self._home.parents):
                    link.unlink()
            for repository in filter(None, lent):
                remove_tree(repository) if repository.is_dir() else repository.unlink()


def _lend_repository(real: Path, own: Path) -> Path | None:
    """For `git describe` and its like. They write to the index, so that is a copy."""
    if real.is_file():
        return Path(shutil.copy(real, own))
    if not real.is_dir():
        return None
    own.mkdir(exist_ok=True)
    for entry in real.iterdir():
        (own / entry.name).unlink(missing_ok=True)
        if entry.name in ("index", "HEAD"):  # git takes a link called HEAD for a branch
            shutil.copy(entry, own)
        elif entry.suffix != ".lock":
            (own / entry.name).symlink_to(entry)
    return own
