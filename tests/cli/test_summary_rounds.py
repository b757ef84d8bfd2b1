"""`summary` of a run that had several rounds."""

import pytest

from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import BuildEntry, CellEntry, Record, save_record
from profmatrix.store.runs import Run, new_run_id
from support import store_run


@pytest.mark.parametrize(
    ("rounds", "kind", "is_said"),
    [(5, "kernel", True), (5, "measurement", False), (1, "kernel", False)],
)
def test_it_says_when_its_rows_are_of_the_last_round(cli, rounds, kind, is_said):
    folder = ResultsFolder.create(cli.results)
    tables = {
        "spans": [{"span_id": 0, "kind": "kernel", "name": "blur", "start_ns": 0, "end_ns": 9}],
        "measurements": [{"round": n, "metric": "kernel_ns", "value": 9.0} for n in range(rounds)],
    }
    run = store_run(folder, Run(new_run_id(), "opencl", rounds=rounds), tables)
    cell = CellEntry("v1", "p", "{}", "opencl", run.run_id)
    save_record(folder, Record("run", "v1", [BuildEntry("v1")], cells=[cell]))

    notes = cli("summary", "v1", "--kind", kind).stderr

    assert (f"the last of {rounds} rounds" in notes) == is_said
    assert (f"the last of {rounds} rounds" in cli("top", "v1").stderr) == (rounds > 1)
