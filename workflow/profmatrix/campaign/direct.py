"""A campaign of a few runs in this process, for `bisect`: Snakemake's start would outlast it."""

from __future__ import annotations

from profmatrix.campaign.making import Maker
from profmatrix.campaign.measuring import measure_planned
from profmatrix.campaign.request import Request
from profmatrix.measure.convert import convert_run
from profmatrix.measure.machine import users_environment
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.locks import sole_campaign
from profmatrix.store.replacing import save_campaign
from profmatrix.store.runs import read_run


def run_directly(request: Request) -> str:
    """Returns the record's id."""
    folder = ResultsFolder.create(request.results)
    with sole_campaign(folder):
        maker = Maker(request, users_environment())
        made = {name: maker.make(name) for name in request.campaign.to_make()}
        plan = maker.plan(made)
        maker.keep_digests()
        measured = measure_planned(folder, users_environment(), [p.task for p in plan.pending])
        runs = {slot: run_id for slots in measured for slot, run_id in slots.items()}
        for run_id in {*plan.to_convert, *runs.values()}:
            convert_run(folder, read_run(folder, run_id))
        return save_campaign(folder, maker.record(made, plan), runs)
