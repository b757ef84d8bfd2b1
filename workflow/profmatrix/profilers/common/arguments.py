"""Looks into the options that a user hands to a tool through `args`."""

from __future__ import annotations

from collections.abc import Sequence


def find_option(args: Sequence[str], names: str) -> str | None:
    """The first of the space-separated `names` in `args`, with or without a value attached."""
    for arg in args:
        for name in names.split():
            if arg.partition("=")[0] == name or (len(name) == 2 and arg.startswith(name)):
                return name
    return None


def refuse_options(args: Sequence[str], names: str) -> None:
    if name := find_option(args, names):
        raise ValueError(f"args cannot hold {name}: it clashes with how profmatrix runs the tool")
