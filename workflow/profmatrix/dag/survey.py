"""What a campaign would do, found out without writing or running anything."""

from __future__ import annotations

from dataclasses import dataclass, field

from profmatrix.builds.builder import Builder, Built, mark_used
from profmatrix.campaign.imports import Importer
from profmatrix.campaign.planning import Pending, Plan, make_plan
from profmatrix.campaign.recording import draft_record
from profmatrix.campaign.request import Request
from profmatrix.config.options import known_profiler
from profmatrix.dag.attempt import Attempt
from profmatrix.dag.finished import finished_attempt
from profmatrix.keys.files import kept_digests
from profmatrix.keys.stored import StoredRuns
from profmatrix.measure.machine import users_environment
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import confirm_record, read_records


@dataclass
class Survey:
    to_build: list[str]
    plan: Plan  # of the builds that exist
    finished_attempt: Attempt | None  # where nothing at all is left to do
    built: list[Built] = field(default_factory=list)

    def mark_used(self) -> None:
        """What a campaign has just found current is not old, though nothing was run."""
        assert self.finished_attempt
        confirm_record(
            self.finished_attempt.folder, self.finished_attempt.read("loaded")["record_id"]
        )
        for each in self.built:
            mark_used(self.finished_attempt.folder, each)

    @property
    def pending(self) -> list[Pending]:
        """Without the lone timing that only stands in for a pair with a build to be made."""
        return [
            each
            for each in self.plan.pending
            if not self.to_build
            or len(each.builds) > 1
            or not known_profiler(each.task.profiler).in_rounds
        ]


def survey(request: Request) -> Survey:
    """Raises what is wrong with the builds that exist, such as a missing executable."""
    campaign, folder = request.campaign, request.folder
    if folder.exists():
        ResultsFolder.existing(folder.root)
    digests, environment = kept_digests(folder), users_environment()
    built, imported, to_build = {}, {}, []
    for name, build in campaign.builds.items():
        current = Builder(campaign, name, folder, digests, environment).current()
        if current and (build.path or not request.rebuild):
            built[name] = current
        else:
            to_build.append(name)
    for name in campaign.imports:
        if runs := Importer(request, name, digests).current():
            imported[name] = runs
        else:
            to_build.append(name)
    plan = make_plan(request, built, digests, environment)
    if to_build or plan.pending or plan.to_convert:
        return Survey(to_build, plan, None)
    finished = finished_attempt(folder, draft_record(campaign, built, imported, plan))
    return Survey([], plan, finished, list(built.values()))


class Reasons:
    """Says why a task has to run, by holding it against what its builds had before."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._stored = StoredRuns(request.folder)
        self._earlier = {
            (cell.build, cell.program, cell.params, cell.profiler): cell.run_id
            for record in read_records(request.folder)
            for cell in record.cells
        }

    def of(self, pending: Pending) -> str:
        task, cell = pending.task, pending.cell
        if self._request.remeasure:
            return "--remeasure"
        for run in (self._stored.latest(side.key) for side in task.sides):
            if run and run.status != "ok":
                return f"last time: {run.status}"
        reasons = []
        for build, side in zip(pending.builds, task.sides, strict=True):
            place = (build, cell.program, cell.params_json, task.profiler)
            earlier = self._stored.read(self._earlier.get(place))
            if earlier is None:
                reasons.append(f"new for {build}")
                continue
            parts = ("code", "inputs", "settings")
            if changed := [part for part in parts if earlier.hashes.get(part) != side.hashes[part]]:
                reasons.append(f"{' and '.join(changed)} of {build} changed")
        return ", ".join(reasons) or "the pairing, rounds, profiler or machine changed"
