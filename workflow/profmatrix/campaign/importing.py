"""Turns files that were recorded elsewhere into runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from profmatrix import profilers
from profmatrix.campaign.rank_files import read_with_ranks, reader_of_ranks
from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.common.source import Source, sources_under
from profmatrix.profilers.common.unread import refuse_if_known
from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.folder import ResultsFolder, checked_name
from profmatrix.store.locks import writing
from profmatrix.store.records import BuildEntry, CellEntry, ProgramEntry, Record
from profmatrix.store.replacing import has_data, save_replacing
from profmatrix.store.runs import Run, draft_run, new_run_id, publish_run
from profmatrix.store.tables import write_tables

IMPORTED_PROGRAM = "imported"
OnRows = Callable[[int], None]


class NotReplaced(InputError):
    """The files are of a failed execution, or empty, and the build of that name is good."""


def import_build(
    results: Path,
    name: str,
    paths: Sequence[Path],
    on_rows: OnRows = lambda count: None,
    step: str | None = None,
) -> list[Run]:
    """Make the build `name` out of `paths`: a run for each format. All of it, or nothing.

    `step` names the ranges that are a trace's steps.
    """
    checked_name(name)
    formats, ignored = detect_formats(paths)
    folder = ResultsFolder.create(results)
    with writing(folder):
        runs = import_runs(folder, formats, ignored, on_rows=on_rows, step=step)
        cells = [CellEntry(name, IMPORTED_PROGRAM, "{}", run.profiler, run.run_id) for run in runs]
        record = Record("import", name, [BuildEntry(name)], [ProgramEntry(IMPORTED_PROGRAM)], cells)
        faults = [f"{run.profiler} run failed: {run.message}" for run in runs if run.status != "ok"]
        if not faults and not any(has_data(folder, run.run_id) for run in runs):
            faults = ["these files hold no measurement"]
        if not save_replacing(folder, record, succeeded=not faults):
            hint = f"{name} stays as it was. To store these files, give them another name."
            raise NotReplaced("\n".join(faults), hint=hint)
    return runs


def detect_formats(paths: Sequence[Path]) -> tuple[dict[Reader, list[Source]], list[Source]]:
    """Each reader's files, and the files in folders that no reader wants."""
    remaining = find_sources(paths)
    if of_ranks := reader_of_ranks(remaining):
        return {of_ranks: remaining}, []
    formats = {}
    for reader in profilers.readers():
        if remaining and (claimed := reader.claim(remaining)):
            formats[reader] = claimed
            taken = {source.path for source in claimed}
            remaining = [source for source in remaining if source.path not in taken]
    hint = "docs/profilers.md lists the formats that can be imported."
    for source in remaining:
        if source.named or not formats:
            refuse_if_known(source)
        if source.named:
            cause = "not a format that profmatrix reads" if source.head else "the file is empty"
            raise InputError(cause, source.path, 1, hint=hint)
    for path in paths:
        claimed_paths = (source.path for sources in formats.values() for source in sources)
        if path.is_dir() and not any(found.is_relative_to(path) for found in claimed_paths):
            raise InputError("no file in this folder is a profile", path, hint=hint)
    return formats, remaining


def find_sources(paths: Sequence[Path]) -> list[Source]:
    sources: dict[Path, Source] = {}
    for path in paths:
        if not path.exists():
            raise InputError("no such file or folder", path)
        if not (path.is_dir() or path.is_file()):
            raise InputError("not a regular file", path, hint="Save it to a file first.")
        for source in sources_under(path) if path.is_dir() else [Source(path)]:
            sources.setdefault(source.path.resolve(), source)
    return list(sources.values())


def import_runs(
    folder: ResultsFolder,
    formats: dict[Reader, list[Source]],
    ignored: Sequence[Source],
    key_for: Callable[[Reader], str | None] = lambda reader: None,
    on_rows: OnRows = lambda count: None,
    step: str | None = None,
) -> list[Run]:
    drafts: list[tuple[Run, Path]] = []
    with ExitStack() as stack:
        for reader, sources in formats.items():
            run = Run(
                new_run_id(key_for(reader)),
                reader.name,
                primary_metric=reader.primary_metric,
                details={"files": [source.path.name for source in sources]},
                imported=True,
            )
            if step:
                run.details["step"] = step
            if ignored and not drafts:
                run.notes.append({"kind": "ignored", "message": _ignored_note(ignored)})
            draft = stack.enter_context(draft_run(folder, run.run_id))
            batches = _batches(read_with_ranks(reader, sources), run, on_rows)
            write_tables(draft, run.run_id, reader.reader_version, batches, None, reader.metrics)
            drafts.append((run, draft))
        for run, draft in drafts:
            publish_run(folder, run, draft)
    return [run for run, _ in drafts]


def _batches(
    items: Iterator[Batch | RunFacts], run: Run, on_rows: OnRows
) -> Iterator[Batch | RunFacts]:
    for item in items:
        if isinstance(item, Batch):
            on_rows(item.data.num_rows)
            yield item
            continue
        for name, value in vars(item).items():
            if value is not None and name == "failure":
                run.status, run.message = "failed", value
            elif value is not None and name == "metrics":
                yield RunFacts(metrics=value)
            elif value is not None:
                setattr(run, name, value)


def _ignored_note(ignored: Sequence[Source]) -> str:
    names = ", ".join(source.path.name for source in ignored[:5])
    more = f" and {len(ignored) - 5} more" if len(ignored) > 5 else ""
    return f"not a known format, so not read: {names}{more}"
