"""Finds the stored runs that a campaign may use again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from profmatrix.errors import InputError
from profmatrix.keys.reads import Checker
from profmatrix.keys.sides import place_of
from profmatrix.measure.convert import has_raw_files, tables_state
from profmatrix.measure.task import Side
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import MERGED_FROM, Run, key_of, read_run


class StoredRuns:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder = folder
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for run_id in folder.run_ids():
            self._by_key[key_of(run_id)].append(run_id)
        self.read = cache(self._read)

    def newest_first(self, key: str | None) -> Iterator[Run]:
        """Without merged runs: a key does not tell one cluster, or one host, from another."""
        runs = map(self.read, reversed(self._by_key.get(key or "", ())))
        return (run for run in runs if run and MERGED_FROM not in run.details)

    def latest(self, key: str | None) -> Run | None:
        return next(self.newest_first(key), None)

    def _read(self, run_id: str | None) -> Run | None:
        try:
            return read_run(self._folder, run_id) if run_id else None
        except InputError:
            return None


class Matcher:
    """A run serves a side that has its key, where its reads hold and it went well."""

    def __init__(
        self, folder: ResultsFolder, checker: Checker, environment: Mapping[str, str]
    ) -> None:
        self.stored = StoredRuns(folder)
        self.to_convert: set[str] = set()
        self._folder = folder
        self._checker = checker
        self._environment = environment

    def change(self, run: Run, side: Side) -> str | None:
        """In words, why the run's reads do not hold for the side."""
        if side.prepared.failure:
            return "its `setup` fails where the campaign starts, so its environment is not known"
        if run.reads is None:
            return "an earlier release measured it, and did not record what it read"
        return self._checker.change(run.reads, place_of(side, self._environment))

    def holding(self, *sides: Side) -> Iterator[Run]:
        """Newest first, up to the first that failed: what came before that is tried again."""
        for run in self.stored.newest_first(sides[0].key):
            if all(self._holds(run, side) for side in sides):
                if run.status != "ok":
                    return
                yield run

    def lone(self, *sides: Side) -> Run | None:
        found = next((run for run in self.holding(*sides) if not run.paired_with), None)
        return found if found and self.has_data(found) else None

    def pair(self, baseline: Side, candidate: Side) -> tuple[Run, Run] | None:
        for run in self.holding(candidate):
            partner = self.stored.read(run.paired_with)
            if partner and self._holds(partner, baseline):
                return (partner, run) if self.has_data(partner) and self.has_data(run) else None
        return None

    def has_data(self, run: Run) -> bool:
        state = tables_state(self._folder, run)
        if state in ("old", "missing") and has_raw_files(self._folder, run):
            self.to_convert.add(run.run_id)
            return True
        return state in ("current", "old")

    def _holds(self, run: Run, side: Side) -> bool:
        return key_of(run.run_id) == side.key and not self.change(run, side)
