"""One run from Nsight Systems exports: a file for each rank, or a single one."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from profmatrix.errors import InputError
from profmatrix.profilers.common.dropped import dropped_findings
from profmatrix.profilers.common.source import Source, naturally
from profmatrix.profilers.common.sqlite import SqliteFile, is_sqlite, open_sqlite
from profmatrix.profilers.nsys import tables
from profmatrix.profilers.nsys.devices import Devices, all_rows
from profmatrix.profilers.nsys.spans import SpanReader
from profmatrix.store.batches import Batch, RunFacts, batches_of, finding

KNOWN_SCHEMAS = ("2", "3")
MOST_DIAGNOSTICS = 20
WARNING, ERROR = 2, 3  # DIAGNOSTIC_EVENT.severity


def read_exports(sources: Sequence[Source]) -> Iterator[Batch | RunFacts]:
    exports = sorted(_exports_among(sources), key=lambda source: naturally(str(source.path)))
    devices: dict[str, dict[str, Any]] = {}
    dropped: Counter[str] = Counter()
    warnings: dict[str, None] = {}
    for rank, source in enumerate(exports):
        with open_sqlite(source) as database:
            facts = {
                row.get("name"): str(row.get("value"))
                for table in tables.VERSIONS
                for row in all_rows(database, table)
            }
            gpus = Devices(database, is_only_file=len(exports) == 1)
            yield from SpanReader(database, gpus, dropped, rank if exports[1:] else None).spans()
            yield RunFacts(tool_version=facts.get("EXPORT_PRODUCT_VERSION"))
            devices |= {row["device"]: row for row in gpus.rows() if row["device"] not in devices}
            warnings |= dict.fromkeys(_warnings(database, facts.get("EXPORT_SCHEMA_VERSION")))
    yield from batches_of("devices", devices.values())
    yield from (finding("warning", message) for message in warnings)
    yield from dropped_findings(dropped)


def _exports_among(sources: Sequence[Source]) -> list[Source]:
    """A report may lie beside its export; one without would be a missing rank."""

    exports = [source for source in sources if is_sqlite(source)]
    reports = [source for source in sources if not is_sqlite(source)]
    exported = {source.stem for source in exports}
    for report in reports:
        if report.stem not in exported and len(exports) < len(reports):
            raise InputError(
                "Nsight Systems' own reports are a closed format",
                report.path,
                "offset 0",
                hint=f"Export it, and import that: {_export_command(report.path)}",
            )
    return exports


def _export_command(path: Path) -> str:
    is_stream = path.suffix == ".qdstrm"
    report = str(path.with_suffix(".nsys-rep") if is_stream else path)
    export = ["nsys", "export", "-t", "sqlite", "-o", str(path.with_suffix(".sqlite")), report]
    first = f"{shlex.join(['QdstrmImporter', '-i', str(path)])} && " if is_stream else ""
    return first + shlex.join(export)


def _warnings(database: SqliteFile, schema: str | None) -> Iterator[str]:
    if schema and schema.partition(".")[0] not in KNOWN_SCHEMAS:
        yield f"export schema {schema} is not known; it was read like schema 3"
    if database.has_rows(tables.GRAPHS):
        yield "kernels inside CUDA graphs are missing: record with --cuda-graph-trace=node"
    elif not database.has_rows(tables.KERNELS):
        yield "nsys recorded no kernel"
    complaints = dict.fromkeys(
        str(row.get("text"))
        for row in all_rows(database, tables.DIAGNOSTICS)
        if row.get("severity") in (WARNING, ERROR) and "No NVTX events" not in str(row.get("text"))
    )
    yield from (f"nsys says: {text}" for text in list(complaints)[:MOST_DIAGNOSTICS])
