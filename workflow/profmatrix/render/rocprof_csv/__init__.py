"""Writes any trace as the CSV files of `rocpd convert`."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from profmatrix.analysis.queries import query
from profmatrix.analysis.streaming import sort_on_disk, stream
from profmatrix.errors import InputError
from profmatrix.render.rocprof_csv.agents import agent_table, number_agents
from profmatrix.render.rocprof_csv.layouts import STATISTICS, TRACES, Trace
from profmatrix.render.tables import FORMULA, NUMBER
from profmatrix.render.units import counted
from profmatrix.store.database import Database, Row
from profmatrix.store.loading import insert_rows
from profmatrix.store.schema import definition

_EXPORTED_KINDS = ("kernel", "copy", "alloc", "api", "marker")
_LONGEST_PREFIX_BYTES = 200


@dataclass
class Exported:
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    formulas: int = 0  # cells that got an apostrophe


def export_rocprof_csv(
    database: Database,
    run_id: str,
    folder: Path,
    *,
    prefix: str = "",
    agent_index: str = "relative",
    kernel_rename: bool = False,
    verbatim: bool = False,
) -> Exported:
    """A file for each domain that has rows. They appear together, once all are written."""
    if re.search(r"[/\0]", prefix) or len(prefix.encode(errors="replace")) > _LONGEST_PREFIX_BYTES:
        raise InputError(
            f"the prefix goes into file names: no slash, at most {_LONGEST_PREFIX_BYTES} bytes"
        )
    exported = Exported()
    agents = _prepare(database, run_id, agent_index, kernel_rename, exported.notes)
    start = f"{prefix}_" if prefix else ""
    drafts: dict[Path, Path] = {}
    unused = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, batches in _files(database, run_id, agents):
            draft = drafts[folder / f"{start}{name}.csv"] = folder / f".{secrets.token_hex(8)}.tmp"
            _write(draft, batches if verbatim else (_guarded(b, exported) for b in batches))
        for path, draft in drafts.items():
            if draft.exists():
                exported.files.append(draft.replace(path))
            elif path.exists():
                unused.append(path.name)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", folder) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    if exported.formulas:
        exported.notes.append(
            f"{counted(exported.formulas, 'cell')} that a spreadsheet would take for a formula "
            "got an apostrophe in front; --verbatim writes them as they are"
        )
    if unused:
        exported.notes.append(f"{folder} also holds {', '.join(unused)}, from another trace")
    return exported


def _prepare(
    database: Database, run_id: str, agent_index: str, kernel_rename: bool, notes: list[str]
) -> pa.Table:
    """Make the view `exported` and what it rests on; returns the rows of agent_info.csv."""
    runs = [run_id]
    found = database.rows(query(__file__, "contents"), runs=runs)
    rows = [row for row in found if row["kind"] in _EXPORTED_KINDS]
    if not rows:
        raise InputError(
            "the run has no kernels, copies, allocations, API calls or markers",
            hint="--to perfetto takes spans of any kind.",
        )
    for kind in sorted({row["kind"] for row in found}.difference(_EXPORTED_KINDS)):
        count = sum(row["spans"] for row in found if row["kind"] == kind)
        notes.append(f"left out, since the format has no file for them: {counted(count, kind)}")
    if foreign := sum(row["spans"] for row in rows if row["is_foreign_call"]):
        notes.append(f"{counted(foreign, 'call')} of other APIs are in hip_api_trace.csv")

    labels = {row[column] for row in rows for column in ("device", "source", "destination")}
    devices = database.rows("FROM devices WHERE run_id = $run", {"run": run_id})
    agents = number_agents(devices, labels - {None})
    if agent_index != "relative" and any(agent.details is None for agent in agents):
        notes.append("the trace does not list its agents, so they keep their numbers")
    names = [{"device": agent.label, "agent": agent.spelled(agent_index)} for agent in agents]
    _temporary(database, "exported_agents", {"device": "VARCHAR", "agent": "VARCHAR"}, names)
    _temporary(database, "exported_queues", {"queue": "VARCHAR", "number": "BIGINT"}, _queues(rows))

    sort_on_disk(database)
    find_regions = kernel_rename and not any(row["has_regions"] for row in rows)
    database.execute(
        f"CREATE OR REPLACE TEMP TABLE exported_regions AS {query(__file__, 'launch_regions')}",
        {"wanted": find_regions},
        runs,
    )
    database.execute(f"SET VARIABLE kernel_rename = {'true' if kernel_rename else 'false'}")
    database.execute(
        f"CREATE OR REPLACE TEMP VIEW exported AS {query(__file__, 'rows')}", runs=runs
    )
    guid = database.rows("SELECT guid FROM exported LIMIT 1")[0]["guid"]
    return agent_table(agents, guid)


def _queues(rows: Iterable[Row]) -> list[Row]:
    """Queues keep their numbers; if any has a name instead, all are counted from 1."""
    queues = sorted({row["queue"] for row in rows if row["queue"] is not None})
    numbered = all(re.fullmatch(r"[0-9]{1,18}", queue) for queue in queues)
    return [
        {"queue": queue, "number": int(queue) if numbered else position}
        for position, queue in enumerate(queues, 1)
    ]


def _temporary(database: Database, table: str, columns: dict[str, str], rows: list[Row]) -> None:
    database.execute(f"CREATE OR REPLACE TEMP TABLE {table} ({definition(columns)})")
    insert_rows(database, table, columns, rows)


def _files(
    database: Database, run_id: str, agents: pa.Table
) -> Iterator[tuple[str, Iterable[pa.RecordBatch]]]:
    present = {row["domain"] for row in database.rows("SELECT DISTINCT domain FROM exported")}

    def rows(select: str, trace: Trace) -> Iterable[pa.RecordBatch]:
        if trace.domain not in present:
            return []
        return stream(database, select, [run_id], {"domain": trace.domain})

    yield "agent_info", agents.to_batches()
    for name, trace in TRACES.items():
        yield f"{name}_trace", rows(trace.select, trace)
        if name != "counter":
            yield f"{name}_stats", rows(STATISTICS, trace)


def _guarded(batch: pa.RecordBatch, exported: Exported) -> pa.RecordBatch:
    """As `spreadsheet_text`, a column at a time."""
    for number, column in enumerate(batch.columns):
        if column.type not in (pa.string(), pa.large_string()):
            continue
        suspect = pc.match_substring_regex(column, f"^(?:{FORMULA.pattern})")
        if pc.any(suspect).as_py():
            found = pc.and_not(suspect, pc.match_substring_regex(column, f"^{NUMBER.pattern}$"))
            exported.formulas += found.true_count
            column = pc.if_else(found, pc.binary_replace_slice(column, 0, 0, "'"), column)
            batch = batch.set_column(number, batch.field(number), column)
    return batch


def _write(path: Path, batches: Iterable[pa.RecordBatch]) -> None:
    """Makes no file where there are no rows. Arrow quotes all text, and no number."""
    filled = (batch for batch in batches if batch.num_rows)
    if (first := next(filled, None)) is None:
        return
    with path.open("wb") as file, csv.CSVWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in filled:
            writer.write_batch(batch)
