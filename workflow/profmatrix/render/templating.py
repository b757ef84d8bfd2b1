"""Jinja, with escaping on and control characters spelled out."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from profmatrix.render import names, units

_FOLDER = Path(__file__).parent
_UNITS = ("MISSING", "TIME_STEPS", "BYTE_STEPS", "LARGE_STEPS")


def render_template(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(values)


@cache
def asset(name: str) -> Markup:
    """One of our own style sheets or scripts, to be inlined, with `$UNITS` filled in."""
    text = (_FOLDER / "assets" / name).read_text(encoding="utf-8")
    return Markup(text.replace("$UNITS", json.dumps({key: getattr(units, key) for key in _UNITS})))


def _shown(value: Any) -> Any:
    if type(value) is str:
        return names.visible(value, lines=True)
    return "" if value is None else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(asset=asset, units=units, names=names)
    return environment
