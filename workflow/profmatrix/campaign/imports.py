"""The config's `imports:`, keyed by their files' bytes like any other run."""

from __future__ import annotations

from profmatrix.campaign.importing import detect_formats, import_runs
from profmatrix.campaign.request import Request
from profmatrix.keys.files import digest_of
from profmatrix.keys.stored import StoredRuns
from profmatrix.measure.convert import tables_state
from profmatrix.measure.digests import Digests


class Importer:
    def __init__(self, request: Request, name: str, digests: Digests) -> None:
        self._folder = request.folder
        self._formats, self._ignored = detect_formats(request.campaign.imports[name])
        self._keys = {
            reader: digest_of(
                [
                    reader.name,
                    reader.reader_version,
                    [(s.name, digests.of(s.path)) for s in sources],
                ]
            )[:20]
            for reader, sources in self._formats.items()
        }

    def current(self) -> dict[str, str] | None:
        """Format: run id. None where the files have to be read."""
        stored = StoredRuns(self._folder)
        runs = [stored.latest(key) for key in self._keys.values()]
        whole = [run for run in runs if run and tables_state(self._folder, run) == "current"]
        return {run.profiler: run.run_id for run in whole} if len(whole) == len(runs) else None

    def make(self) -> dict[str, str]:
        if current := self.current():
            return current
        runs = import_runs(self._folder, self._formats, self._ignored, self._keys.get)
        return {run.profiler: run.run_id for run in runs}
