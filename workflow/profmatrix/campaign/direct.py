"""A campaign of a few runs in this process, for `bisect`: Snakemake's start would outlast it."""

from __future__ import annotations

from profmatrix.campaign.making import Maker
from profmatrix.campaign.request import Request
from profmatrix.campaign.single import measure_tasks
from profmatrix.measure.convert import convert_run
from profmatrix.measure.machine import users_environment
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import sole_campaign
from profmatrix.store.records import save_campaign
from profmatrix.store.runs import read_run


def run_directly(request: Request) -> str:
    """Returns the record's id."""
    folder = ResultsFolder.create(request.results)
    with sole_campaign(folder):
        maker = Maker(request, users_environment())
        made = {name: maker.make(name) for name in request.campaign.to_make()}
        plan = maker.plan(made)
        maker.keep_digests()
        runs = measure_tasks(folder, [each.task for each in plan.pending])
        for run_id in plan.to_convert:
            convert_run(folder, read_run(folder, run_id))
        return save_campaign(folder, maker.record(made, plan), [run.run_id for run in runs])
