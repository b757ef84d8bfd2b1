"""Checks the options that a user gives a profiler."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Mapping
from typing import Any, get_type_hints

from profmatrix import profilers
from profmatrix.errors import InputError, choices
from profmatrix.profilers.common.base import Options, Profiler


def known_profiler(name: str) -> Profiler:
    if found := profilers.profiler(name.lower()):
        return found
    if name in profilers.READERS:
        raise InputError(f"{name} files can be imported, but not recorded")
    names = [profiler.name for profiler in profilers.profilers()]
    raise InputError(f"there is no profiler called {name!r}", hint=choices(name, names))


def option_names(profiler: Profiler) -> list[str]:
    common = {field.name for field in dataclasses.fields(Options)}
    names = (field.name for field in dataclasses.fields(profiler.options))
    return [name for name in names if name in profiler.accepts or name not in common]


def checked_option(profiler: Profiler, name: str, value: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    if name not in option_names(profiler):
        hint = choices(name, option_names(profiler)) or "It takes no options."
        raise InputError(f"{profiler.name} has no option {name!r}", hint=hint)
    wanted = get_type_hints(profiler.options)[name]
    try:
        is_words = wanted == tuple[str, ...] and isinstance(value, str)
        return TypeAdapter(wanted).validate_python(shlex.split(value) if is_words else value)
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{profiler.name}'s {name} cannot be {value!r}: {cause}") from None


def checked_options(profiler: Profiler, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that differ from their defaults, as JSON values."""
    checked = {name: checked_option(profiler, name, value) for name, value in given.items()}
    try:
        profiler.options(**checked)
    except ValueError as error:
        raise InputError(f"{profiler.name}: {error}") from None
    defaults = profiler.options()
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in checked.items()
        if value != getattr(defaults, name)
    }
