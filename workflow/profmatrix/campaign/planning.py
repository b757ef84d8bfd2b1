"""The matrix: which runs a campaign needs, and which of them are stored already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.builds.builder import Builder, Built
from profmatrix.campaign.request import Request
from profmatrix.config.model import Campaign, Cell
from profmatrix.config.options import known_profiler
from profmatrix.errors import InputError
from profmatrix.keys.files import digest_of, kept_digests
from profmatrix.keys.fingerprints import Fingerprints
from profmatrix.keys.sides import SideMaker
from profmatrix.keys.stored import StoredRuns
from profmatrix.measure.digests import Digests
from profmatrix.measure.machine import cpu_model, users_environment
from profmatrix.measure.session import located
from profmatrix.measure.task import Side, Task
from profmatrix.profilers.common.base import Profiler, Tool, Unavailable
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import CellEntry, PairEntry

_KEY_LENGTH = 20


@dataclass
class Pending:
    task: Task
    cell: Cell
    builds: list[str]


@dataclass
class Plan:
    """In `cells` and `pairs`, a run that is still to be made stands as its key."""

    cells: list[CellEntry] = field(default_factory=list)
    pairs: list[PairEntry] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    to_convert: list[str] = field(default_factory=list)
    stored: int = 0


def make_plan(
    request: Request, built: Mapping[str, Built], digests: Digests, environment: Mapping[str, str]
) -> Plan:
    """Builds that failed, or are not in `built`, get no runs."""
    campaign = request.campaign
    folders = {name: Path(each.folder) for name, each in built.items() if each.folder}
    maker = SideMaker(campaign, folders, Fingerprints(digests), environment)
    planner = _Planner(request)
    for program in campaign.programs:
        for cell in campaign.cells(program):
            try:
                sides = {build: maker.side(build, cell) for build in folders}
            except InputError:
                if request.includes(program):
                    raise
                continue
            for name, options in campaign.profilers_of(program).items():
                planner.add(cell, known_profiler(name), options, sides)
    return planner.finished()


def sides_of_build(
    campaign: Campaign, folder: ResultsFolder, build: str, only: list[str] | tuple[str, ...] = ()
) -> list[tuple[str, Task]]:
    """For each cell of one build, made if need be: its label, and a timing task of one side."""
    request = Request(campaign=campaign, results=folder.root, only=list(only))
    digests, environment = kept_digests(folder), users_environment()
    builder = Builder(campaign, build, folder, digests, environment)
    built = builder.current() or builder.make()
    if built.folder is None:
        raise InputError(f"build {build} failed: {built.failure}")
    maker = SideMaker(campaign, {build: Path(built.folder)}, Fingerprints(digests), environment)
    return [
        (cell.label, _task(campaign, cell, known_profiler("time"), {}, [maker.side(build, cell)]))
        for program in filter(request.includes, campaign.programs)
        for cell in campaign.cells(program)
    ]


def _task(
    campaign: Campaign, cell: Cell, profiler: Profiler, options: dict, sides: list[Side]
) -> Task:
    program = campaign.programs[cell.program]
    metrics = program.metrics if profiler.keeps_launcher_figures else {}
    return Task(
        profiler.name,
        sides,
        label=f"{cell.label}: {profiler.name}",
        options=options,
        repeats=program.repeats if profiler.in_rounds else None,
        budget=program.budget if profiler.in_rounds else None,
        timeout=program.timeout,
        threshold=campaign.threshold if program.threshold is None else program.threshold,
        metrics={name: {"regex": m.regex, "unit": m.unit} for name, m in metrics.items()},
        same_output=program.same_output,
        gpu=program.gpu,
    )


class _Planner:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._campaign = request.campaign
        self._stored = StoredRuns(request.folder)
        self._plan = Plan()
        self._seen: dict[tuple[str | None, ...], list[str]] = {}

    def add(self, cell: Cell, profiler: Profiler, options: dict, sides: dict[str, Side]) -> None:
        template = _task(self._campaign, cell, profiler, options, [])
        method = self._method(cell, profiler, template)
        keys = {
            build: digest_of([method, *(side.hashes[p] for p in ("code", "inputs", "settings"))])
            for build, side in sides.items()
        }

        def runs_of(*builds: str) -> list[str] | None:
            task_sides = [
                replace(sides[build], key=_run_key(keys[build], [keys[each] for each in builds]))
                for build in builds
            ]
            return self._runs(Pending(replace(template, sides=task_sides), cell, list(builds)))

        baseline = self._campaign.baseline
        candidates = [build for build in sides if build != baseline and baseline in sides]
        paired = {}
        for build in candidates if profiler.in_rounds else ():
            if keys[build] != keys[baseline] and (runs := runs_of(baseline, build)):
                paired[build] = runs
        by_key = {keys[build]: runs[1] for build, runs in paired.items()}
        if paired:
            by_key[keys[baseline]] = next(iter(paired.values()))[0]
        for build in sides:
            if keys[build] not in by_key and (runs := runs_of(build)):
                by_key[keys[build]] = runs[0]

        where = (cell.program, cell.params_json, profiler.name)
        run_of = {build: by_key[key] for build, key in keys.items() if key in by_key}
        self._plan.cells += [CellEntry(build, *where, run) for build, run in run_of.items()]
        for build in candidates:
            if baseline in run_of and build in run_of:
                first, second = paired.get(build) or (run_of[baseline], run_of[build])
                self._plan.pairs.append(PairEntry(baseline, build, *where, first, second))

    def _method(self, cell: Cell, profiler: Profiler, task: Task) -> list[object]:
        """What the key takes from the profiler and the machine."""
        tool = located(profiler)
        resources = self._campaign.programs[cell.program].resources
        return [
            profiler.name,
            tool.version if isinstance(tool, Tool) else None,
            [task.options, task.repeats, task.budget, task.metrics],
            resources.model_dump(exclude={"runtime", "account"}, exclude_none=True)
            if self._request.cluster
            else cpu_model(),
        ]

    def _runs(self, wanted: Pending) -> list[str] | None:
        """Stored runs' ids, or the keys of runs to be made; None outside of --only."""
        keys = tuple(side.key for side in wanted.task.sides)
        if keys in self._seen:
            return self._seen[keys]
        included = self._request.includes(wanted.cell.program)
        stored = None if self._request.remeasure and included else self._stored.usable(keys)
        stored = stored or self._still_skipped(wanted.task)
        if stored:
            self._plan.stored += len(stored)
            self._seen[keys] = [run.run_id for run in stored]
        elif included:
            self._plan.pending.append(wanted)
            self._seen[keys] = [key or "" for key in keys]
        return self._seen.get(keys)

    def _still_skipped(self, task: Task) -> list | None:
        """Trying again is looking for the tool; on a cluster, only a node can do that."""
        reason = located(known_profiler(task.profiler))
        if self._request.cluster or not isinstance(reason, Unavailable):
            return None
        runs = [self._stored.latest(side.key) for side in task.sides]
        return runs if all(run and run.message == str(reason) for run in runs) else None

    def finished(self) -> Plan:
        from profmatrix.stats.stopping import alpha_for

        # The false-alarm rate is shared among all of the campaign's pairs, stored ones too.
        # A cell counts once for each profiler whose rounds gate, and at least once.
        shares: Counter[tuple[str, str, str]] = Counter()
        for pair in self._plan.pairs:
            if pair.baseline_run != pair.candidate_run:
                gates = known_profiler(pair.profiler).gates_in_rounds
                shares[pair.candidate_build, pair.program, pair.params] += gates
        alpha = alpha_for(sum(max(count, 1) for count in shares.values()))
        for pending in self._plan.pending:
            pending.task.alpha = alpha
        self._plan.to_convert = sorted(self._stored.to_convert)
        return self._plan


def _run_key(own: str, together: list[str]) -> str:
    """A side of a pair is keyed by both sides."""
    return (own if len(together) == 1 else digest_of([own, sorted(together)]))[:_KEY_LENGTH]
