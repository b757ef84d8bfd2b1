"""Turns a metric's formula into SQL arithmetic.

A formula holds numbers, `+ - * / % ( ) ,`, a few functions, and names: a counter (in capitals,
or with `__` as NVIDIA spells them), a fact from sysinfo.csv, a column of the dispatch, or a term.
Anything else is refused. A workload's numbers reach the query only as bound values.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from profmatrix.amd_gpus import FACTS
from profmatrix.analysis.counters.families import AMD, family_of, table_in, terms_of

DISPATCH_COLUMNS = (
    "ns",
    "grid_x",
    "workgroup_x",
    "registers",
    "accum_registers",
    "scalar_registers",
    "lds_bytes",
    "scratch_bytes",
)
_FUNCTIONS = ("at_least", "at_most", "whole", "floor", "share", "peak_of", "coalesce")
_TOKEN = re.compile(r"(?P<name>[A-Za-z][\w:.]*)|(?P<number>\d+(\.\d+)?)|(?P<sign>[-+*/%(),])|\S")


@dataclass
class Formula:
    sql: str = ""
    inputs: set[str] = field(default_factory=set)  # counters, facts and dispatch columns

    @property
    def counters(self) -> set[str]:
        return {name for name in self.inputs if _is_counter(name)}


def _is_counter(name: str) -> bool:
    return name[0].isupper() or "__" in name


def compile_formula(text: str, architecture: str) -> Formula:
    """Each input becomes a quoted column of that name."""
    formula = Formula()
    formula.sql = _expand(text, terms_of(architecture), formula.inputs)
    return formula


def divisor_for(per: str, architecture: str) -> str:
    return str(table_in(family_of(architecture).folder / "terms.toml")["per"][per])


def spellings(counter: str) -> list[str]:
    """The names that the counter may have in a workload, the best first."""
    others = table_in(AMD.folder / "terms.toml")["spellings"].items()
    return [counter, *(counter.replace(a, b, 1) for a, b in others if counter.startswith(a))]


def _expand(text: str, terms: Mapping[str, str], inputs: set[str]) -> str:
    parts = []
    for token in _TOKEN.finditer(text):
        word = token.group()
        if token["number"]:
            parts.append(f"{word}::DOUBLE")
        elif token["sign"] or word in _FUNCTIONS or word == "value":
            parts.append(word)
        elif word in terms:
            others = {name: term for name, term in terms.items() if name != word}
            parts.append(_expand(terms[word], others, inputs))
        elif token["name"] and (_is_counter(word) or word in (*FACTS, *DISPATCH_COLUMNS)):
            inputs.add(word)
            parts.append(f'"{word}"')
        else:
            raise ValueError(f"the formula {text!r} holds {word!r}, which means nothing here")
    return f"({' '.join(parts)})"
