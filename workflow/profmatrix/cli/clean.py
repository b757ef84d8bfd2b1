"""profmatrix clean"""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from profmatrix.cli.common import note, open_results, results_option
from profmatrix.errors import InputError
from profmatrix.render.units import size
from profmatrix.store.folder import ResultsFolder, checked_name
from profmatrix.store.locks import sole_writer

_SECONDS = {"s": 1, "h": 3600, "d": 86_400, "": 86_400, "w": 604_800}


@click.command("clean")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Remove every build; asks first.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--older-than", metavar="AGE", help="What is older than this: 12h, 30d, 8w.")
@click.option("--raw", is_flag=True, help="Only raw files; the tables stay.")
@results_option
def command(**given: Any) -> None:
    """Remove the named builds, all of them, old ones, or raw files, and say how much that freed.

    Only what profmatrix wrote is removed. Imports are not removed for their age unless named.
    """
    if (freed := remove(**given)) is not None:
        note(f"Freed {size(freed)}.")


def remove(
    names: tuple[str, ...],
    everything: bool,
    yes: bool,
    older_than: str | None,
    raw: bool,
    results: Path,
    unstored: Sequence[str] = (),
    also: str = "",
) -> int | None:
    """The bytes freed, or None where nothing was to go.

    The caller removes the `unstored` names; `also` mentions them in the question.
    """
    if (everything and (names or older_than)) or not (everything or names or older_than or raw):
        raise click.UsageError("Give NAME, --older-than or both; or --all; or --raw.")
    before = time.time() - _seconds(older_than) if older_than else None
    folder = ResultsFolder(results.absolute())
    if folder.exists():
        ResultsFolder.existing(results)
    if names:
        _require_known(folder, names, unstored)
    elif not folder.exists() and not (everything and unstored):
        note("There is nothing to remove.")
        return None
    if everything and not (raw or yes or _is_confirmed(folder, also)):
        note("Nothing was removed.")
        return None
    if not folder.exists():
        return 0
    with sole_writer(folder):
        return _clean(folder, names, everything, before, raw)


def _clean(
    folder: ResultsFolder, names: tuple[str, ...], everything: bool, before: float | None, raw: bool
) -> int:
    from profmatrix.analysis.load import open_database
    from profmatrix.store import cleaning
    from profmatrix.store.files import timestamp
    from profmatrix.store.replacing import owners_of

    cutoff = None if before is None else timestamp(before)
    if raw:
        freed = cleaning.remove_raw_files(folder, names, cutoff)
        folder.database.unlink(missing_ok=True)  # it holds the runs' sizes
        open_database(folder).close()
        return freed
    if everything:
        return cleaning.remove_everything(folder)
    if cutoff and not names:
        freed, spared = cleaning.remove_older(folder, cutoff)
        freed += cleaning.remove_built_folders(folder, before)
        if spared:
            note(f"Old imports stay unless they are named: {', '.join(spared)}.")
    else:
        had = owners_of(folder, names)
        freed = cleaning.remove_builds(folder, names, cutoff)
        for name, owners in had.items():
            if len(owners) > 1:
                which = "old results" if cutoff else "results"
                note(
                    f"note: {name} was a build of {' and of '.join(owners)}; each lost its {which}"
                )
    freed += cleaning.remove_unused_reads(folder) + cleaning.remove_unused_sources(folder)
    with open_results(folder.root) as database:
        if folder.report.exists():
            from profmatrix.render.outputs import render_all

            render_all(database)
    return freed


def _seconds(age: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([shdw]?)", age.strip().lower())
    if not found:
        raise InputError(f"{age!r} is not an age", hint="Write hours, days or weeks: 12h, 30d, 8w.")
    return min(float(found[1]) * _SECONDS[found[2]], time.time())


def _require_known(folder: ResultsFolder, names: tuple[str, ...], unstored: Sequence[str]) -> None:
    from profmatrix.analysis.selection import unknown_build
    from profmatrix.store.records import read_records

    known = {build.build for record in read_records(folder) for build in record.builds}
    for name in map(checked_name, names):
        if name not in known and name not in unstored:
            raise unknown_build(name, sorted({*known, *unstored}))


def _is_confirmed(folder: ResultsFolder, also: str) -> bool:
    try:
        return click.confirm(f"Remove all builds and runs in {folder.root}{also}?", err=True)
    except click.Abort:
        note("")
        return False
