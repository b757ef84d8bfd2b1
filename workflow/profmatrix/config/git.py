"""Reads a repository, and copies commits out of it, without touching its checkout."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from profmatrix.config.model import Commit
from profmatrix.errors import InputError

MOST_COMMITS = 1000
# A hook's or an alias's view of another repository must not leak in.
_FOREIGN_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(repository: Path, *args: str) -> str:
    environment = {n: value for n, value in os.environ.items() if n not in _FOREIGN_VARIABLES}
    try:
        result = subprocess.run(
            ["git", "-C", str(repository), *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
        )
    except FileNotFoundError:
        raise InputError("git is not installed") from None
    if result.returncode:
        raise InputError(f"git: {result.stderr.strip().removeprefix('fatal: ')}")
    return result.stdout.removesuffix("\n")


def commit_id(repository: Path, rev: str) -> str:
    git(repository, "rev-parse", "--git-dir")
    try:
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
    except InputError:
        hint = f"In a shallow or CI clone, fetch it first; it may be called origin/{rev}."
        raise InputError(f"{repository} has no commit {rev!r}", hint=hint) from None


def resolve(repository: Path, rev: str) -> Commit:
    found = commit_id(repository, rev)
    order = int(git(repository, "rev-list", "--count", found))
    return Commit(id=found, order=order, subject=git(repository, "log", "-1", "--format=%s", found))


def commits_between(repository: Path, start: str, end: str) -> list[str]:
    """`start`, then the commits up to `end` along first parents, oldest first."""
    first, last = commit_id(repository, start), commit_id(repository, end)
    later = git(repository, "rev-list", "--first-parent", "--reverse", f"{first}..{last}").split()
    if not later:
        raise InputError(f"{end} has no commit that {start} lacks")
    return [first, *later]


def check_out(repository: Path, commit: str, destination: Path) -> Path:
    """A clone at `commit`. Returns the folder in it that corresponds to `repository`.

    Submodules come from those that the user has checked out, never from the network.
    """
    common = repository / git(repository, "rev-parse", "--git-common-dir")
    git(repository, "clone", "--quiet", "--shared", "--no-checkout", str(common), str(destination))
    git(destination, "checkout", "--quiet", "--detach", commit)
    top = repository / git(repository, "rev-parse", "--show-cdup")
    for entry in git(destination, "ls-tree", "-r", "-z", commit).split("\0"):
        facts, _, path = entry.partition("\t")
        if facts.startswith("160000") and (top / path / ".git").exists():
            check_out(top / path, facts.split()[2], destination / path)
    return destination / git(repository, "rev-parse", "--show-prefix")
