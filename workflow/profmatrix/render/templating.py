"""Jinja, with escaping on and control characters spelled out."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from profmatrix.render import names, units

_FOLDER = Path(__file__).parent
_UNITS = ("MISSING", "TIME_STEPS", "BYTE_STEPS", "LARGE_STEPS")
_CODE = re.compile(r"(?<![\w`])`([^`\n]+)`(?![\w`])")  # as in assets/page.js
_FIRST_SCRIPTS, _LAST_SCRIPT = ["format.js", "page.js", "table.js"], "main.js"


def render_template(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(values)


@cache
def asset(name: str) -> Markup:
    """One of our own style sheets or scripts, to be inlined, with `$UNITS` filled in."""
    text = (_FOLDER / "assets" / name).read_text(encoding="utf-8")
    return Markup(text.replace("$UNITS", json.dumps({key: getattr(units, key) for key in _UNITS})))


def _scripts() -> Markup:
    """All of them, as one module. Those in the middle only define things, in any order."""
    found = sorted(path.name for path in (_FOLDER / "assets").glob("*.js"))
    middle = [name for name in found if name not in (*_FIRST_SCRIPTS, _LAST_SCRIPT)]
    return Markup("\n").join(map(asset, [*_FIRST_SCRIPTS, *middle, _LAST_SCRIPT]))


def _prose(text: str | None) -> Markup:
    """A message, with its `words in backticks` as code."""
    parts = enumerate(_CODE.split(names.visible(text or "", lines=True)))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in parts)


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
    environment.globals.update(asset=asset, scripts=_scripts, units=units, names=names)
    environment.filters["prose"] = _prose
    return environment
