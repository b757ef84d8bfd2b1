"""profmatrix help"""

from __future__ import annotations

import click

from profmatrix.cli.common import results_option


@click.command("help")
@click.argument("verb", required=False)
@results_option
@click.pass_context
def command(context: click.Context, verb: str | None, results: object) -> None:
    """Show the list of verbs, or the help of one."""
    root = context.find_root()
    if verb is None:
        click.echo(root.get_help())
        return
    assert isinstance(root.command, click.Group)
    found = root.command.get_command(root, verb)
    if found is None:
        raise click.UsageError(f"No such verb {verb!r}.", root)
    click.echo(found.get_help(click.Context(found, root, info_name=verb)))
