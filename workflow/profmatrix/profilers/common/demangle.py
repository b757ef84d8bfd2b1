"""Readable names from C++ and Rust symbols."""

from __future__ import annotations

import re
from functools import lru_cache

_MANGLED_PREFIXES = ("_Z", "__Z", "_R", "?")
_KERNEL_DESCRIPTOR_SUFFIXES = (".kd", " [clone .kd]", " (.kd)")
_LLVM_CLONE = re.compile(r" \((\.[\w.]+)\)$")
# The demangler recurses once for each level of nesting, on the C stack.
_LONGEST_SYMBOL = 16_384


@lru_cache(maxsize=8192)
def demangle(name: str) -> str:
    """The name as people read it, without AMD's `.kd` suffix. Other text comes back as it is."""
    for suffix in _KERNEL_DESCRIPTOR_SUFFIXES:
        name = name.removesuffix(suffix) or name
    if not name.startswith(_MANGLED_PREFIXES) or len(name) > _LONGEST_SYMBOL:
        return name
    import pycxxfilt

    try:
        readable: str | None = pycxxfilt.demangle(name)
    except ValueError:
        return name
    # Clones are spelt as perf and valgrind spell them, so that names match across tools.
    return _LLVM_CLONE.sub(r" [clone \1]", readable) if readable else name


def span_names(raw_name: str) -> dict[str, str | None]:
    """A span's `name` and `raw_name`, which is NULL where it would be the same."""
    name = demangle(raw_name)
    return {"name": name, "raw_name": None if name == raw_name else raw_name}
