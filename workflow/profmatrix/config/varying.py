"""`timeout` and `resources` with placeholders, whose types show only once a cell fills them in."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from profmatrix.config.placeholders import filled
from profmatrix.config.schema import Program, Resources

Templates = dict[str, str]  # by key: `timeout`, or one of `resources`


def take_templates(content: Any) -> dict[str | None, Templates]:
    """Removes them from the parsed YAML. By program; the config's own are under None."""
    programs = content.get("programs")
    sections = {None: content, **(programs if isinstance(programs, dict) else {})}
    found: dict[str | None, Templates] = {}
    for name, section in sections.items():
        if isinstance(section, dict):
            found[name] = _taken(section.get("resources"), list(Resources.model_fields))
            found[name] |= _taken(section, ["timeout"] if name is not None else [])
    return found


def _taken(section: Any, keys: list[str]) -> Templates:
    given = [key for key in keys if isinstance(section, dict) and key in section]
    return {k: section.pop(k) for k in given if isinstance(section[k], str) and "{" in section[k]}


def settings_for(templates: Templates, params: dict[str, str]) -> Program:
    """A program that has only these settings. Raises pydantic's ValidationError."""
    return _checked(tuple((key, filled(text, params)) for key, text in templates.items()))


@lru_cache(maxsize=4096)
def _checked(values: tuple[tuple[str, str], ...]) -> Program:
    resources = dict(values)
    timeout = resources.pop("timeout", None)
    return Program.model_validate({"command": "true", "timeout": timeout, "resources": resources})
