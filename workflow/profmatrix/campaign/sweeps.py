"""Plans sweeps: a program's points race each other, and new ones race the best that are stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

from profmatrix.campaign.request import Request
from profmatrix.config.model import Cell
from profmatrix.keys.files import digest_of
from profmatrix.keys.stored import Matcher
from profmatrix.measure.session import located
from profmatrix.measure.task import HEAT, INTERLEAVED, Side, Task
from profmatrix.profilers.common.base import Profiler, Tool
from profmatrix.stats.linking import linked_heats
from profmatrix.store.records import CellEntry
from profmatrix.store.runs import Run

Planned = tuple[Task, Cell, list[str]]  # with the builds of its side and its `others`


@dataclass
class _Race:
    new: list[Planned] = field(default_factory=list)
    # By a point's first run: how to time it again, and all of its runs.
    stored: dict[str, tuple[Planned, list[Run]]] = field(default_factory=dict)


class SweepPlanner:
    def __init__(self, request: Request, matcher: Matcher) -> None:
        self._request = request
        self._campaign = campaign = request.campaign
        self._matcher = matcher
        self._races: dict[str, _Race] = defaultdict(_Race)
        self._seen: dict[tuple[object, ...], dict[str, list[str]]] = {}
        self._has_cells = cache(lambda name: len(list(islice(campaign.cells(name), 2))) > 1)
        builds = campaign.builds.values()
        self._is_history = any(build.series for build in builds)
        self._has_build_points = len({str(build.values) for build in builds}) > 1
        self.entries: list[CellEntry] = []

    def races(
        self, cell: Cell, profiler: Profiler, sides: Mapping[str, Side], is_paired: bool
    ) -> bool:
        """Pairs say only how each build differs from the baseline, so they cannot pick a winner."""
        rounds = self._campaign.programs[cell.program].repeats or profiler.lone_rounds
        if not self._can_take_turns(profiler, sides) or rounds < 2:
            return False
        if self._has_cells(cell.program):
            return self._has_build_points or not is_paired
        are_the_same = len({side.key for side in sides.values()}) == 1 and all(
            side.argv[0].startswith(side.build_folder or "") for side in sides.values()
        )
        return self._has_build_points and not are_the_same

    def name_for_pairs(
        self, cell: Cell, profiler: Profiler, task: Task, sides: Mapping[str, Side]
    ) -> str:
        """Where they do not race, the pairs of a program's cells take turns, which costs nothing.

        A cluster spreads them over jobs instead, and under the gate each has the machine to itself.
        """
        is_free = not (self._request.cluster or task.gated) and task.pairing == INTERLEAVED
        is_timing = self._can_take_turns(profiler, sides) and profiler.keeps_launcher_figures
        return cell.program if is_free and is_timing and self._has_cells(cell.program) else ""

    def _can_take_turns(self, profiler: Profiler, sides: Mapping[str, Side]) -> bool:
        has_tool = (isinstance(located(profiler, side.prepared), Tool) for side in sides.values())
        return profiler.in_rounds and not self._is_history and all(has_tool)

    def add(self, cell: Cell, template: Task, sides: Mapping[str, Side]) -> dict[str, str]:
        """By build, its point's first run, or the slot for that."""
        asked = self._campaign.resources_of(cell).model_dump_json() if self._request.cluster else ""
        name = f"{cell.program} {template.profiler} {asked}"
        keys = (name, template.timeout, *(side.key for side in sides.values()))
        if keys not in self._seen:
            task = replace(template, sweep=name, races=True, pairing=INTERLEAVED, gated=False)
            self._seen[keys] = self._points(cell, task, sides)
        for build, runs in self._seen[keys].items():
            where = (build, cell.program, cell.params_json, template.profiler)
            self.entries += [CellEntry(*where, run) for run in runs]
        return {build: runs[0] for build, runs in self._seen[keys].items()}

    def _points(self, cell: Cell, task: Task, sides: Mapping[str, Side]) -> dict[str, list[str]]:
        race, is_included = self._races[task.sweep], self._request.includes(cell.program)
        found: dict[str, list[str]] = {}
        missing: dict[str, dict[str, Side]] = defaultdict(dict)
        for build, side in sides.items():
            # A run of a race may have few rounds, and serves no other purpose.
            key = digest_of([side.key, cell.program])[: len(side.key or "")]
            side = replace(side, key=key, slot=f"{side.slot} race")
            if runs := [] if self._request.remeasure and is_included else self._runs_of(side):
                found[build] = [run.run_id for run in runs]
                again = replace(task, sides=[side], again=runs[0].run_id)
                if is_included:
                    race.stored.setdefault(again.again, ((again, cell, [build]), runs))
            elif is_included:
                found[build] = [side.slot]
                missing[key][build] = side
        for builds in missing.values():
            first, *others = builds.values()
            race.new.append((replace(task, sides=[first], others=others), cell, list(builds)))
        return found

    def _runs_of(self, side: Side) -> list[Run]:
        """The run in which it was new, then those in which it was timed again."""
        runs: list[Run] = []
        for run in self._matcher.holding(side):
            runs.insert(0, run)
            if not run.details.get(HEAT, {}).get("again"):
                break
        return runs if all(map(self._matcher.has_data, runs)) else []

    def pending(self) -> Iterator[Planned]:
        for race in self._races.values():
            members: dict[Hashable, list[Hashable]] = defaultdict(list)
            for point, (_, runs) in race.stored.items():
                for run in runs:
                    members[_heat_of(run)].append(point)
            groups: dict[int, set[Hashable]] = defaultdict(set)
            for group, heat in linked_heats(members):
                groups[group].update(members[heat])
            yield from race.new
            for group, points in groups.items() if race.new or len(groups) > 1 else ():
                stored = [found for point, found in race.stored.items() if point in points]
                for task, cell, builds in self._leaders(stored):
                    yield replace(task, group=group), cell, builds

    def _leaders(self, stored: list[tuple[Planned, list[Run]]]) -> list[Planned]:
        from profmatrix.measure.heats import leading, raced_figures
        from profmatrix.measure.stored_figures import stored_figures
        from profmatrix.stats.levels import Stint

        (task, _, _), _ = stored[0]
        stints = [
            (
                metric,
                Stint(index, _heat_of(run), run.details.get(HEAT, {}).get("turns", []), values),
            )
            for index, (_, runs) in enumerate(stored)
            for run in runs
            for metric, values in stored_figures(self._request.folder, run, task.metrics).items()
        ]
        best = leading(raced_figures(stints, task)) or {0}
        return [planned for index, (planned, _) in enumerate(stored) if index in best]


def _heat_of(run: Run) -> str:
    return str(run.details.get(HEAT, {}).get("id", run.run_id))
