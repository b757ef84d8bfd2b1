"""The command line: the entry points, which choose the verbs and print their errors."""

from __future__ import annotations

import gc
import os
import sys

import click

from profmatrix.cli.common import note
from profmatrix.cli.group import Verbs
from profmatrix.errors import InputError

verbs = Verbs()


class _WithoutPandas:
    """No verb needs pandas, but pyarrow imports it if it can, which takes half a second."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    if os.environ.get("CK_WORKLOAD_DIR"):
        from profmatrix.cli.rocprof.verbs import VerbsWithWorkloads

        run_command(VerbsWithWorkloads(), "profmatrix")
    else:
        run_command(verbs, "profmatrix")


def main_rocprof() -> None:
    from profmatrix.cli.rocprof.verbs import RocprofVerbs

    run_command(RocprofVerbs(), "profmatrix-rocprof")


def run_command(command: click.Command, name: str) -> None:
    """The only place where errors are printed."""
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000, 100)  # large campaigns make many rows and few cycles
    try:
        status = command.main(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except Exception as error:
        if (message := described(error)) is None:
            raise
        note(message)
        status = 2
    gc.freeze()  # spares the collections at exit
    sys.exit(status if isinstance(status, int) else 0)


def described(error: Exception) -> str | None:
    """The message for bad input or a failing disk; None for a bug, which keeps its traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    duckdb = sys.modules.get("duckdb")
    storage_errors = (duckdb.OperationalError, duckdb.FatalException) if duckdb else ()
    return str(error) if isinstance(error, (InputError, OSError, *storage_errors)) else None
