"""Groups tasks into jobs, since a job costs far more than a short program."""

from __future__ import annotations

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from profmatrix.campaign.planning import Pending
from profmatrix.campaign.request import Request
from profmatrix.config.options import known_profiler
from profmatrix.config.schema import Resources

_CLUSTER_JOBS = 32
_MINUTES = {"s": 1 / 60, "": 1, "m": 1, "h": 60, "d": 1440}
_MEGABYTES = {"": 1, "m": 1, "g": 1024, "t": 1024**2}


def make_batches(request: Request, pending: Sequence[Pending]) -> list[dict[str, Any]]:
    """Each has `tasks`, `alone` (nothing else of ours may run beside it), `resources`, and
    `waits` (for all batches that do not)."""
    groups: dict[tuple[bool, bool, str], list[Pending]] = defaultdict(list)
    for each in pending:
        program = request.campaign.programs[each.cell.program]
        profiler = known_profiler(each.task.profiler)
        shares_something = program.outputs or program.prepare or program.gpu or program.launcher
        alone = bool(profiler.needs_quiet or profiler.uses_gpu or shares_something)
        asked = (
            request.campaign.resources_of(each.cell).model_dump_json() if request.cluster else ""
        )
        groups[alone, bool(each.task.after), asked].append(each)

    batches = []
    for (alone, waits, _), members in groups.items():
        most = _CLUSTER_JOBS if request.cluster else _local_jobs(alone, request.cores)
        # Tasks that take turns stay in one job.
        together: dict[str | int, list[Pending]] = defaultdict(list)
        for index, each in enumerate(members):
            together[each.task.sweep or index].append(each)
        units, count = list(together.values()), min(len(together), most)
        for number in range(count):
            part = [each for unit in units[number::count] for each in unit]
            resources = request.campaign.resources_of(part[0].cell)
            runs = sum(len(each.task.sides) * (1 + len(each.task.others)) for each in part)
            batches.append(
                {
                    "tasks": [each.task.to_json() for each in part],
                    "alone": alone,
                    "waits": waits,
                    "resources": _slurm_resources(resources, runs, alone)
                    if request.cluster
                    else {},
                }
            )
    return batches


def _local_jobs(alone: bool, cores: int) -> int:
    """Jobs that need the whole machine run one after another, so more would gain nothing."""
    return 3 if alone else max(6, cores)


def _slurm_resources(resources: Resources, runs: int, alone: bool) -> dict[str, Any]:
    """By the names that Snakemake's Slurm executor reads."""
    # The executor's own `gres` makes it count tasks for each GPU, and takes no hyphen in a model.
    count = int(bool(resources.gpu_model)) if resources.gpus is None else resources.gpus
    gpus = ":".join(filter(None, [resources.gpu_model, str(count)]))
    extra = ["--exclusive"] * alone + [f"--gpus-per-node={gpus}"] * bool(count)
    wanted = {
        "slurm_partition": resources.partition,
        "slurm_account": resources.account,
        "constraint": resources.constraint,
        "cpus_per_task": resources.cpus,
        "tasks": resources.tasks or resources.nodes,  # or Slurm would grant one node
        "nodes": resources.nodes,
        "mem_mb": resources.memory and math.ceil(_scaled(resources.memory, _MEGABYTES)),
        "runtime": resources.runtime and math.ceil(_scaled(resources.runtime, _MINUTES) * runs),
        "slurm_extra": shlex.join(extra),
    }
    return {name: value for name, value in wanted.items() if value}


def _scaled(text: str, units: dict[str, Any]) -> float:
    found = re.match(r"([0-9.]+) ?([a-z]?)", text.lower())
    assert found
    return float(float(found[1]) * units[found[2]])


def slurm_resource_names(request: Request) -> list[str]:
    campaign = request.campaign
    cells = (cell for program in campaign.programs for cell in campaign.cells(program))
    asked = (_slurm_resources(campaign.resources_of(cell), 1, True) for cell in cells)
    return sorted({"slurm_extra"}.union(*asked))
