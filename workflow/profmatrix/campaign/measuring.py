"""Measures a plan's tasks. Builds that turn out to read the same bytes share their runs."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from profmatrix.campaign.neighbours import is_step_suspected
from profmatrix.keys.witness import ReadsWitness
from profmatrix.measure.session import Measurer
from profmatrix.measure.setup import NOTHING, Setups
from profmatrix.measure.task import Side, Task
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import again_slot
from profmatrix.store.runs import Run, key_of

Measure = Callable[[Task], list[Run]]


def baseline_slot(candidate_slot: str) -> str:
    return f"{candidate_slot} baseline"


def measure_planned(
    folder: ResultsFolder,
    environment: Mapping[str, str],
    tasks: Iterable[Task],
    filled: Mapping[str, str] | None = None,
) -> Iterator[dict[str, str]]:
    """For each task as it is finished, the run id that takes the place of each of its slots.

    `filled` has the slots of earlier tasks.
    """
    known, setups = dict(filled or {}), Setups(environment)

    def set_up(task: Task) -> Task:
        for side in (*task.sides, *task.others):
            if side.setup and side.prepared is NOTHING:
                side.prepared = setups.prepared(side.setup, Path(side.config_file).parent)
        return task

    with (
        closing(ReadsWitness(folder, environment)) as witness,
        Measurer(folder, environment, witness) as measurer,
    ):

        def serves(run: Run, side: Side) -> bool:
            is_usable = run.status == "skipped" or witness.holds_for(run, side)
            return key_of(run.run_id) == side.key and is_usable

        def slots_of(task: Task, measure: Measure) -> dict[str, str]:
            *baseline, first = task.sides
            slots: dict[str, str] = {}
            outcomes: list[tuple[Run, Run]] = []  # the baseline's run and a candidate's
            for side in [first, *task.others]:
                runs = next((pair for pair in outcomes if serves(pair[1], side)), None)
                if runs is None:
                    made = measure(replace(task, sides=[*baseline, side]))
                    runs = made[0], made[-1]
                    outcomes += [(made[0], made[0]), runs]
                slots |= {baseline_slot(side.slot): runs[0].run_id, side.slot: runs[1].run_id}
            return slots

        for sweep, own in itertools.groupby(map(set_up, tasks), attrgetter("sweep")):
            if sweep:
                yield from _in_heats(measurer, list(own), slots_of)
                continue
            for task in own:
                levels = [known.get(run, run) for run in task.after]
                is_needless = (
                    levels
                    and " " not in "".join(levels)
                    and not is_step_suspected(folder, levels, task.threshold)
                )
                slots = {} if is_needless else slots_of(task, measurer.measure)
                known |= slots
                yield slots


def _in_heats(
    measurer: Measurer, tasks: list[Task], slots_of: Callable[[Task, Measure], dict[str, str]]
) -> Iterator[dict[str, str]]:
    """The leaders of one heat, or at first those that are stored, run again in the next."""
    from profmatrix.measure.heats import Heat

    new = deque(task for task in tasks if not task.again)
    leaders = [task for task in tasks if task.again]
    stored = len(leaders)
    while True:
        with Heat(measurer, tasks[0]) as heat:
            done = []
            while new and not heat.is_full:
                done.append(slots_of(new.popleft(), heat.enter))
            is_needed = heat.entrants or len({task.group for task in leaders}) > 1
            done += [{} for _ in range(stored)]
            for task in leaders if is_needed else ():
                (run,) = heat.enter(task)
                done[-1][again_slot(task.again, run.run_id)] = run.run_id
            heat.run()
        yield from done
        if not new:
            return
        leaders, stored = heat.leaders() or leaders, 0
