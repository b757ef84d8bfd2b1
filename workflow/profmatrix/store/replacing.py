"""Saves records. One that uses a build's name takes it from those before it, and says so."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from profmatrix.errors import InputError
from profmatrix.store.cleaning import remove_records, remove_runs
from profmatrix.store.files import now
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.records import (
    Record,
    confirm_record,
    filled_sweeps,
    read_records,
    save_record,
)
from profmatrix.store.runs import read_run
from profmatrix.store.tables import read_manifest


def save_campaign(folder: ResultsFolder, draft: Record, made: Mapping[str, str]) -> str:
    """Put the new runs in place of their slots, and return the record's id.

    A campaign that found what the last one found adds no record.
    """
    for cell in draft.cells:
        cell.run_id = made.get(cell.run_id, cell.run_id)
    for pair in (*draft.pairs, *draft.neighbours):
        pair.baseline_run = made.get(pair.baseline_run, pair.baseline_run)
        pair.candidate_run = made.get(pair.candidate_run, pair.candidate_run)
    draft.sweeps = filled_sweeps(draft.sweeps, made)
    stored = set(folder.run_ids() if draft.neighbours else ())
    draft.neighbours = [pair for pair in draft.neighbours if pair.candidate_run in stored]
    earlier = read_records(folder)
    if earlier and earlier[-1] == draft:
        confirm_record(folder, earlier[-1].record_id)
        return earlier[-1].record_id
    record = replace(draft, created_at=now(), record_id="", note=_takeover(folder, draft, earlier))
    save_record(folder, record)
    return record.record_id


def save_replacing(folder: ResultsFolder, record: Record, succeeded: bool) -> bool:
    """Save a `run` or an `import`, then drop the earlier ones of that name. Campaigns stay.

    One that has not succeeded is dropped itself, if the name has data. Says whether it was saved.
    """
    earlier = read_records(folder)
    named = (cell for each in earlier for cell in each.cells if cell.build == record.campaign)
    if not succeeded and any(has_data(folder, cell.run_id) for cell in named):
        remove_runs(folder, record.run_ids())
        return False
    save_record(folder, replace(record, note=_takeover(folder, record, earlier)))
    replaced = [r for r in earlier if r.kind != "campaign" and r.campaign == record.campaign]
    remove_records(folder, replaced, [record, *(r for r in earlier if r not in replaced)])
    return True


def has_data(folder: ResultsFolder, run_id: str) -> bool:
    """Whether the run succeeded, and measured anything."""
    manifest = read_manifest(folder.run_folder(run_id))
    if manifest and not manifest.error and set(manifest.rows) - {"findings", "devices"}:
        with suppress(InputError):
            return read_run(folder, run_id).status == "ok"
    return False


def owners_of(folder: ResultsFolder, names: Collection[str]) -> dict[str, list[str]]:
    """For each of these builds, the configs, `run`s and imports that have had its name."""
    owners: dict[str, list[Record]] = {name: [] for name in names}
    for record in reversed(read_records(folder)):
        for known in (owners[each.build] for each in record.builds if each.build in owners):
            if not any(_is_same_owner(folder, record, later) for later in known):
                known.append(record)
    return {name: [_owner(folder, each) for each in known] for name, known in owners.items()}


def _takeover(folder: ResultsFolder, record: Record, earlier: Sequence[Record]) -> str | None:
    holders = {build.build: each for each in earlier for build in each.builds}
    taken: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in (build.build for build in record.builds):
        if (old := holders.get(name)) and not _is_same_owner(folder, old, record):
            taken[_owner(folder, old), _fate(old, record)].append(name)
    return "\n".join(_sentences(_owner(folder, record), taken)) or None


def _sentences(new: str, taken: Mapping[tuple[str, str], list[str]]) -> Iterable[str]:
    for (old, fate), names in taken.items():
        what = f"name{'s' * (len(names) > 1)} {', '.join(names)}"
        yield f"{new} has taken the build {what} from {old}, whose results {fate}"


def _fate(old: Record, new: Record) -> str:
    if old.merged_from and "campaign" in (old.kind, new.kind):
        return "are now only in the table `campaign_cells`. `merge --prefix` keeps them apart."
    if old.kind == "campaign":
        return "are hidden until it is run again. Other names or --results keep them apart."
    if new.kind == "campaign":
        return "are now only in the table `campaign_cells`."
    return "were removed."


def _owner(folder: ResultsFolder, record: Record) -> str:
    if record.merged_from:
        return f"the merged folder {record.merged_from}"
    if record.kind != "campaign":
        return f"`profmatrix {record.kind}`"
    if record.config is None:
        return f"the campaign {record.campaign}"
    return os.path.relpath(folder.root / record.config, folder.root.parent)


def _is_same_owner(folder: ResultsFolder, old: Record, new: Record) -> bool:
    if old.merged_from or new.merged_from:
        return old.merged_from == new.merged_from
    if old.kind != "campaign" or new.kind != "campaign":
        return old.kind == new.kind
    if old.config and old.config == new.config:
        return True
    # A config that is gone from its place has moved, if one of its name has come.
    is_in_place = old.config and new.config and (folder.root / old.config).exists()
    return not is_in_place and old.campaign == new.campaign
