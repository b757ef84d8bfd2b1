"""Says why a task has to run, by holding it against what its builds had before."""

from __future__ import annotations

from profmatrix.campaign.planning import Pending
from profmatrix.campaign.request import Request
from profmatrix.keys.stored import Matcher
from profmatrix.measure.machine import users_environment
from profmatrix.measure.task import Side
from profmatrix.measure.variables import changed_variable, steering_variables
from profmatrix.store.records import read_records
from profmatrix.store.runs import Run


class Reasons:
    def __init__(self, request: Request, matcher: Matcher) -> None:
        self._request = request
        self._matcher = matcher
        self._variables = steering_variables(users_environment())
        self._earlier = {
            (cell.build, cell.program, cell.params, cell.profiler): cell.run_id
            for record in read_records(request.folder)
            for cell in record.cells
        }

    def of(self, pending: Pending) -> str:
        if self._request.remeasure:
            return "--remeasure"
        if pending.task.after:
            return "where a step is suspected between them"
        if pending.task.again:
            return "one of the best, to be timed beside the new points"
        if pending.task.attempt > 1:
            return "last time: inconclusive"
        if pending.task.sides[-1].earlier:
            return "some of its benchmarks are inconclusive, or lack a profile"
        reasons = (
            f"new for {build}" if run is None else self._change(run, side)
            for build, side, run in self._with_earlier_runs(pending)
        )
        named = ", ".join(dict.fromkeys(filter(None, reasons)))
        return named or "the pairing, rounds, profiler or machine changed"

    def count_without_reads(self, pending: list[Pending]) -> int:
        """How many runs that went well are measured again only because of their format."""
        runs = (run for each in pending for _, _, run in self._with_earlier_runs(each))
        return len({run.run_id for run in runs if run and run.status == "ok" and not run.reads})

    def _with_earlier_runs(self, pending: Pending) -> list[tuple[str, Side, Run | None]]:
        task, cell = pending.task, pending.cell
        where = cell.program, cell.params_json, task.profiler
        return [
            (build, side, self._matcher.stored.read(self._earlier.get((build, *where))))
            for build, side in zip(pending.builds, [*task.sides, *task.others], strict=True)
        ]

    def _change(self, run: Run, side: Side) -> str | None:
        if run.status != "ok":
            return f"last time: {run.status}"
        if change := self._matcher.change(run, side):
            return change
        if run.hashes.get("inputs") != side.hashes["inputs"]:
            return "its `inputs`, `outputs`, `stdin` or `observe` changed"
        if run.hashes.get("setup") != side.hashes.get("setup"):
            return "its `setup`, or the environment that this makes, changed"
        if run.hashes.get("settings") == side.hashes["settings"]:
            return None
        before = {n: value for n, value in run.environment.items() if n not in side.env}
        now = {name: value for name, value in self._variables.items() if name not in side.env}
        return changed_variable(before, now) or "its command, `env` or another setting changed"
