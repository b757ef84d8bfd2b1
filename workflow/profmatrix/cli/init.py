"""profmatrix init"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from profmatrix.cli.common import note, results_option
from profmatrix.errors import InputError


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@results_option
def command(folder: Path, results: Path) -> None:
    """Write a commented campaign.yaml into FOLDER, with the small C programs that it measures."""
    from profmatrix.shipped import default_config

    config = default_config()
    sources = [config, *sorted((config.parent / "examples" / "demo").iterdir())]
    targets = {folder / source.relative_to(config.parent): source for source in sources}
    for target, source in targets.items():
        if target.exists() and (source == config or target.read_bytes() != source.read_bytes()):
            raise InputError("it exists already, and was left as it is", target)
    for target, source in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    written = folder / config.name
    argument = "" if folder == Path() else f" {shlex.quote(str(written))}"
    note(f"Wrote {written} and examples/demo beside it. Next: profmatrix campaign{argument}")
