"""profmatrix export"""

from __future__ import annotations

import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from profmatrix.cli.common import note, open_results, run_options
from profmatrix.errors import InputError
from profmatrix.render.units import counted

if TYPE_CHECKING:
    from profmatrix.store.database import Database, Row

_OPTIONS_OF = {
    "rocprof-csv": ("prefix", "agent_index", "kernel_rename", "verbatim"),
    "perfetto": (),
    "folded": ("metric",),
}


@click.command("export")
@click.argument("name")
@click.option("--to", "target", type=click.Choice(_OPTIONS_OF, case_sensitive=False), required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="A folder for rocprof-csv; otherwise a file, or - for stdout.",
)
@click.option("--prefix", help="rocprof-csv: name the files PREFIX_kernel_trace.csv and so on.")
@click.option(
    "--agent-index",
    type=click.Choice(("absolute", "relative", "type-relative"), case_sensitive=False),
    help="rocprof-csv: how agents are numbered (default: relative).",
)
@click.option(
    "--kernel-rename", is_flag=True, help="rocprof-csv: name kernels after their marker regions."
)
@click.option(
    "--verbatim",
    is_flag=True,
    help="rocprof-csv: no apostrophe before a name that a spreadsheet would take for a formula.",
)
@click.option("--metric", help="folded: the stacks' weight (default: the profiler's main metric).")
@run_options
def command(
    name: str,
    target: str,
    output: Path,
    program: str | None,
    profiler: str | None,
    results: Path,
    **options: Any,
) -> None:
    """Write the build NAME for other tools.

    rocprof-csv: the files of `rocpd convert`. perfetto: a trace for ui.perfetto.dev. folded:
    stacks for flame graph tools.
    """
    from profmatrix.analysis.exports import runs_with
    from profmatrix.analysis.selection import select_runs

    given = {key: value for key, value in options.items() if value}
    for key in given.keys() - _OPTIONS_OF[target]:
        raise InputError(f"--{key.replace('_', '-')} is not an option of --to {target}")
    with open_results(results) as database:
        table = "stacks" if target == "folded" else "spans"
        usable = runs_with(database, table)
        cells = [c for c in select_runs(database, name, program, profiler) if c["run_id"] in usable]
        if not cells:
            sources = "perf-record and massif" if table == "stacks" else "GPU tracers and strace"
            raise InputError(
                f"build {name!r} has no {table}", hint=f"Profilers such as {sources} give them."
            )
        export = {"rocprof-csv": _rocprof_csv, "perfetto": _perfetto, "folded": _folded}[target]
        note(f"{output}: {export(database, cells, output, given)}")


def _rocprof_csv(
    database: Database, cells: Sequence[Row], output: Path, options: dict[str, Any]
) -> str:
    from profmatrix.render.rocprof_csv import export_rocprof_csv

    files = 0
    for number, (run_id, label) in enumerate(_labels(cells).items(), 1):
        folder = output / re.sub(r"[^\w=.-]+", "_", f"{number}-{label}")[:60] if label else output
        exported = export_rocprof_csv(database, run_id, folder, **options)
        files += len(exported.files)
        for message in exported.notes:
            note(f"note: {message}")
    return counted(files, "file")


def _perfetto(database: Database, cells: Sequence[Row], output: Path, _: dict[str, Any]) -> str:
    from profmatrix.analysis.exports import span_count
    from profmatrix.render.perfetto import write_perfetto

    labels = _labels(cells)
    with _opened(output) as file:
        written = write_perfetto(database, labels, file)
    if untimed := span_count(database, list(labels)) - written:
        note(f"note: {counted(untimed, 'span')} without times left out")
    return counted(written, "span")


def _folded(database: Database, cells: Sequence[Row], output: Path, options: dict[str, Any]) -> str:
    from profmatrix.analysis.exports import folded_stacks, stack_metrics

    profilers = sorted({cell["profiler"] for cell in cells})
    if len(profilers) > 1:
        raise InputError(
            f"the stacks of {' and '.join(profilers)} cannot be added up",
            hint="Choose one with --profiler.",
        )
    labels = _labels(cells)
    metrics = stack_metrics(database, list(labels))
    metric = options.get("metric", metrics[0])
    if metric not in metrics:
        raise InputError(
            f"the stacks have no metric {metric!r}", hint=f"They have: {', '.join(metrics)}."
        )
    count = 0
    with _opened(output) as file:
        for run_id, label in labels.items():
            for lines in folded_stacks(database, run_id, metric, label or None):
                file.write("".join(lines).encode())
                count += len(lines)
    return f"{counted(count, 'stack')}, weighed by {metric}"


def _labels(cells: Sequence[Row]) -> dict[str, str]:
    """By run id, the words that tell a run from the others; none for a lone run."""
    from profmatrix.render.summary_columns import telling_run_columns
    from profmatrix.render.tables import human

    distinct = list({cell["run_id"]: cell for cell in cells}.values())
    columns = telling_run_columns(distinct)
    return {
        cell["run_id"]: " ".join(filter(None, (human(cell, column) for column in columns)))
        for cell in distinct
    }


@contextmanager
def _opened(output: Path) -> Iterator[IO[bytes]]:
    """A regular file is replaced only by a whole export."""
    if str(output) == "-":
        yield sys.stdout.buffer
    elif output.is_symlink() or (output.exists() and not output.is_file()):
        with output.open("wb") as file:
            yield file
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        draft = output.with_name(f".profmatrix-{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
