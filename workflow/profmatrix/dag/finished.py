"""Remembers the last attempt that ran to its end, so that the same one need not start."""

from __future__ import annotations

from profmatrix.dag.attempt import Attempt
from profmatrix.errors import InputError
from profmatrix.store.files import file_signature, read_json, write_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import Record, read_record, record_path, record_paths
from profmatrix.version import __version__


def _outputs(folder: ResultsFolder) -> list[object]:
    made = [folder.database, folder.report, *sorted(folder.timelines.glob("*.svg"))]
    return [__version__, [path.name for path in record_paths(folder)], *map(file_signature, made)]


def mark_finished(attempt: Attempt) -> None:
    content = {"attempt": attempt.root.name, "outputs": _outputs(attempt.folder)}
    write_json(attempt.folder.work / "finished.json", content)


def finished_attempt(folder: ResultsFolder, wanted: Record) -> Attempt | None:
    """The last attempt, if it gave this very record and nothing has changed since."""
    try:
        last = read_json(folder.work / "finished.json")
        attempt = Attempt(folder.work / "campaigns" / last["attempt"])
        record = read_record(record_path(folder, attempt.read("loaded")["record_id"]))
        is_latest = record_paths(folder)[-1].stem == record.record_id
        is_same = is_latest and record == wanted and last["outputs"] == _outputs(folder)
        return attempt if is_same else None
    except (OSError, InputError):
        return None
