"""The command line. A verb's module is imported only when that verb is used."""

from __future__ import annotations

import gc
import importlib
import os
import sys

import click

from profmatrix.errors import InputError
from profmatrix.version import __version__

# verb: its module, which defines `command`, and its line in --help
VERBS = {
    "init": ("init", "Write a commented campaign.yaml that runs."),
    "campaign": ("campaign", "Build, measure and compare everything in a config."),
    "run": ("run", "Profile one command, as a build called NAME."),
    "import": ("import_", "Read profiles that were recorded elsewhere, as a build."),
    "compare": ("compare", "Say which of two builds is slower, and why."),
    "summary": ("summary", "Show where a build's time goes."),
    "top": ("top", "Show the longest single spans."),
    "analyze": ("analyze", "Compute metrics from AMD hardware counters."),
    "history": ("history", "Follow a program across builds."),
    "bisect": ("bisect", "Find the commit that made a program slower."),
    "noise": ("noise", "Find the smallest change that this machine can show."),
    "timeline": ("timeline", "Draw a build's spans as an SVG file."),
    "report": ("report", "Write the HTML report."),
    "export": ("export", "Write a build's data for other tools."),
    "sql": ("sql", "Query the results."),
    "list": ("list_", "List the stored builds."),
    "clean": ("clean", "Remove builds or raw files."),
    "status": ("status", "Show which profilers can run here."),
    "setup": ("setup", "Find or install rocprof-compute."),
    "help": ("help_", "Show this help, or a verb's."),
}


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{VERBS[cmd_name][0]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Verbs"):
            formatter.write_dl([(verb, line) for verb, (_, line) in VERBS.items()])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if ctx.obj == ROCPROF_MODE:
            from profmatrix.cli.rocprof.mode import write_help

            write_help(formatter)


ROCPROF_MODE = "rocprof"  # the click context's `obj` under profmatrix-rocprof


@click.group(
    cls=_Verbs,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="profmatrix")
@click.pass_context
def verbs(context: click.Context) -> None:
    """Which build is slower, by how much, and which function or kernel is to blame?

    Exit status: 2 bad usage or input, 1 a build or run failed, 3 a regression under
    --fail-on-regression, else 0.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


class _WithoutPandas:
    """No verb needs pandas, but pyarrow imports it if it can, which takes half a second."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    run_command(verbs, "profmatrix")


def main_rocprof() -> None:
    run_command(verbs, "profmatrix-rocprof", ROCPROF_MODE)


def run_command(command: click.Command, name: str, mode: str | None = None) -> None:
    """The only place where errors are printed."""
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # large campaigns make many rows and few cycles
    try:
        status = command.main(prog_name=name, obj=mode, standalone_mode=False)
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
        from profmatrix.cli.common import note

        if (message := described(error)) is None:
            raise
        note(message)
        status = 2
    sys.exit(status if isinstance(status, int) else 0)


def described(error: Exception) -> str | None:
    """The message for bad input or a failing disk; None for a bug, which keeps its traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    duckdb = sys.modules.get("duckdb")
    storage_errors = (duckdb.OperationalError, duckdb.FatalException) if duckdb else ()
    return str(error) if isinstance(error, (InputError, OSError, *storage_errors)) else None
