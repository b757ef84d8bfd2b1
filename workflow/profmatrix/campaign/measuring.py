"""Measures a plan's tasks. Builds that turn out to read the same bytes share their runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from profmatrix.campaign.neighbours import is_step_suspected
from profmatrix.keys.witness import ReadsWitness
from profmatrix.measure.session import Measurer
from profmatrix.measure.task import Side, Task
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.runs import Run, key_of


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
    known = dict(filled or {})
    with (
        closing(ReadsWitness(folder, environment)) as witness,
        Measurer(folder, environment, witness) as measurer,
    ):

        def serves(run: Run, side: Side) -> bool:
            is_usable = run.status == "skipped" or witness.holds_for(run, side)
            return key_of(run.run_id) == side.key and is_usable

        for task in tasks:
            levels = [known.get(run, run) for run in task.after]
            if (
                levels
                and " " not in "".join(levels)
                and not is_step_suspected(folder, levels, task.threshold)
            ):
                yield {}
                continue
            *baseline, first = task.sides
            slots: dict[str, str] = {}
            outcomes: list[tuple[Run, Run]] = []  # the baseline's run and a candidate's
            for side in [first, *task.others]:
                runs = next((pair for pair in outcomes if serves(pair[1], side)), None)
                if runs is None:
                    made = measurer.measure(replace(task, sides=[*baseline, side]))
                    runs = made[0], made[-1]
                    outcomes += [(made[0], made[0]), runs]
                slots |= {baseline_slot(side.slot): runs[0].run_id, side.slot: runs[1].run_id}
            known |= slots
            yield slots
