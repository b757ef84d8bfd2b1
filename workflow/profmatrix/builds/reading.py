"""A build's reads, in terms of the user's tree and not of the copy that it ran in."""

from __future__ import annotations

import os
from dataclasses import replace

from profmatrix.builds.private_copy import Manifest, PrivateCopy
from profmatrix.keys.collecting import Collector, tidied
from profmatrix.keys.files import NEVER_LISTED, is_under
from profmatrix.keys.reads import BUILD, Place, Reads
from profmatrix.keys.states import COMMAND, FILE, FOLDER, LISTING, TARGET
from profmatrix.measure.watching import LISTED, WRITTEN, Watched

_COMPILERS = """cc c++ gcc g++ clang clang++ gfortran icx icpx ifx nvc nvcc hipcc mpicc mpicxx
    mpif90 ld as rustc go javac python3 make cmake ninja"""


def add_outside_reads(collector: Collector, watched: Watched, own_folder: str) -> None:
    """What lies outside `own_folder`, also where the build got there by a link."""
    touches = {}
    for spelt, touch in watched.touches.items():
        if not is_under(touch.real or os.path.normpath(spelt), own_folder):
            touches[touch.real if is_under(tidied(spelt, touch), own_folder) else spelt] = touch
    collector.add_watched(replace(watched, touches={p: t for p, t in touches.items() if p}))
    for name in _COMPILERS.split() if watched.blind else ():
        collector.add(COMMAND, name)
        if found := collector.reads[COMMAND, name]:
            collector.add(FILE, collector.place.actual(found))


def add_neighbours_reads(collector: Collector, watched: Watched, copy: PrivateCopy) -> None:
    """What it asked of the stand-ins for the folders around the sources, and for the repository."""
    tree, top = str(copy.home / "tree"), str(copy.path)
    for spelt, touch in watched.touches.items():
        real = touch.real or os.path.normpath(spelt)
        is_around = is_under(real, tree) and not is_under(real, top)
        if not (is_around or real == f"{top}/.git/HEAD") or WRITTEN in touch.kinds:
            continue
        original = os.path.normpath(copy.origin / os.path.relpath(real, top))
        if not touch.identity or real.endswith("/.git/HEAD"):
            collector.add(FILE, original)
        elif LISTED in touch.kinds:
            collector.add(LISTING, original)


def source_reads(watched: Watched, copy: PrivateCopy, manifest: Manifest, place: Place) -> Reads:
    """Where the build could not be watched, all of the sources."""
    reads: Reads = {
        (TARGET, BUILD + name): place.portable(target) for name, target in manifest.links.items()
    }
    if watched.blind:
        reads |= {(FILE, BUILD + name): state for name, (_, state) in manifest.files.items()}
        return reads | {(LISTING, BUILD + name): state for name, state in manifest.folders.items()}
    top, skipped = str(copy.path), set(manifest.left_out)
    written = {touch.real for touch in watched.touches.values() if WRITTEN in touch.kinds}
    remade = {name for name in manifest.compiled if top + name in written}
    for spelt, touch in watched.touches.items():
        real = touch.real or os.path.normpath(spelt)
        name = real[len(top) :]
        if (
            not is_under(real, top)
            or name in remade
            or not NEVER_LISTED.isdisjoint(name.split("/"))
        ):
            continue
        if name in manifest.folders:
            reads[FILE, BUILD + name] = FOLDER
            if LISTED in touch.kinds:
                reads[LISTING, BUILD + name] = manifest.folders[name]
        elif name in manifest.files:
            reads[FILE, BUILD + name] = manifest.files[name][1]
        elif real not in written or os.path.lexists(real):
            # Missing, or made by the build. If the user adds it, the next copy has it.
            while name.rpartition("/")[0] not in manifest.folders:
                name = name.rpartition("/")[0]
            if not (name in skipped or name in manifest.files or name in manifest.links):
                reads[FILE, BUILD + name] = None
    return reads
