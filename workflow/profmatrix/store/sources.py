"""The source files of `git` and `source` builds, as they were built. Each content is held once."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from profmatrix.store.folder import ResultsFolder

LARGEST_FILE = 2**20
MOST_FILES = 20_000
_SUFFIXES = """c h cc cp cpp cxx c++ hh hpp hxx inc inl ipp tcc cu cuh hip cl m mm s asm rs go zig d
    swift f for f77 f90 f95 f03 f08 py pyx pxd rb pl lua r jl js mjs cjs ts java
    kt scala cs ml hs"""
_ENDINGS = tuple(f".{suffix}" for suffix in _SUFFIXES.split())
_OTHERS_CODE = {"node_modules", "site-packages", "CMakeFiles", "__pycache__"}
_DIGEST_FILE = "[0-9a-f]" * 24

Tree = dict[str, str]  # each file's digest, by its path from the top


def keep_sources(folder: ResultsFolder, top: Path) -> str:
    """Returns the digest of the tree."""
    tree: Tree = {}
    for path in _source_files(top):
        if len(tree) == MOST_FILES:
            break
        tree[str(path.relative_to(top))] = _keep(folder, path.read_bytes())
    return _keep(folder, json.dumps(tree).encode())


def has_sources(folder: ResultsFolder, digest: str | None) -> bool:
    return digest is not None and (folder.sources / digest).is_file()


def source_tree(folder: ResultsFolder, digest: str | None) -> Tree:
    """Empty where it is lost."""
    return dict(json.loads(_content(folder, digest) or "{}")) if digest else {}


def source_lines(folder: ResultsFolder, digest: str) -> list[str] | None:
    """None where it is lost. Only a line feed ends a line, as for a compiler."""
    if (content := _content(folder, digest)) is None:
        return None
    text = content.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def unused_sources(folder: ResultsFolder, trees: Iterable[str | None]) -> list[Path]:
    used = {name for tree in set(trees) for name in (tree, *source_tree(folder, tree).values())}
    return [path for path in folder.sources.glob(_DIGEST_FILE) if path.name not in used]


def _source_files(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _OTHERS_CODE)
        for name in sorted(files):
            path = Path(parent, name)
            is_source = name.lower().endswith(_ENDINGS) and path.is_file()
            if is_source and os.access(path, os.R_OK) and path.stat().st_size <= LARGEST_FILE:
                yield path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _keep(folder: ResultsFolder, content: bytes) -> str:
    digest = _digest(content)
    if _content(folder, digest) is None:
        folder.sources.mkdir(exist_ok=True)
        draft = folder.sources / f".{secrets.token_hex(8)}"
        draft.write_bytes(zlib.compress(content, 1))
        draft.replace(folder.sources / digest)
    return digest


def _content(folder: ResultsFolder, digest: str) -> bytes | None:
    try:
        content = zlib.decompress((folder.sources / Path(digest).name).read_bytes())
    except (OSError, zlib.error):
        return None
    return content if _digest(content) == digest else None
