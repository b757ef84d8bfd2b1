"""Readable names from C++ and Rust symbols."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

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


def demangle_column(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """A span table's `name` and `raw_name`, dictionary-encoded; each distinct name is done once.

    `raw_name` is NULL where it would equal `name`.
    """
    import pyarrow as pa

    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    originals = encoded.dictionary.to_pylist()
    readable = [name and demangle(name) for name in originals]
    changed = [raw if raw != name else None for raw, name in zip(originals, readable, strict=True)]

    def per_row(values: list[str | None]) -> pa.Array:
        # Encoded again, since Parquet takes neither a repeat nor a NULL inside a dictionary.
        return pa.array(values, pa.string()).dictionary_encode().take(encoded.indices)

    return per_row(readable), per_row(changed)
