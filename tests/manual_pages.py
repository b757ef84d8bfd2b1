"""Runs the commands of the manual's task pages."""

import re
import shlex

from support import ROOT


def follow(cli, page):
    """The output of each command in the shell blocks before the page's first section."""
    opening = (ROOT / "docs" / page).read_text().partition("\n## ")[0]
    lines = "".join(re.findall(r"```sh\n(.*?) *```", opening, re.DOTALL)).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    return [cli(*words, executable=program).stdout for program, *words in commands]
