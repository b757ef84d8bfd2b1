"""Qualified names, from source text."""

import asyncio.tasks
import dataclasses
import inspect
import types

import pytest

from profmatrix.profilers.common.python.scopes import Scopes

SOURCE = """\
class Cart[T]:
    @property
    def size(self):
        return 1
    @size.setter
    def size(self, value):
        text = '''
def no(): (
'''
        return sorted(
value, key=lambda x: x)  # lambda (
    @overload
    def add(self): ...
    def add(self):
        first = lambda: 1
        second = lambda: [
            n for n in self]
if True:
    async def total(): pass
"""


@pytest.mark.parametrize(
    ("name", "line", "qualified"),
    [
        ("size", 2, "Cart.size"),
        ("size", 5, "Cart.size#2"),
        ("<lambda>", 11, "Cart.size#2.<lambda>"),
        ("add", 15, "Cart.add"),
        ("<lambda>", 15, "Cart.add.<lambda>"),
        ("<lambda>", 17, "Cart.add.<lambda>#2"),
        ("Cart.add.<locals>.<lambda>", 17, "Cart.add.<lambda>#2"),
        ("<listcomp>", 17, "Cart.add.<listcomp>"),
        ("total", 19, "total"),
        ("<module>", 1, None),
        ("total", 3, None),
        ("total", 99, None),
    ],
)
def test_a_line_gives_its_functions_name(name, line, qualified):
    assert Scopes(SOURCE).qualified(name, line) == qualified


@pytest.mark.parametrize("module", [asyncio.tasks, dataclasses, inspect])
def test_names_are_the_compilers_own(module):
    source = inspect.getsource(module)
    scopes, codes = Scopes(source), [compile(source, "", "exec")]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]

    for code in (code for code in codes if not code.co_name.startswith("<")):
        parts = scopes.qualified(code.co_name, code.co_firstlineno).split(".")
        found = ".".join(part.partition("#")[0] for part in parts)
        assert found == code.co_qualname.replace("<locals>.", "")
