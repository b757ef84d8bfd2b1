"""From a stored run's raw files to its Parquet tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from profmatrix import profilers
from profmatrix.errors import InputError
from profmatrix.measure.rank import rank_folders, rank_of
from profmatrix.profilers.common.base import Reader
from profmatrix.profilers.suites.sheet import SHEET_FILE, Sheet
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding
from profmatrix.store.files import read_json
from profmatrix.store.folder import ResultsFolder
from profmatrix.store.metrics import KERNEL_TIME, Declarations
from profmatrix.store.runs import Run
from profmatrix.store.tables import Manifest, damaged_file, read_manifest, write_tables

FIGURES_FILE = "figures.json"
# The profile of one benchmark is of two executions, and says how to take one from the other.
RECIPE_FILE, LONG, SHORT = "subtraction.json", "long", "short"


def has_raw_files(folder: ResultsFolder, run: Run) -> bool:
    return (folder.run_folder(run.run_id) / "raw").is_dir()


def tables_state(folder: ResultsFolder, run: Run) -> str:
    """`current`, `unreadable` (the reader refused the raw files), `old`, or `missing`."""
    run_folder = folder.run_folder_text(run.run_id)
    manifest = read_manifest(run_folder)
    if manifest is None or damaged_file(run_folder, manifest):
        return "missing"
    if manifest.reader_version < profilers.reader(run.profiler).reader_version:
        return "old"
    return "unreadable" if manifest.error else "current"


def convert_run(folder: ResultsFolder, run: Run) -> Manifest:
    """Raw files that cannot be read make the run count as failed; they are no error here."""
    reader, run_folder = profilers.reader(run.profiler), folder.run_folder(run.run_id)
    try:
        batches = _run_batches(reader, run_folder / "raw")
        return write_tables(
            run_folder, run.run_id, reader.reader_version, batches, None, reader.metrics
        )
    except InputError as error:
        cause = f"its raw files cannot be read: {error}"
        notes = [finding("warning", cause)] if run.status == "ok" else []
        return write_tables(run_folder, run.run_id, reader.reader_version, notes, cause)


def round_figures(reader: Reader, raw: Path) -> Iterator[dict[str, Any]]:
    """The measurements of one round that have a value."""
    for batch in _round_batches(reader, raw, 0):
        if batch.table == "measurements":
            yield from (row for row in batch.data.to_pylist() if row.get("value") is not None)


def _run_batches(reader: Reader, raw: Path) -> Iterator[Batch | RunFacts]:
    if (raw / FIGURES_FILE).is_file():
        yield from batches_of("measurements", read_json(raw / FIGURES_FILE))
        return
    if (raw / SHEET_FILE).is_file():
        yield from Sheet.read(raw).batches()
        return
    if (raw / RECIPE_FILE).is_file():
        from profmatrix.profilers.suites.per_iteration import Recipe, per_iteration

        executions = (_execution_batches(reader, raw / part) for part in (LONG, SHORT))
        yield from per_iteration(Recipe(**read_json(raw / RECIPE_FILE)), *executions)
        return
    rounds = 0
    while (raw / f"round-{rounds}").is_dir():
        rounds += 1
    if rounds == 0 and raw.is_dir():
        yield from _execution_batches(reader, raw)
    yield from _small_ones_joined(
        batch
        for number in range(rounds)
        for batch in _round_batches(reader, raw / f"round-{number}", number)
        if number == rounds - 1 or batch.table in ("measurements", "kernel_rounds")
    )


def _only_batches(items: Iterable[Batch | RunFacts]) -> Iterator[Batch]:
    return (item for item in items if isinstance(item, Batch))


def _execution_batches(reader: Reader, raw: Path) -> Iterator[Batch | RunFacts]:
    ranks = rank_folders(raw)
    if len(ranks) < 2:
        return reader.read_raw(ranks[0] if ranks else raw)
    from profmatrix.measure.merge import merged_ranks

    batches = ((rank_of(each), reader.read_raw(each)) for each in ranks)
    return merged_ranks(batches, Declarations(reader.metrics))


def _round_batches(reader: Reader, raw: Path, number: int) -> Iterator[Batch]:
    """One round's batches, with its kernels' totals: calls within a round are not independent."""
    calls: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for batch in _only_batches(_execution_batches(reader, raw)):
        if batch.table == "measurements":
            rows = ({**row, "round": number} for row in batch.data.to_pylist())
            yield from batches_of("measurements", rows)
            continue
        if batch.table == "spans":
            for name, count, total in _kernel_totals(batch):
                calls[name] += count
                totals[name] += total
        yield batch
    if calls:
        total_row = {"round": number, "metric": KERNEL_TIME.name, "unit": KERNEL_TIME.unit}
        yield from batches_of("measurements", [{**total_row, "value": float(totals.total())}])
        yield from batches_of(
            "kernel_rounds",
            ({"round": number, "name": n, "calls": calls[n], "total_ns": totals[n]} for n in calls),
        )


def _kernel_totals(batch: Batch) -> Iterable[tuple[str, int, int]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    spans = batch.data
    if not {"kind", "name", "start_ns", "end_ns"} <= set(spans.column_names):
        return []
    durations = pa.table(
        {
            "name": spans["name"].cast(pa.string()),
            "ns": pc.subtract(spans["end_ns"], spans["start_ns"]),
        }
    )
    is_kernel = pc.equal(spans["kind"].cast(pa.string()), "kernel")
    timed = durations.filter(pc.and_(is_kernel, pc.is_valid(durations["ns"])))
    totals = timed.group_by("name").aggregate([("ns", "count"), ("ns", "sum")]).to_pydict()
    return zip(totals["name"], totals["ns_count"], totals["ns_sum"], strict=True)


def _small_ones_joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A Parquet row group for each round would be mostly overhead."""
    import pyarrow as pa

    held: dict[str, list[Batch]] = {"measurements": [], "kernel_rounds": []}
    for batch in batches:
        if batch.table in held:
            held[batch.table].append(batch)
        else:
            yield batch
    for parts in filter(None, held.values()):
        tables = [pa.table(part.data) for part in parts]
        yield replace(parts[0], data=pa.concat_tables(tables, promote_options="default"))
