"""The matrix: which runs a campaign needs, and which of them are stored already."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from profmatrix.builds.builder import Builder, Built
from profmatrix.campaign.attempts import next_attempt
from profmatrix.campaign.measuring import baseline_slot
from profmatrix.campaign.neighbours import is_step_suspected, neighbours
from profmatrix.campaign.request import Request
from profmatrix.campaign.suites import for_suite
from profmatrix.campaign.sweeps import SweepPlanner
from profmatrix.config.model import Campaign, Cell
from profmatrix.config.options import known_profiler
from profmatrix.errors import InputError
from profmatrix.keys.files import digest_of, kept_digests
from profmatrix.keys.sides import SideMaker
from profmatrix.keys.stored import Matcher
from profmatrix.measure.digests import Digests
from profmatrix.measure.machine import cpu_model, users_environment
from profmatrix.measure.session import located
from profmatrix.measure.setup import Prepared, Setups
from profmatrix.measure.suites.standing import is_unfinished
from profmatrix.measure.task import INTERLEAVED, Side, Task
from profmatrix.profilers.common.base import Profiler, Tool, Unavailable
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import CellEntry, PairEntry
from profmatrix.store.runs import Run

_KEY_LENGTH = 20


@dataclass
class Pending:
    task: Task
    cell: Cell
    builds: list[str]  # of its sides, then of its `others`


@dataclass
class Plan:
    """In `cells` and `pairs`, a run that is still to be made stands as its slot."""

    cells: list[CellEntry] = field(default_factory=list)
    pairs: list[PairEntry] = field(default_factory=list)
    neighbours: list[PairEntry] = field(default_factory=list)  # a slot may stay empty
    sweeps: list[CellEntry] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    to_convert: list[str] = field(default_factory=list)


def make_plan(
    request: Request,
    built: Mapping[str, Built],
    matcher: Matcher,
    digests: Digests,
    setups: Setups,
) -> Plan:
    """Builds that failed, or are not in `built`, get no runs."""
    campaign = request.campaign
    folders = {name: Path(each.folder) for name, each in built.items() if each.folder}
    maker = SideMaker(campaign, folders, digests, setups)
    planner = _Planner(request, matcher)
    for program in campaign.programs:
        for cell in campaign.cells(program):
            try:
                sides = {build: maker.side(build, cell) for build in folders}
            except InputError:
                if request.includes(program):
                    raise
                continue
            is_suite = campaign.programs[program].harness
            for name, options in (
                {"time": {}} if is_suite else campaign.profilers_of(program)
            ).items():
                planner.add(cell, known_profiler(name), options, sides)
    return planner.finished()


def sides_of_build(
    campaign: Campaign, folder: ResultsFolder, build: str, only: list[str] | tuple[str, ...] = ()
) -> list[tuple[str, Task]]:
    """For each cell of one build, made if need be: its label, and a timing task of one side."""
    request = Request(campaign=campaign, results=folder.root, only=list(only))
    digests, setups = kept_digests(folder), Setups(users_environment())
    builder = Builder(campaign, build, folder, digests, setups)
    built = builder.make()
    if built.folder is None:
        raise InputError(f"build {build} failed: {built.failure}")
    maker = SideMaker(campaign, {build: Path(built.folder)}, digests, setups)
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
        timeout=campaign.timeout_of(cell),
        threshold=campaign.threshold_of(cell.program),
        gate=_gate(campaign, cell.program, profiler),
        metrics={name: each.model_dump() for name, each in metrics.items()},
        same_output=program.same_output,
        pairing=(profiler.keeps_launcher_figures and program.pairing) or INTERLEAVED,
        gpu=program.gpu,
    )


def _gate(campaign: Campaign, program: str, profiler: Profiler) -> dict[str, float]:
    """Where nothing else would gate, the profiler's main figure does."""
    if not profiler.in_rounds:
        return {}
    gate, optional = campaign.gate_of(program), campaign.programs[program].gate_optional
    others = map(known_profiler, campaign.profilers_of(program))
    if gate.keys() - optional or (not gate and any(each.gates_in_rounds for each in others)):
        return gate
    return {profiler.primary_metric or "": campaign.threshold_of(program)}


class _Planner:
    def __init__(self, request: Request, matcher: Matcher) -> None:
        self._request = request
        self._campaign = request.campaign
        self._matcher = matcher
        self._plan = Plan()
        self._sweeps = SweepPlanner(request, matcher)
        self._slots = itertools.count()
        self._seen: dict[tuple[object, ...], dict[str, tuple[str, str]]] = {}
        self._steps: dict[tuple[str, ...], tuple[str, str] | None] = {}

    def add(self, cell: Cell, profiler: Profiler, options: dict, sides: dict[str, Side]) -> None:
        template = _task(self._campaign, cell, profiler, options, [])
        template.gated = self._request.gate is not None and profiler.in_rounds
        template = for_suite(self._campaign, cell.program, template)
        prepared = {side.prepared for side in sides.values()}
        methods = {each: self._method(cell, profiler, template, each) for each in prepared}
        keyed = {}
        for build, side in sides.items():
            method = methods[side.prepared]
            key = digest_of([method, *(side.hashes[p] for p in ("code", "inputs", "settings"))])
            keyed[build] = replace(side, key=key[:_KEY_LENGTH], slot=str(next(self._slots)))
        baseline = self._campaign.baseline
        is_paired = profiler.in_rounds and baseline in sides and len(sides) > 1
        raced = None
        if not template.harness and self._sweeps.races(cell, profiler, keyed, is_paired):
            raced = self._sweeps.add(cell, template, keyed)
        elif is_paired and not template.harness:
            template.sweep = self._sweeps.name_for_pairs(cell, profiler, template, keyed)
        # Cells that come to the same command share their runs.
        terms = f"{template.gate} {template.threshold}" if template.gated else None
        is_included = self._request.includes(cell.program)
        terms = f"{cell.program} {terms}" if template.profilers else terms
        keys = (terms, is_included, template.timeout, *(side.key for side in keyed.values()))
        if raced is not None and not is_paired:
            found = {build: (run, run) for build, run in raced.items()}
        else:
            found = self._seen.get(keys) or self._runs(cell, template, keyed, is_paired)
            self._seen[keys] = found

        run_of = {build: found[build][1] for build in found}
        if is_paired and found:
            run_of[baseline] = next(iter(found.values()))[0]
        where = (cell.program, cell.params_json, profiler.name)
        self._plan.cells += [CellEntry(b, *where, run_of[b]) for b in sides if b in run_of]
        for build in sides:
            if build != baseline and baseline in run_of and build in run_of:
                runs = found[build] if is_paired else (run_of[baseline], run_of[build])
                self._plan.pairs.append(PairEntry(baseline, build, *where, *runs))
        if profiler.keeps_launcher_figures:
            for names in neighbours(self._campaign, [build for build in sides if build in run_of]):
                levels = (*found[names[0]], *found[names[1]])
                if levels not in self._steps:
                    self._steps[levels] = self._step(cell, template, keyed, names, list(levels))
                if step := self._steps[levels]:
                    self._plan.neighbours.append(PairEntry(*names, *where, *step))

    def _step(
        self,
        cell: Cell,
        template: Task,
        sides: dict[str, Side],
        names: tuple[str, str],
        levels: list[str],
    ) -> tuple[str, str] | None:
        """The runs or slots of two neighbours, unless it is known that they need none."""
        request, first, second = self._request, sides[names[0]], sides[names[1]]
        is_known = not {first.slot, second.slot} & set(levels)
        if is_known and not is_step_suspected(request.folder, levels, template.threshold):
            return None
        is_included = request.includes(cell.program)
        stored = None if request.remeasure and is_included else self._matcher.pair(first, second)
        if stored:
            return stored[0].run_id, stored[1].run_id
        if not is_included:
            return None
        second = replace(second, slot=f"{second.slot} step")
        task = replace(template, sides=[first, second], after=levels, gate={}, gated=False)
        task.profilers = {}
        self._plan.pending.append(Pending(task, cell, list(names)))
        return baseline_slot(second.slot), second.slot

    def _runs(
        self, cell: Cell, template: Task, sides: dict[str, Side], is_paired: bool
    ) -> dict[str, tuple[str, str]]:
        """By build, the baseline's run and its own: stored ones' ids, or else slots to be filled.

        Builds of one key may read the same bytes, which shows only once one has run. So they
        are one task, and those of the baseline's key join another's, whose run may serve them.
        """
        name = self._campaign.baseline
        baseline = sides[name] if is_paired else None
        candidates = [build for build in sides if not (is_paired and build == name)]
        candidates.sort(key=lambda build: baseline is not None and sides[build].key == baseline.key)
        is_included = self._request.includes(cell.program)
        found: dict[str, tuple[str, str]] = {}
        missing: dict[str | None, list[str]] = {}
        attempts: dict[str, int] = {}
        for build in candidates:
            side = sides[build]
            stored = self._still_skipped(template, baseline or side, side)
            if not (stored or (self._request.remeasure and is_included)):
                stored = self._stored(baseline, side, [first for first, _ in found.values()])
            if stored and template.harness:
                if is_included and is_unfinished(self._request.folder, template, stored, located):
                    side.earlier, stored = [run.run_id for run in stored], None
            elif stored and template.gated and is_included:
                attempts[build] = next_attempt(self._request.folder, template, *stored) or 0
            if stored and not attempts.get(build):
                found[build] = stored[0].run_id, stored[1].run_id
            elif is_included:
                found[build] = baseline_slot(side.slot), side.slot
                joins = baseline and side.key == baseline.key and next(iter(missing), None)
                missing.setdefault(joins or side.key, []).append(build)
        for builds in missing.values():
            builds = [name, *builds] if baseline else builds
            own = [sides[build] for build in builds]
            task = replace(template, sides=own[: 1 + is_paired], others=own[1 + is_paired :])
            task.attempt = max(attempts.get(build) or 1 for build in builds)
            self._plan.pending.append(Pending(task, cell, builds))
        return found

    def _stored(
        self, baseline: Side | None, side: Side, baselines_runs: list[str]
    ) -> tuple[Run, Run] | None:
        """One run twice is a build alone, or one that reads what the baseline reads."""
        matcher = self._matcher
        if baseline is None:
            return (run, run) if (run := matcher.lone(side)) else None
        if baseline.key == side.key:
            shared = list(matcher.holding(baseline, side))
            shared.sort(key=lambda run: (bool(run.paired_with), run.run_id not in baselines_runs))
            if shared and matcher.has_data(shared[0]):
                return shared[0], shared[0]
        return matcher.pair(baseline, side)

    def _method(
        self, cell: Cell, profiler: Profiler, task: Task, prepared: Prepared
    ) -> list[object]:
        """What the key takes from the profiler and the machine."""
        tool = located(profiler, prepared)
        resources = self._campaign.resources_of(cell)
        metrics = {name: [each["regex"], each["unit"]] for name, each in task.metrics.items()}
        return [
            profiler.name,
            tool.version if isinstance(tool, Tool) else None,
            [task.options, task.repeats, task.budget, metrics, task.harness or task.pairing],
            resources.model_dump(exclude={"runtime", "account"}, exclude_none=True)
            if self._request.cluster
            else cpu_model(),
        ]

    def _still_skipped(self, task: Task, baseline: Side, side: Side) -> tuple[Run, Run] | None:
        """Trying again is looking for the tool; on a cluster, only a node can do that."""
        reason = located(known_profiler(task.profiler), side.prepared)
        if self._request.cluster or not isinstance(reason, Unavailable):
            return None
        first, second = (self._matcher.stored.latest(each.key) for each in (baseline, side))
        is_same = first and second and first.message == second.message == str(reason)
        return (first, second) if first and second and is_same else None

    def finished(self) -> Plan:
        from profmatrix.stats.stopping import alpha_for

        # The false-alarm rate is shared among all of the campaign's pairs, stored ones too.
        # A cell counts once for each profiler whose rounds gate, and at least once.
        shares: Counter[tuple[str, str, str]] = Counter()
        for pair in self._plan.pairs:
            if pair.baseline_run != pair.candidate_run:
                profiler = known_profiler(pair.profiler)
                is_chosen = profiler.in_rounds and bool(self._campaign.programs[pair.program].gate)
                gates = profiler.gates_in_rounds or is_chosen
                shares[pair.candidate_build, pair.program, pair.params] += gates
        alpha = alpha_for(sum(max(count, 1) for count in shares.values()))
        for pending in self._plan.pending:
            pending.task.alpha = alpha
        self._plan.pending += itertools.starmap(Pending, self._sweeps.pending())
        self._plan.sweeps = self._sweeps.entries
        self._plan.to_convert = sorted(self._matcher.to_convert)
        return self._plan
