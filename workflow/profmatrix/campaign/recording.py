"""A campaign's record: drafted with the plan, before its runs exist."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from profmatrix.builds.builder import Built
from profmatrix.campaign.importing import IMPORTED_PROGRAM
from profmatrix.campaign.planning import Plan
from profmatrix.config.model import Campaign
from profmatrix.measure.watching import unwatched_note
from profmatrix.store.records import (
    BuildEntry,
    CellEntry,
    PairEntry,
    ProgramEntry,
    Record,
    filled_sweeps,
)

Imported = Mapping[str, Mapping[str, str]]  # build: format: run id


def draft_record(
    campaign: Campaign, built: Mapping[str, Built], imported: Imported, plan: Plan
) -> Record:
    builds = []
    for name, build in campaign.builds.items():
        failure, unwatched = built[name].failure, built[name].unwatched
        message = failure or (unwatched and unwatched_note(unwatched))
        entry = BuildEntry(name, status="failed" if failure else "ok", message=message)
        entry.sources = built[name].sources
        if build.values:
            entry.params, entry.entry = json.dumps(build.values, ensure_ascii=False), build.entry
        if commit := build.commit:
            entry = replace(
                entry, commit=commit.id, commit_order=commit.order, subject=commit.subject
            )
            entry.committed_at = commit.date
        builds.append(entry)
    programs = [
        ProgramEntry(
            name,
            campaign.threshold_of(name),
            program.same_output,
            {key: each.model_dump(exclude={"regex"}) for key, each in program.metrics.items()},
            campaign.gate_of(name) or None,
            list(program.gate_optional),
            campaign.widths_of(name),
            harness=program.harness,
        )
        for name, program in campaign.programs.items()
    ]
    if imported and IMPORTED_PROGRAM not in campaign.programs:
        programs.append(
            ProgramEntry(IMPORTED_PROGRAM, campaign.threshold, gate=campaign.gate or None)
        )
    cells, pairs = list(plan.cells), list(plan.pairs)
    baseline_runs = imported.get(campaign.baseline, {})
    for name, runs in imported.items():
        builds.append(BuildEntry(name))
        for reader, run_id in runs.items():
            where = (IMPORTED_PROGRAM, "{}", reader)
            cells.append(CellEntry(name, *where, run_id))
            if name != campaign.baseline and reader in baseline_runs:
                pairs.append(
                    PairEntry(campaign.baseline, name, *where, baseline_runs[reader], run_id)
                )
    return Record(
        "campaign",
        campaign.name,
        builds,
        programs,
        cells,
        pairs,
        campaign.baseline,
        list(plan.neighbours),
        filled_sweeps(plan.sweeps, {}),
    )
