"""What the DAG's jobs do. Each imports only what it needs: jobs are many."""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
from contextlib import suppress

from profmatrix import native
from profmatrix.dag.folder import DagFolder
from profmatrix.dag.slurm import job_variables
from profmatrix.store import records
from profmatrix.store.locks import shared
from profmatrix.store.runs import read_run

_RUNS_WORTH_A_JOB = 4


def build(dag: DagFolder, name: str) -> None:
    from profmatrix.campaign.making import Maker

    dag.write(f"builds/{name}", Maker(dag.request(), dag.environment()).make(name))


def plan(dag: DagFolder) -> None:
    from profmatrix.campaign.batching import make_batches
    from profmatrix.campaign.making import Maker

    request = dag.request()
    built = {name: dag.read(f"builds/{name}") for name in request.campaign.to_make()}
    maker = Maker(request, dag.environment())
    made = maker.refreshed(built)
    planned = maker.plan(made)
    maker.keep_digests()
    if request.cluster:
        from profmatrix.measure.shipping import ship_native_parts

        ship_native_parts([each.task for each in planned.pending], dag.native_parts)
    batches = make_batches(request, planned.pending)
    for number, batch in enumerate(batches):
        dag.write(f"batches/{number}", batch.pop("tasks"))
    dag.write("record", records.record_json(maker.record(made, planned)))
    dag.write("to_convert", planned.to_convert)
    runs = len(planned.to_convert) + sum(len(each.builds) for each in planned.pending)
    dag.write(
        "plan",
        {
            "attempt": dag.read("attempt"),
            "batches": batches,
            "tasks": len(planned.pending),
            "conversions": min(request.cores, 8, -(-runs // _RUNS_WORTH_A_JOB)),
        },
    )


def measure(dag: DagFolder, batch: int) -> None:
    """Slurm starts a pre-empted job again from the top, so it notes each task that it finishes."""
    from profmatrix.campaign.measuring import measure_planned
    from profmatrix.measure.task import Task

    native.use_shipped(dag.native_parts)
    finished_file = dag.root / f"batches/{batch}.finished"
    lines = finished_file.read_text().split("\n")[:-1] if finished_file.exists() else []
    made = {slot: run_id for line in lines for slot, run_id in json.loads(line).items()}
    listed = map(Task.from_json, dag.read(f"batches/{batch}"))
    tasks = (task for task in listed if task.sides[-1].slot not in made)
    with (
        shared(dag.measuring_lock),
        dag.progress_file.open("ab", buffering=0) as progress,
        finished_file.open("ab", buffering=0) as finished,
    ):
        for slots in measure_planned(dag.results, dag.environment() | job_variables(), tasks, made):
            made |= slots
            finished.write(f"{json.dumps(slots)}\n".encode())
            progress.write(b"\n")
    dag.write(f"measured/{batch}", made)


def convert(dag: DagFolder, part: int) -> None:
    from profmatrix.measure.convert import convert_run

    run_ids = dag.read("to_convert") + sorted(set(_new_runs(dag).values()))
    mine = run_ids[part :: dag.read("plan")["conversions"]]
    for run_id in mine:
        convert_run(dag.results, read_run(dag.results, run_id))
    dag.write(f"converted/{part}", mine)


def load(dag: DagFolder) -> None:
    from profmatrix.analysis.load import database_state, open_database
    from profmatrix.dag.finished import signatures
    from profmatrix.store.replacing import save_campaign

    folder, draft = dag.results, records.record_from_json(dag.read("record"))
    record_id = save_campaign(folder, draft, _new_runs(dag))
    with open_database(folder, reload=dag.read("plan")["conversions"] > 0) as database:
        for table, path in folder.table_files.items():
            database.write_parquet(table, path)
    dag.write(
        "loaded",
        {
            "attempt": dag.read("attempt"),
            "record_id": record_id,
            "state": database_state(folder),
            "tables": signatures(folder.table_files.values()),
        },
    )


def render(dag: DagFolder) -> None:
    from profmatrix.analysis.load import open_database
    from profmatrix.dag.finished import rendered_files, signatures
    from profmatrix.render.outputs import render_all

    with open_database(dag.results) as database:
        render_all(database)
    # A copy for Snakemake's own report, since it empties an output folder before the job.
    shutil.copytree(dag.results.timelines, dag.root / "timelines", dirs_exist_ok=True)
    dag.write("rendered", {"files": signatures(rendered_files(dag))})


def exit_when_superseded(dag: DagFolder) -> None:
    """A job can outlive a killed Snakemake; it must not work beside the next campaign."""

    def watch(attempt: str) -> None:
        with suppress(FileNotFoundError):
            while dag.read("attempt") == attempt:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, args=[dag.read("attempt")], daemon=True).start()


def _new_runs(dag: DagFolder) -> dict[str, str]:
    """By slot."""
    batches = range(len(dag.read("plan")["batches"]))
    return {slot: run for n in batches for slot, run in dag.read(f"measured/{n}").items()}
