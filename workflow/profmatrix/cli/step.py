"""The command that the Snakemake rules run: STEP RESULTS [ARGUMENT]. It is not for users."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import click

from profmatrix.cli import described, run_command
from profmatrix.dag import steps
from profmatrix.dag.folder import DagFolder
from profmatrix.store.folder import ResultsFolder


def _check(dag: DagFolder) -> int:
    from profmatrix.cli.outcome import print_outcome

    return print_outcome(dag.request(), dag.read("loaded")["record_id"], "table")


@click.command()
@click.argument("step")
@click.argument("results", type=click.Path(path_type=Path))
@click.argument("argument", required=False, default="")
def command(step: str, results: Path, argument: str) -> int | None:
    dag = DagFolder(ResultsFolder(results.resolve()))
    steps.exit_when_superseded(dag)
    actions = {
        "build": lambda: steps.build(dag, argument),
        "plan": lambda: steps.plan(dag),
        "measure": lambda: steps.measure(dag, int(argument)),
        "convert": lambda: steps.convert(dag, int(argument)),
        "load": lambda: steps.load(dag),
        "render": lambda: steps.render(dag),
        "check": lambda: _check(dag),
    }
    try:
        return actions[step]()
    except Exception as error:
        if message := described(error):
            with suppress(OSError):
                dag.error_file.write_text(message, errors="backslashreplace")
        raise


if __name__ == "__main__":
    run_command(command, "profmatrix step")
