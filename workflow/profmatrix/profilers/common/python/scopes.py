"""Qualified names from Python source, by its indentation: it may be too new for `ast` here."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field

_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    + "".join(
        rf"|{q * 3}(?:[^{q}\\]|\\.|{q}(?!{q * 2}))*+{q * 3}|{q}(?:[^{q}\\\n]|\\.)*+{q}"
        for q in "\"'"
    ),
    re.DOTALL,
)
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_LAMBDA = re.compile(r"\blambda\b")
_OVERLOAD = re.compile(r"@(\w+\.)?overload\b")


@dataclass
class _Scope:
    name: str
    qualified: str
    indent: int
    parent: _Scope | None
    lambdas: list[int] = field(default_factory=list)  # their lines
    defined: Counter[str] = field(default_factory=Counter)

    def inner(self, name: str, number: int = 1) -> str:
        numbered = f"{name}#{number}" if number > 1 else name
        return f"{self.qualified}.{numbered}" if self.qualified else numbered


class Scopes:
    def __init__(self, source: str) -> None:
        code = _COMMENT_OR_STRING.sub(_blanked, source)
        scope = _Scope("<module>", "", -1, None)
        self._by_line = [scope]
        brackets, decorated, is_stub, is_continued = 0, 0, False, False
        for number, line in enumerate(code.split("\n"), 1):
            text = line.lstrip()
            if text and brackets <= 0 and not is_continued:
                indent = len(line) - len(text)
                while scope.parent and indent <= scope.indent:
                    scope = scope.parent
                if found := _DEFINITION.match(text):
                    name = found[1]
                    scope.defined[name] += not is_stub
                    scope = _Scope(name, scope.inner(name, scope.defined[name]), indent, scope)
                    # A decorated function begins at its first decorator.
                    self._by_line[decorated or number :] = [scope] * (
                        number - (decorated or number)
                    )
                is_decorator = text.startswith("@")
                decorated = (decorated or number) if is_decorator else 0
                is_stub = is_decorator and (is_stub or bool(_OVERLOAD.match(text)))
            brackets += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
            is_continued = text.endswith("\\")
            if "lambda" in text and _LAMBDA.search(text):
                scope.lambdas.append(number)
            self._by_line.append(scope)

    def qualified(self, name: str, line: int) -> str | None:
        """The name of the function `name` that holds this line; None if there is none."""
        name = name.rpartition(".")[2]  # py-spy qualifies it, for some versions of Python
        if name == "<module>" or not 0 < line < len(self._by_line):
            return None
        scope: _Scope | None = self._by_line[line]
        if scope and name.startswith("<"):
            return scope.inner(name, bisect_right(scope.lambdas, line) if name == "<lambda>" else 1)
        while scope and scope.name != name:
            scope = scope.parent
        return scope.qualified if scope else None


def _blanked(found: re.Match[str]) -> str:
    """A string becomes brackets around as many lines."""
    return "" if found[0][0] == "#" else "(" + "\n" * found[0].count("\n") + ")"
