"""profmatrix setup"""

from __future__ import annotations

from pathlib import Path

import click

from profmatrix.cli.common import note, results_option
from profmatrix.errors import InputError


@click.command("setup")
@click.option("--git", "url", metavar="URL", help="Install rocprof-compute from this repository.")
@click.option("--rev", "revision", help="The branch, tag or commit to install.")
@results_option
def command(url: str | None, revision: str | None, results: Path) -> None:
    """Find rocprof-compute and give it a Python environment of its own.

    Where there is none, it is installed from AMD's repository, under ~/.local. Only collecting
    needs it: `import`, `analyze` and `compare` work without. It is safe to run again.
    """
    from profmatrix.profilers.common.base import Unavailable
    from profmatrix.profilers.rocprof_compute import installation, setting_up

    try:
        tool = None if url or revision else installation.find_tool()
        if tool is None:
            source = (
                (url, revision) if url else (setting_up.REPOSITORY, revision or setting_up.REVISION)
            )
            tool = setting_up.install_from_git(*source, note)
        elif requirements := installation.requirements_file(tool):
            if not tool.is_relative_to(installation.user_prefix()):
                setting_up.prepare_environment(tool, requirements, installation.venv_folder(), note)
        elif installation.is_python(tool):
            note(f"warning: no requirements file is beside {tool}; name it in CK_ROCM_REQUIREMENTS")
        ready = installation.ready_tool()
    except Unavailable as reason:
        raise InputError(str(reason)) from None

    if Path(ready.path) != tool:
        note(f"warning: {ready.path} is found first; set CK_ROCPROF_BIN={tool} to use the new one")
    if problem := installation.gpu_access_problem():
        note(f"warning: {problem}")
    click.echo(f"rocprof-compute {ready.version} is ready: {ready.path}")
