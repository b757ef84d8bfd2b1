"""What the DAG's jobs do, up to the record. Each imports only what it needs: jobs are many."""

from __future__ import annotations

import fcntl
import os
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from profmatrix.dag.attempt import Attempt
from profmatrix.store import records
from profmatrix.store.files import now
from profmatrix.store.locks import locked
from profmatrix.store.runs import key_of, read_run

if TYPE_CHECKING:
    from profmatrix.campaign.request import Request

_RUNS_WORTH_A_JOB = 4


def build(attempt: Attempt, name: str) -> None:
    from profmatrix.builds.builder import Builder
    from profmatrix.keys.files import kept_digests

    request, folder = attempt.request(), attempt.folder
    digests = kept_digests(folder)
    if name in request.campaign.imports:
        from profmatrix.campaign.imports import Importer

        attempt.write(f"builds/{name}", Importer(request, name, digests).make())
    else:
        builder = Builder(request.campaign, name, folder, digests, attempt.environment())
        attempt.write(f"builds/{name}", vars(builder.make(again=request.rebuild)))


def plan(attempt: Attempt) -> None:
    from profmatrix.builds.builder import Built
    from profmatrix.campaign.batching import make_batches
    from profmatrix.campaign.planning import make_plan
    from profmatrix.campaign.recording import draft_record
    from profmatrix.keys.files import keep_digests, kept_digests

    request = attempt.request()
    campaign, digests = request.campaign, kept_digests(attempt.folder)
    built = {
        name: Built(each.path) if each.path else Built(**attempt.read(f"builds/{name}"))
        for name, each in campaign.builds.items()
    }
    imported = {name: attempt.read(f"builds/{name}") for name in campaign.imports}
    made = make_plan(request, built, digests, attempt.environment())
    keep_digests(attempt.folder, digests)

    batches = make_batches(request, made.pending)
    for number, batch in enumerate(batches):
        attempt.write(f"batches/{number}", batch.pop("tasks"))
    attempt.write("record", records.record_json(draft_record(campaign, built, imported, made)))
    runs = len(made.to_convert) + sum(len(each.task.sides) for each in made.pending)
    attempt.write("to_convert", made.to_convert)
    attempt.write(
        "plan",
        {
            "batches": batches,
            "tasks": len(made.pending),
            "stored": made.stored,
            "conversions": min(request.cores, 8, -(-runs // _RUNS_WORTH_A_JOB)),
        },
    )


def measure(attempt: Attempt, batch: int) -> None:
    from profmatrix.measure.session import Measurer
    from profmatrix.measure.task import Task

    run_ids = []
    with (
        locked(attempt.measuring_lock, fcntl.LOCK_SH),
        Measurer(attempt.folder, attempt.environment()) as measurer,
        attempt.progress_file.open("ab", buffering=0) as progress,
    ):
        for content in attempt.read(f"batches/{batch}"):
            run_ids += [run.run_id for run in measurer.measure(Task.from_json(content))]
            progress.write(b"\n")
    attempt.write(f"measured/{batch}", run_ids)


def exit_when_superseded(attempt: Attempt) -> None:
    """A job can outlive a killed Snakemake; it must not work beside the next campaign."""

    def watch() -> None:
        while attempt.request_file.exists():
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _new_runs(attempt: Attempt) -> list[str]:
    batches = range(len(attempt.read("plan")["batches"]))
    return [run_id for batch in batches for run_id in attempt.read(f"measured/{batch}")]


def convert(attempt: Attempt, part: int) -> None:
    from profmatrix.measure.convert import convert_run

    run_ids = attempt.read("to_convert") + _new_runs(attempt)
    mine = run_ids[part :: attempt.read("plan")["conversions"]]
    for run_id in mine:
        convert_run(attempt.folder, read_run(attempt.folder, run_id))
    attempt.write(f"converted/{part}", mine)


def run_all(request: Request) -> str:
    """Every step up to the record, in this process. Returns the record's id."""
    attempt = Attempt.new(request.folder)
    with attempt.started(request):
        for name in request.campaign.to_make():
            build(attempt, name)
        plan(attempt)
        for batch in range(len(attempt.read("plan")["batches"])):
            measure(attempt, batch)
        for part in range(attempt.read("plan")["conversions"]):
            convert(attempt, part)
        return save_record(attempt)


def save_record(attempt: Attempt) -> str:
    """Returns the record's id. A campaign that found what the last one found adds no record."""
    draft = records.record_from_json(attempt.read("record"))
    made = {key_of(run_id): run_id for run_id in _new_runs(attempt)}
    for cell in draft.cells:
        cell.run_id = made.get(cell.run_id, cell.run_id)
    for pair in draft.pairs:
        pair.baseline_run = made.get(pair.baseline_run, pair.baseline_run)
        pair.candidate_run = made.get(pair.candidate_run, pair.candidate_run)
    for path in records.record_paths(attempt.folder)[-1:]:
        if (last := records.read_record(path)) == draft:
            records.confirm_record(attempt.folder, last.record_id)
            return last.record_id
    record = replace(draft, created_at=now(), record_id="")
    records.save_record(attempt.folder, record)
    return record.record_id
