"""For the verdict and culprit benchmarks: a campaign's measuring and comparing, in-process."""

from profmatrix.analysis.load import open_database
from profmatrix.measure.convert import convert_run
from profmatrix.measure.task import Side, Task
from profmatrix.stats.stopping import alpha_for
from profmatrix.store.records import (
    DEFAULT_THRESHOLD,
    BuildEntry,
    PairEntry,
    ProgramEntry,
    Record,
    save_record,
)


def sides_of(baseline, candidate):
    return [Side([str(program)], "/") for program in (baseline, candidate)]


def time_pair(measurer, baseline, candidate, budget):
    """The two runs of a one-cell campaign without `repeats`."""
    sides = sides_of(baseline, candidate)
    return measurer.measure(Task("time", sides, budget=budget, alpha=alpha_for(1)))


def compare_cells(folder, cells, threshold=DEFAULT_THRESHOLD):
    """The rows of `comparisons` for {program: [(baseline run, candidate run), ...]}."""
    pairs = []
    for program, runs in cells.items():
        for old, new in runs:
            for run in (old, new):
                if error := convert_run(folder, run).error or run.message:
                    raise SystemExit(f"{program}: {error}")
            pairs.append(PairEntry("a", "b", program, "{}", new.profiler, old.run_id, new.run_id))
    builds = [BuildEntry("a"), BuildEntry("b")]
    programs = [ProgramEntry(program, threshold) for program in cells]
    save_record(folder, Record("campaign", "bench", builds, programs, pairs=pairs, baseline="a"))
    with open_database(folder) as database:
        return database.rows("FROM comparisons ORDER BY rowid")
