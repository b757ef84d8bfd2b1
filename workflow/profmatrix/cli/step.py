"""The command that the Snakemake rules run: STEP ATTEMPT [ARGUMENT]. It is not for users."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import click

from profmatrix.cli import described, run_command
from profmatrix.dag import steps
from profmatrix.dag.attempt import Attempt


def _load(attempt: Attempt) -> None:
    from profmatrix.analysis.load import open_database

    record_id = steps.save_record(attempt)
    open_database(attempt.folder, reload=attempt.read("plan")["conversions"] > 0).close()
    attempt.write("loaded", {"record_id": record_id})


def _render(attempt: Attempt) -> None:
    from profmatrix.analysis.load import open_database
    from profmatrix.dag.finished import mark_finished
    from profmatrix.render.outputs import render_all

    with open_database(attempt.folder) as database:
        render_all(database)
    mark_finished(attempt)


def _check(attempt: Attempt) -> int:
    from profmatrix.cli.outcome import print_outcome

    return print_outcome(attempt, attempt.request().only, "table", fail_on_regression=False)


@click.command()
@click.argument("step")
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("argument", required=False, default="")
def command(step: str, folder: Path, argument: str) -> int | None:
    attempt = Attempt(folder.resolve())
    steps.exit_when_superseded(attempt)
    actions = {
        "build": lambda: steps.build(attempt, argument),
        "plan": lambda: steps.plan(attempt),
        "measure": lambda: steps.measure(attempt, int(argument)),
        "convert": lambda: steps.convert(attempt, int(argument)),
        "load": lambda: _load(attempt),
        "render": lambda: _render(attempt),
        "check": lambda: _check(attempt),
    }
    try:
        return actions[step]()
    except Exception as error:
        if message := described(error):
            with suppress(OSError):
                attempt.error_file.write_text(message, errors="backslashreplace")
        raise


if __name__ == "__main__":
    run_command(command, "profmatrix step")
