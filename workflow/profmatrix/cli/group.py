"""The verbs. A verb's module is imported only when that verb is used."""

from __future__ import annotations

import importlib

import click

from profmatrix.version import __version__

# verb: its module, which defines `command`, and its line in --help
VERBS = {
    "versus": ("versus", "Say which of two commands is slower, without a config."),
    "init": ("init", "Write a commented campaign.yaml that runs."),
    "campaign": ("campaign", "Build, measure and compare everything in a config."),
    "run": ("run", "Profile one command, as a build called NAME."),
    "import": ("import_", "Read profiles that were recorded elsewhere, as a build."),
    "merge": ("merge", "Copy other results folders into this one."),
    "compare": ("compare", "Say which of two builds is slower, and why."),
    "sweep": ("sweep", "Name a program's best parameters, and show how it scales."),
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


_HELP = """Which build is slower, by how much, and which function or kernel is to blame?

Exit status: 2 bad usage or input, 1 a build or run failed, and under --fail-on-regression
3 a regression and 4 could not judge; else 0.
"""


class Verbs(click.Group):
    def __init__(self) -> None:
        super().__init__(
            help=_HELP,
            callback=_help_without_verb,
            invoke_without_command=True,
            context_settings={"help_option_names": ["-h", "--help"]},
        )
        click.version_option(__version__, prog_name="profmatrix")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        module = importlib.import_module(f"profmatrix.cli.{VERBS[cmd_name][0]}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Verbs"):
            formatter.write_dl([(verb, line) for verb, (_, line) in VERBS.items()])


@click.pass_context
def _help_without_verb(context: click.Context) -> None:
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
