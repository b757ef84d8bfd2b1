"""What a campaign would do, found out without writing or running anything; and its start."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from profmatrix.builds.builder import Built, mark_used
from profmatrix.campaign.making import Made, Maker
from profmatrix.campaign.planning import Pending, Plan
from profmatrix.campaign.request import Request
from profmatrix.config.options import known_profiler
from profmatrix.dag.finished import is_loaded
from profmatrix.dag.folder import DagFolder
from profmatrix.measure.machine import users_environment
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import sole_campaign
from profmatrix.store.records import confirm_record


@dataclass
class Survey:
    maker: Maker
    made: Made
    to_build: list[str]
    plan: Plan  # of the builds that exist
    is_current: bool  # the tables hold what this campaign would find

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
    if request.folder.exists():
        ResultsFolder.existing(request.results)
    maker, names = Maker(request, users_environment()), request.campaign.to_make()
    made = {name: found for name in names if (found := maker.current(name))}
    to_build, plan = [name for name in names if name not in made], maker.plan(made)
    has_work = to_build or plan.pending or plan.to_convert
    is_current = not has_work and is_loaded(DagFolder(request.folder), maker.record(made, plan))
    return Survey(maker, made, to_build, plan, is_current)


@contextmanager
def started(request: Request) -> Iterator[Survey]:
    """Hold the results folder, and leave in it what the DAG's jobs start from."""
    # A config that is refused leaves no folder behind.
    found = None if request.folder.exists() else survey(request)
    folder = ResultsFolder.create(request.results)
    with sole_campaign(folder):
        found, dag = found or survey(request), DagFolder(folder)
        # What a campaign has found current is not old, though nothing was run.
        for name in found.made.keys() & request.campaign.builds.keys():
            mark_used(folder, Built(**found.made[name]))
        if found.is_current:
            confirm_record(folder, dag.read("loaded")["record_id"])
        else:
            dag.renew(found.made)
        dag.keep_request(request)
        yield found
