"""Finds the stored runs that a campaign may use again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from profmatrix.errors import InputError
from profmatrix.measure.convert import has_raw_files, tables_state
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run, key_of, read_run


class StoredRuns:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder = folder
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for run_id in folder.run_ids():
            self._by_key[key_of(run_id)].append(run_id)
        self.to_convert: set[str] = set()

    def latest(self, key: str | None) -> Run | None:
        run_ids = self._by_key.get(key or "")
        return self.read(run_ids[-1]) if run_ids else None

    def read(self, run_id: str | None) -> Run | None:
        try:
            return read_run(self._folder, run_id) if run_id else None
        except InputError:
            return None

    def usable(self, keys: Sequence[str | None]) -> list[Run] | None:
        """The latest run of one key, or of two that were interleaved, if it went well."""
        first = self.latest(keys[0])
        runs = [first, self.read(first.paired_with if first else None)][: len(keys)]
        good = [run for run in runs if run and run.status == "ok" and self._has_data(run)]
        return good if len(good) == len(keys) else None

    def _has_data(self, run: Run) -> bool:
        state = tables_state(self._folder, run)
        if state in ("old", "missing") and has_raw_files(self._folder, run):
            self.to_convert.add(run.run_id)
            return True
        return state in ("current", "old")
