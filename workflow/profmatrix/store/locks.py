"""Locks, on any file system. None outlives its process on the host where that ran."""

from __future__ import annotations

import errno
import glob
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.store.files import remove_tree
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.links import drop_links, require_own

_KERNEL_ENOTSUPP = 524  # NFS and FUSE let it out
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL, _KERNEL_ENOTSUPP)
_LEASE_SECONDS = 60


@contextmanager
def locked(path: Path, refusal: str | None = None) -> Iterator[None]:
    """Be the only holder. Wait for that or, given a `refusal`, raise it instead."""
    with _held(path, refusal):
        shares = path.parent.glob(f"{glob.escape(path.name)}-{'[0-9a-f]' * 16}")
        for share in list(shares):
            with _held(share, refusal):
                share.unlink(missing_ok=True)
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Beside other sharers, but not beside `locked`. Each holds a file of its own."""
    share = path.with_name(f"{path.name}-{secrets.token_hex(8)}")
    with ExitStack() as stack:
        # Last, as NFS renames a file that is still open instead of removing it.
        stack.callback(share.unlink, missing_ok=True)
        with _held(path):
            stack.enter_context(_held(share))
        yield


@contextmanager
def _held(path: Path, refusal: str | None = None) -> Iterator[None]:
    """By flock or, without that, by a lease: a file that names its holder's host and process."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    waits, hint = refusal is None, None
    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(filelock.FileLock(path, blocking=waits, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                lease = path.with_name(f"{path.name}.lease")
                hint = f"If it ran on another host and was killed, delete {lease}."
                stack.enter_context(
                    filelock.SoftFileLease(lease, lease_duration=_LEASE_SECONDS, blocking=waits)
                )
                path.touch()  # by which `locked` finds a share
        except filelock.Timeout:
            raise InputError(refusal or "", hint=hint) from None
        yield


@contextmanager
def writing(folder: ResultsFolder) -> Iterator[None]:
    """Held by all that add runs, side by side; it keeps `clean` away."""
    _make_safe(folder)
    with suppress(InputError), locked(_writers(folder), "drafts are in use"):
        remove_tree(folder.work / "drafts")  # of processes that were killed
    with shared(_writers(folder)):
        yield


@contextmanager
def sole_writer(folder: ResultsFolder) -> Iterator[None]:
    _make_safe(folder)
    refusal = f"{folder.root}: a campaign, run or import is writing here; wait until it ends"
    with locked(_writers(folder), refusal):
        yield


@contextmanager
def sole_campaign(folder: ResultsFolder) -> Iterator[None]:
    refusal = (
        f"{folder.root}: another campaign is running on this folder\n"
        "Wait until it ends, or give this one other --results."
    )
    with writing(folder), locked(folder.work / "campaign.lock", refusal):
        yield


def _writers(folder: ResultsFolder) -> Path:
    return folder.work / "writers.lock"


def _make_safe(folder: ResultsFolder) -> None:
    require_own(folder.runs, folder.records, folder.reads, folder.sources)
    drop_links(folder)
