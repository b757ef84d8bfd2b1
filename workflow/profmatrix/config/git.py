"""Reads a repository, and copies commits out of it, without touching its checkout."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

from profmatrix.config.model import Commit
from profmatrix.errors import InputError, choices

MOST_COMMITS = 1000
_CI_CLONES = "In CI, check out the whole history: for actions/checkout, fetch-depth: 0."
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
    """`A...B` is their merge base."""
    git(repository, "rev-parse", "--git-dir")
    if "..." in rev and not rev.startswith(":/"):
        return _merge_base(repository, *(end or "HEAD" for end in rev.split("...", 1)))
    try:
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
    except InputError:
        raise InputError(
            f"{repository} has no commit {rev!r}", hint=_where_it_may_be(repository, rev)
        ) from None


def _where_it_may_be(repository: Path, rev: str) -> str:
    if ".." in rev:
        return "A...B, with three dots, is their merge base; a range goes under `revs`."
    remotes = git(repository, "remote").split()
    name = re.split(r"[~^]", rev)[0]
    refs = git(repository, "for-each-ref", "--format=%(refname:short)").split()
    remote = next((each for each in remotes if name.startswith(f"{each}/")), None)
    branch = name.removeprefix(f"{remote}/")
    if name not in ("HEAD", *refs):
        for other in (*(f"{each}/{branch}" for each in remotes), branch, branch.split("/", 1)[-1]):
            if other in refs:
                return f"Did you mean {other}{rev.removeprefix(name)}?"
        if remote:
            return f"Fetch it first: git fetch {remote} {branch}:refs/remotes/{name}. {_CI_CLONES}"
    if git(repository, "rev-parse", "--is-shallow-repository") == "true":
        return f"This clone is shallow. {_CI_CLONES}"
    return choices(name, refs[:20]) or "Nothing has been committed there yet."


def _merge_base(repository: Path, first: str, second: str) -> str:
    ends = commit_id(repository, first), commit_id(repository, second)
    try:
        return git(repository, "merge-base", *ends)
    except InputError:
        hint = f"A shallow clone may lack it. {_CI_CLONES}"
        raise InputError(f"{first} and {second} have no common ancestor", hint=hint) from None


def uncommitted_files(repository: Path, commits: Collection[str]) -> list[Path]:
    """Tracked files in this folder that differ from HEAD, if that is one of `commits`."""
    try:
        if commit_id(repository, "HEAD") not in commits:
            return []
        top = Path(git(repository, "rev-parse", "--show-toplevel"))
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
        listed = git(repository, "--no-optional-locks", "status", *options, "--", ".")
    except InputError:  # it is bare
        return []
    return [top / entry[3:] for entry in listed.split("\0") if entry]


def resolve(repository: Path, rev: str) -> Commit:
    found = commit_id(repository, rev)
    order = int(git(repository, "rev-list", "--count", found))
    facts = git(repository, "log", "-1", "--no-show-signature", "--format=%ct %s", found)
    seconds, _, subject = facts.partition(" ")
    date = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(int(seconds or 0)))
    return Commit(id=found, order=order, subject=subject, date=date)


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
