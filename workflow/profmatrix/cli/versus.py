"""profmatrix versus"""

from __future__ import annotations

import string
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from profmatrix.cli.common import Gate, format_option, gate_options, note
from profmatrix.errors import InputError

if TYPE_CHECKING:
    from profmatrix.campaign.versus import Paired
    from profmatrix.measure.task import Side
    from profmatrix.store.folder import ResultsFolder

_SECONDS = click.FloatRange(0, 1e9, min_open=True)
_NAMES = string.ascii_uppercase
_STDERR_LINES = 5


def _fraction(text: str) -> float:
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 <= value < 1:
        raise ValueError(f"{text} is no fraction: write 0.02 or 2%")
    return value


@click.command("versus")
@click.argument("commands", nargs=-1, metavar="'COMMAND' 'COMMAND'...")
@click.option("--profiler", "names", multiple=True, help="To name the culprit; may be repeated.")
@click.option(
    "--pairing",
    type=click.Choice(["interleaved", "shared-core"]),
    default="interleaved",
    help="shared-core runs both at once on one core, and compares CPU time.",
)
@click.option("--budget", type=_SECONDS, help="Seconds for the rounds of a pair (default: 10).")
@click.option(
    "--threshold",
    type=_fraction,
    default="2%",
    metavar="T",
    help="The smallest change worth a verdict (default: 2%).",
)
@click.option("--repeats", type=click.IntRange(1, 100_000), help="Exactly this many rounds.")
@click.option("--timeout", type=_SECONDS, help="Seconds that one execution may take.")
@click.option(
    "--stdin",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The commands' input (default: none).",
)
@click.option(
    "--exit-code",
    "exit_codes",
    type=click.IntRange(0, 255),
    multiple=True,
    help="An exit status that counts as success, beside 0; may be repeated.",
)
@click.option("--same-output", is_flag=True, help="Commands whose stdout differs get no verdict.")
@gate_options
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the runs in this folder, as the builds A, B, … (default: keep nothing).",
)
@format_option
def command(
    commands: tuple[str, ...],
    names: tuple[str, ...],
    stdin: Path | None,
    exit_codes: tuple[int, ...],
    gate: Gate | None,
    results: Path | None,
    output_format: str,
    **timing: Any,
) -> int:
    """Time commands against the first, in interleaved rounds, until the verdict is clear.

    Each command is one argument, in quotes.
    """
    from profmatrix.campaign.versus import measure_commands, record_of
    from profmatrix.config.options import known_profiler
    from profmatrix.measure.task import Task
    from profmatrix.store.folder import ResultsFolder
    from profmatrix.store.locks import writing
    from profmatrix.store.records import save_record

    if not 2 <= len(commands) <= len(_NAMES):
        raise click.UsageError(f"Give 2 to {len(_NAMES)} commands, each in quotes.")
    named = dict(zip(_NAMES, commands, strict=False))
    sides = _sides(named, stdin, exit_codes)
    others = [p for p in dict.fromkeys(map(known_profiler, names)) if not p.keeps_launcher_figures]
    task = Task("time", [], gated=gate is not None, **timing)
    with ExitStack() as stack:
        root = results or Path(stack.enter_context(tempfile.TemporaryDirectory("-profmatrix")))
        folder = ResultsFolder.create(root)
        with writing(folder):
            paired = measure_commands(folder, sides, task, others)
            save_record(folder, record := record_of(named, paired, task))
        return _report(folder, record.record_id, named, paired, gate, output_format)


def _sides(
    commands: Mapping[str, str], stdin: Path | None, exit_codes: Sequence[int]
) -> dict[str, Side]:
    """If one needs a shell they all get one, so that its start counts on every side."""
    from profmatrix.campaign.commands import needs_shell, words_of
    from profmatrix.campaign.single import command_side

    has_shell = any(map(needs_shell, commands.values()))
    sides = {}
    for name, text in commands.items():
        if not text.strip():
            raise InputError(f"command {name} is empty")
        try:
            side = command_side(["/bin/sh", "-c", text] if has_shell else words_of(text), stdin)
        except InputError as error:
            error.hint = error.hint or "Each command is one argument, in quotes: 'sort -n data'."
            raise
        sides[name] = replace(side, exit_codes=sorted({0, *exit_codes}))
    if has_shell:
        note("note: a command uses a shell's syntax, so each is run, and timed, with sh -c")
    return sides


def _report(
    folder: ResultsFolder,
    record_id: str,
    commands: Mapping[str, str],
    paired: Paired,
    gate: Gate | None,
    output_format: str,
) -> int:
    from profmatrix.analysis.compare.table import stored_comparisons
    from profmatrix.analysis.load import open_database
    from profmatrix.cli.finding import advise_repeating
    from profmatrix.cli.gating import close_gate
    from profmatrix.render.versus import print_versus

    with open_database(folder) as database:
        rows = stored_comparisons(database, "record_id = $record", {"record": record_id})
        print_versus(commands, rows, output_format)
        failed = _print_troubles(folder, next(iter(commands)), paired)
        advise_repeating(database, rows, output_format)
    return close_gate(rows, gate, output_format, failed=failed)


def _print_troubles(folder: ResultsFolder, first: str, paired: Paired) -> int:
    """Counts the failed runs. The verdicts' notes have their causes."""
    from profmatrix.store.runs import failure_output

    runs = {(first, old.profiler): old for _, old, _ in paired[::-1]}
    runs |= {(name, new.profiler): new for name, _, new in paired}
    skipped = {run.profiler: run.message for run in runs.values() if run.status == "skipped"}
    for profiler, reason in skipped.items():
        note(f"{profiler} was skipped: {reason}")
    for (name, _), run in runs.items():
        if run.status not in ("ok", "skipped"):
            for line in failure_output(folder, run.run_id, 1000).splitlines()[-_STDERR_LINES:]:
                note(f"{name} | {line}")
    return sum(run.status not in ("ok", "skipped") for _, *both in paired for run in both)
