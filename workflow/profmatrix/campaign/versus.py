"""`profmatrix versus`: commands as the builds of one cell, without a config or Snakemake."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from profmatrix.measure.convert import convert_run
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import Side, Task
from profmatrix.profilers.common.base import Profiler
from profmatrix.stats.stopping import alpha_for
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import BuildEntry, CellEntry, PairEntry, ProgramEntry, Record
from profmatrix.store.runs import Run

PROGRAM = "versus"
Paired = list[tuple[str, Run, Run]]  # a candidate's name, the baseline's run and its own


def measure_commands(
    folder: ResultsFolder, sides: Mapping[str, Side], timing: Task, others: Sequence[Profiler]
) -> Paired:
    """Each side is paired with the first. What cannot be timed is not profiled."""
    first, *candidates = sides
    gating = 1 + sum(profiler.gates_in_rounds for profiler in others)
    timing = replace(timing, alpha=alpha_for(len(candidates) * gating))
    paired: Paired = []
    with Measurer(folder) as measurer:

        def measure(task: Task, *names: str) -> list[Run]:
            return measurer.measure(replace(task, sides=[sides[name] for name in names]))

        for name in candidates:
            old, new = measure(timing, first, name)
            paired.append((name, old, new))
        working = [name for name, old, new in paired if old.status == new.status == "ok"]
        for profiler in others if working else ():
            task = Task(profiler.name, [], threshold=timing.threshold, timeout=timing.timeout)
            if profiler.in_rounds:
                task = replace(
                    task, repeats=timing.repeats, budget=timing.budget, gated=timing.gated
                )
            alone = [] if profiler.in_rounds else measure(task, first)
            for name in working:
                names = [name] if alone else [first, name]
                old, new = alone + measure(replace(task, alpha=timing.alpha), *names)
                paired.append((name, old, new))
    for run in {run.run_id: run for _, *runs in paired for run in runs}.values():
        if (error := convert_run(folder, run).error) and run.status == "ok":
            run.status, run.message = "failed", error
    return paired


def record_of(commands: Mapping[str, str], paired: Paired, timing: Task) -> Record:
    first = next(iter(commands))
    cells: dict[tuple[str, str], str] = {}
    for name, old, new in paired:
        cells.setdefault((first, old.profiler), old.run_id)
        cells[name, new.profiler] = new.run_id
    return Record(
        "campaign",
        PROGRAM,
        [BuildEntry(name, subject=command) for name, command in commands.items()],
        [ProgramEntry(PROGRAM, timing.threshold, timing.same_output)],
        [CellEntry(name, PROGRAM, "{}", tool, run_id) for (name, tool), run_id in cells.items()],
        [
            PairEntry(first, name, PROGRAM, "{}", new.profiler, old.run_id, new.run_id)
            for name, old, new in paired
        ],
        first,
    )
