"""The small campaigns that `bisect` makes, of two commits each."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from profmatrix.campaign.direct import run_directly
from profmatrix.campaign.request import Request
from profmatrix.cli.common import open_results
from profmatrix.config import git
from profmatrix.config.loader import load_campaign
from profmatrix.config.options import known_profiler
from profmatrix.errors import InputError
from profmatrix.measure.session import located
from profmatrix.profilers.common.base import Tool
from profmatrix.store.database import Row

WALL, CPU = "wall_ns", "user_ns"
Times = dict[str, Row]  # a cell's comparisons of WALL and CPU

_CULPRIT_FINDERS = ("callgrind", "perf-record")
_MOST_ATTEMPTS = 3
_FAILED_BUILDS = "FROM builds WHERE record_id = $id AND status <> 'ok'"
_TIMES = """FROM comparisons WHERE record_id = $id AND profiler = 'time'
    AND role IN ('wall', 'iteration', 'user') ORDER BY rowid"""


class NoVerdict(InputError):
    pass


def _benchmark_of(row: Row) -> str | None:
    return row["name"] if row["scope"] == "benchmark" else None


class Trials:
    """Commits are built as the config's first `git` build is."""

    def __init__(self, config: Path, program: str, results: Path) -> None:

        campaign = load_campaign(config)
        self._request = Request(campaign=campaign, results=results.resolve(), only=[program])
        recipes = [build for build in campaign.builds.values() if build.git]
        if not recipes:
            hint = 'Add one: main: {git: ., command: "make OUT={out}"}'
            raise InputError("bisect needs a git build, to know how to build", config, hint=hint)
        self._recipe = recipes[0]
        self.repository = Path(self._recipe.git or "")
        self._name = program
        self._benchmark: str | None = None
        self._program = campaign.programs[program]
        self.threshold = campaign.gate_of(program).get(WALL, campaign.threshold_of(program))

    def keep_only(self, row: Row) -> None:
        params, self._benchmark = row["params"], _benchmark_of(row)
        values = {name: [value] for name, value in json.loads(params).items()}
        only = {"params": values, "cases": [], "exclude": []}
        self._program = self._program.model_copy(update=only)

    def culprit_profilers(self) -> dict[str, dict]:
        """The program's own, and one that knows functions unless those run only once."""

        own = self._program.profilers or {}
        if any(not (p := known_profiler(name)).in_rounds or p.uses_gpu for name in own):
            return own
        usable = [n for n in _CULPRIT_FINDERS if isinstance(located(known_profiler(n)), Tool)]
        return {**own, **{name: {} for name in usable[:1]}}

    def attempts(
        self, first: str, second: str, gate: dict[str, float], profilers: dict | None = None
    ) -> Iterator[list[Times]]:
        """The cells that got a verdict; asked again, it measures those again that are open."""
        builds = {
            f"bisect-{commit[:10]}": self._recipe.model_copy(
                update={"commit": git.resolve(self.repository, commit), "series": None}
            )
            for commit in (first, second)
        }
        own = {
            "profilers": {"time": {}, **(profilers or {})},
            "gate": gate,
            "gate_optional": (),
            "threshold": self.threshold,
        }
        settings = {"builds": builds, "baseline": next(iter(builds)), "imports": {}}
        programs = {self._name: self._program.model_copy(update=own)}
        campaign = self._request.campaign.model_copy(
            update={**settings, "name": f"bisect {self._name}", "programs": programs}
        )
        for attempt in range(_MOST_ATTEMPTS):
            asked = {"campaign": campaign, "gate": "lenient" if attempt else None}
            yield self._cells(run_directly(self._request.model_copy(update=asked)), second)

    def _cells(self, record_id: str, commit: str) -> list[Times]:
        with open_results(self._request.results) as database:
            for build in database.rows(_FAILED_BUILDS, {"id": record_id}):
                raise NoVerdict(f"{build['commit'][:10]} does not build: {build['message']}")
            rows = database.rows(_TIMES, {"id": record_id})
        cells: dict[tuple[str, str | None], Times] = defaultdict(dict)
        for row in rows:
            if row["verdict"] and row["ratio"] and self._benchmark in (None, _benchmark_of(row)):
                cells[row["params"], _benchmark_of(row)][CPU if row["role"] == "user" else WALL] = (
                    row
                )
        if judged := [times for times in cells.values() if WALL in times]:
            return judged
        raise NoVerdict(f"{commit[:10]} gets no verdict: {rows[0]['note'] if rows else 'no runs'}")
