"""Readable names from C++ and Rust symbols."""

from __future__ import annotations

import re
from functools import lru_cache

_MANGLED_PREFIXES = ("_Z", "__Z", "_R", "?")
_KERNEL_DESCRIPTOR_SUFFIXES = (".kd", " [clone .kd]", " (.kd)")
_LLVM_CLONE = re.compile(r" \((\.[\w.]+)\)$")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}(?=$|[. ])")
_CRATE_HASH = re.compile(r"\[(?<=\w\[)[0-9a-f]{8,16}\](?=::)")
# A part of the path cannot begin with an escape, and gets an underscore before it.
_RUST_ESCAPE = re.compile(
    r"\.\.|(?:(?<![^:])_)?\$(?:u(?P<code>[0-9a-f]{2,3}|[0-9a-c][0-9a-f]{3})|(?P<letters>[A-Z]{1,2}))\$"
)
_RUST_PUNCTUATION = dict(
    zip(["SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"], "@*&<>(),", strict=True)
)
# The demangler recurses once for each level of nesting, on the C stack.
_LONGEST_SYMBOL = 16_384


@lru_cache(maxsize=8192)
def demangle(name: str) -> str:
    """The name as people read it, without AMD's `.kd` suffix. Other text comes back as it is."""
    for suffix in _KERNEL_DESCRIPTOR_SUFFIXES:
        name = name.removesuffix(suffix) or name
    if name.startswith(_MANGLED_PREFIXES) and name != "???" and len(name) <= _LONGEST_SYMBOL:
        name = _from_symbol(name)
    return _without_rust_hashes(name) if "::" in name else name


def _from_symbol(name: str) -> str:
    import pycxxfilt

    try:
        readable: str | None = pycxxfilt.demangle(name)
    except ValueError:
        return name
    # Clones are spelt as perf and valgrind spell them, so that names match across tools.
    return _LLVM_CLONE.sub(r" [clone \1]", readable) if readable else name


def _without_rust_hashes(name: str) -> str:
    """Rust's older mangling is C++'s with escapes and a hash; the newer one hashes each crate."""
    if found := _RUST_HASH.search(name):
        path = _RUST_ESCAPE.sub(_unescaped, name[: found.start()])
        return path + name[found.end() :]
    return _CRATE_HASH.sub("", name)


def _unescaped(found: re.Match[str]) -> str:
    if found[0] == "..":
        return "::"
    if found["code"]:
        return chr(int(found["code"], 16))
    return _RUST_PUNCTUATION.get(found["letters"], found[0])


def span_names(raw_name: str) -> dict[str, str | None]:
    """A span's `name` and `raw_name`, which is NULL where it would be the same."""
    name = demangle(raw_name)
    return {"name": name, "raw_name": None if name == raw_name else raw_name}
