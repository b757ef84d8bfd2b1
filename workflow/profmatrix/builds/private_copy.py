"""A `source` build's own copy of the sources, so that no build writes into the user's tree."""

from __future__ import annotations

import itertools
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.keys.files import MOST_FILES, is_under, listing
from profmatrix.keys.states import FILE, FOLDER, TARGET, Present, names_state
from profmatrix.measure.digests import SETTLED_NS, Digests
from profmatrix.measure.watching import Watched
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

    def names(self) -> set[str]:
        return {*self.files, *self.folders, *self.links}


class PrivateCopy:
    def __init__(self, origin: Path, home: Path, kept: str | None = None) -> None:
        """`kept` is where in `home` the copy is, if it has been made."""
        self.origin = origin
        self.home = home
        # It lies among links to the original's neighbours, so that `../inc` is still found.
        self._above = origin.parents[:_LEVELS_ABOVE]
        top = self._above[-1] if self._above else origin
        self.path = home / kept if kept else home / "tree" / origin.relative_to(top)

    def update(self, earlier: Manifest | None = None, products: Collection[str] = ()) -> Manifest:
        """Copy what differs from `earlier`, but not over the `products` of the last build."""
        manifest = Manifest(compiled=list(earlier.compiled) if earlier else [])
        for name, kind in self._walk(manifest, products):
            copy = Path(f"{self.path}{name}")
            if kind == FOLDER:
                if copy.is_symlink() or copy.is_file():
                    copy.unlink()
                copy.mkdir(parents=True, exist_ok=True)
                continue
            if copy.is_dir() and not copy.is_symlink():
                remove_tree(copy)
            if kind == TARGET:
                manifest.links[name] = self._link(name)
            else:
                self._copy(name, manifest, earlier)
        for name in sorted(earlier.names() - manifest.names() - {*products} if earlier else ())[
            ::-1
        ]:
            gone = Path(f"{self.path}{name}")
            with suppress(OSError):
                if gone.parent.resolve().is_relative_to(self.path):
                    gone.rmdir() if gone.is_dir() and not gone.is_symlink() else gone.unlink()
        return manifest

    def outdated(self, kept: Manifest, products: Collection[str], present: Present) -> list[str]:
        """The files and folders that `update` would change."""
        now, names = Manifest(), []
        found = dict(self._walk(now, products))
        for name, kind in found.items():
            original, (identity, state) = f"{self.origin}{name}", kept.files.get(name, ("", ""))
            if kind == FOLDER:
                is_same = kept.folders.get(name) == now.folders[name]
            elif kind == TARGET:
                is_same = name in kept.links
            else:
                is_same = bool(identity) and _identity(original) == identity
                is_same = is_same or present.state(FILE, original, "") == state
            if not is_same:
                names.append(name)
        return [*names, *(kept.names() - found.keys() - {*products})]

    def _walk(self, manifest: Manifest, products: Collection[str]) -> Iterator[tuple[str, str]]:
        """The name and kind of all there is to copy. It fills in `folders` and `left_out`."""
        folders, count = [""], 0
        for folder in folders:
            entries = listing(f"{self.origin}{folder}")
            manifest.folders[folder] = names_state([entry.name for entry in entries])
            yield folder, FOLDER
            if (count := count + len(entries)) > MOST_FILES:
                hint = "Name a smaller folder."
                raise InputError(f"more than {MOST_FILES:,} files to copy", self.origin, hint=hint)
            for entry in entries:
                name, is_folder = f"{folder}/{entry.name}", entry.is_dir(follow_symlinks=False)
                if self._is_left_out(entry) or (name in products and not is_folder):
                    manifest.left_out.append(name)
                elif is_folder:
                    folders.append(name)
                else:
                    yield name, TARGET if entry.is_symlink() else FILE

    def _is_left_out(self, entry: os.DirEntry[str]) -> bool:
        """CMake's build trees hold the place where they were made."""
        if entry.name in (_CMAKE_CACHE, "CMakeFiles") or entry.path == str(self.home.parent):
            return True
        if entry.is_symlink():
            return False
        if not (entry.is_dir() or entry.is_file()) or not os.access(entry, os.R_OK):
            return True
        is_cmakes = entry.is_dir() and Path(entry, _CMAKE_CACHE).exists()
        return is_cmakes and not Path(entry, "CMakeLists.txt").exists()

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
        identity, known = _identity(original), earlier.files.get(name) if earlier else None
        if known and identity and known[0] == identity:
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
                if link.is_symlink() and (target not in used or target in self.home.parents):
                    link.unlink()
            for repository in filter(None, lent):
                remove_tree(repository) if repository.is_dir() else repository.unlink()


def _identity(path: str) -> str:
    """Empty for a file that is so new that it could change again within one tick of its clock."""
    with suppress(OSError):
        found = os.stat(path)
        if time.time_ns() - found.st_ctime_ns > SETTLED_NS:
            return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
    return ""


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
