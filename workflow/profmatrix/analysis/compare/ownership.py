"""How near each function is to the user, who can change only some of the code that runs."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from enum import IntEnum
from functools import cache

from profmatrix.store.read_files import ReadFiles


class Rank(IntEnum):
    """Cost goes to the nearest caller of the highest rank."""

    RUNTIME = 0  # a language's standard library, an allocator, the kernel
    INSTALLED = 1  # a library or interpreter of the system
    SHARED = 2  # any other file that both sides use
    OWN = 3  # in the build, or different on the two sides


UNNAMED = "[unknown]"
_LONGEST_NAME = 60
_ALLOCATOR = r"lib(je|tc|mi|sn|rp|tbb)malloc\w*"
_RUNTIME_MODULE = re.compile(
    rf"(.*/)?(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran|g?omp|iomp5|mvec|std)"
    rf"|ld|{_ALLOCATOR}|vgpreload\w*)(-[^/]*)?\.so[.\d]*"
    r"|\[(kernel.*|vdso|vsyscall)\]|(.*/)?(vmlinux[^/]*|[^/]*\.ko(\.\w+)?)|~|<.*>"
)
_PYTHONS_LIBRARY = re.compile(r"(?:.*/)?(python3\.\d+t?)/(?!(?:site|dist)-packages/)(.*)")
_INTERPRETER = re.compile(
    r".*/(bin/(python|pypy|node|nodejs|ruby|perl|php|lua|luajit|java|dotnet|R|julia)[.\d]*"
    r"|lib(python|node|ruby|perl|jvm|coreclr|R)[-.\d]*\.so[.\d]*)"
)
_INSTALLED_MODULE = re.compile(
    r"(/usr)?/lib\w*/|/nix/store/|node:|.*/(\.cargo/registry|go/pkg/mod|lib/ruby/\d[^/]*)/"
)
_OTHERS_SOURCE = re.compile(
    r"/usr/(local/)?include/|(/usr)?/lib\w*/|/rustc/|/rust/deps/|library/(core|alloc|std)/"
    r"|.*/(include/c\+\+|lib/gcc|lib/clang|rustlib/src|\.cargo/registry|go/pkg/mod)/"
)

# Code of a runtime that lies in the user's own module, or whose module is not known.
_RUST = (
    r"(?:std|hashbrown|compiler_builtins|__rustc"
    r"|alloc::(?:alloc|borrow|boxed|collections|ffi|fmt|raw_vec|rc|slice|str|string|sync|vec)"
    r"|core::(?:array|cell|char|clone|cmp|convert|default|ffi|fmt|hash|intrinsics|iter|mem|num|ops"
    r"|option|panicking|ptr|result|slice|str|sync|time|unicode))::"
)
_GO = """runtime internal syscall sync reflect sort slices maps strings strconv bytes bufio fmt
    math unicode regexp encoding compress crypto hash container io os net time context testing"""
_RUNTIME_NAME = re.compile(
    rf"(?!std::){_RUST}|__(rust|rdl|rg)_"
    rf"|<(?!.* as (?!{_RUST}))(&|mut |dyn )*({_RUST}|[\[(]|\w+( as |>::))"
    r"|operator (new|delete)|__cxa_|_Unwind_|__libc_|_dl_|_start$|\(below main\)$|.*@plt$"
    r"|\[unknown\]$|.*_\[k\]$|<(built-in|method) |Builtins_|v8::"
    r"|\((program|root|garbage collector)\)$"
    r"|(\w+(\[\])* |L)?(java|javax|jdk|sun)[./][a-z]+[./]|Interpreter$|call_stub$|System\.[A-Z]"
)
_GO_NAME = re.compile(rf"({'|'.join(_GO.split())})(/[a-z0-9/]+)?\.[\w(]")
_CXX_NAME = re.compile(r"([^(]*[ *&])?(std|__gnu_cxx|__cxxabiv1)::[^ (]*(operator.*|\(.*|$)")
_TEMPLATE = re.compile(r"<[^<>]*>")
_C_NAME = re.compile(
    r"_*(GI_+)?((mem(cpy|move|set|cmp|r?chr)|str(n?len|n?cmp|n?cpy|n?cat|r?chr(nul)?|str|c?spn))"
    r"(_(sse|ssse|avx|evex|erms|generic|simd|sve)\w*)?|(c|m|re|aligned_|posix_mem)al(loc|ign)"
    r"|c?free|v?(f|s|sn)?printf(_internal)?|qsort(_r)?)|_int_(malloc|free|realloc)\w*|_IO_\w+"
    r"|malloc_consolidate|unlink_chunk|sysmalloc|tcache_\w+|msort_with_tmp"
)


def is_interpreter(module: str) -> bool:
    return _INTERPRETER.fullmatch(module) is not None


def is_others_source(file: str) -> bool:
    """Such as a standard header, whose lines are inlined into the user's functions."""
    return _OTHERS_SOURCE.match(file) is not None


class Owners:
    """Ranks the functions of two profiles, given the modules in each and what each run read."""

    def __init__(self, modules: tuple[Collection[str], ...], reads: tuple[ReadFiles, ...]) -> None:
        self._reads = reads
        self._modules = [{_identity(m): m for m in side if m} for side in modules]
        first, second = self._modules
        self._lone = [
            {_family(path): path for key, path in own.items() if key not in other}
            for own, other in ((first, second), (second, first))
        ]
        # With the builds in folders of their own, a file that only one has is part of that build.
        self._are_apart = not self._lone[0].keys().isdisjoint(self._lone[1])
        self._swaps_allocator = any(re.match(_ALLOCATOR, f) for side in self._lone for f in side)
        self._has_libc = any(_family(m) == "libc" for side in self._modules for m in side)
        self._module_rank = cache(self._rank_of_module)

    def rank(self, name: str, earlier_module: str, later_module: str) -> Rank:
        side, module = (1, later_module) if later_module else (0, earlier_module)
        rank, is_runtime = self._module_rank(side, module)
        if rank == Rank.RUNTIME or (is_runtime and name != UNNAMED):
            return rank
        is_native = not module.endswith((".py", ".js", ".mjs", ".rb"))
        if _is_runtime_name(name) or (is_native and "." in name and _GO_NAME.match(name)):
            return Rank.RUNTIME
        # Beside a shared C library, a `malloc` elsewhere is the user's own.
        return (
            Rank.RUNTIME if is_native and not self._has_libc and _C_NAME.fullmatch(name) else rank
        )

    def _rank_of_module(self, side: int, module: str) -> tuple[Rank, bool]:
        is_runtime = _RUNTIME_MODULE.fullmatch(module) is not None
        if not module:
            return Rank.SHARED, False
        differs, build = self._differs(side, module), self._reads[side].build
        if differs:
            return Rank.OWN, is_runtime
        if is_runtime:
            return Rank.RUNTIME, True
        if _is_standard_python(module) or is_interpreter(module):
            return Rank.INSTALLED, False
        if build and module.startswith(f"{build}/"):
            return Rank.OWN, False
        if _INSTALLED_MODULE.match(module):
            return Rank.INSTALLED, False
        return Rank.OWN if differs is None and self._are_apart else Rank.SHARED, False

    def _differs(self, side: int, module: str) -> bool | None:
        """None where the other side has nothing like it."""
        family = _family(module)
        if self._swaps_allocator and re.fullmatch(f"libc|{_ALLOCATOR}", family):
            return True
        same_place = self._modules[1 - side].get(_identity(module))
        if not (other := same_place or self._lone[1 - side].get(family)):
            return None
        digests = _digest(self._reads[side], module), _digest(self._reads[1 - side], other)
        return digests[0] != digests[1] if all(digests) else not same_place


def _digest(reads: ReadFiles, path: str) -> str | None:
    return reads.digests.get(path) or reads.digests.get(path.removeprefix("/usr"))


def _identity(module: str) -> str:
    """Each environment may have a copy of Python's library, and /lib is /usr/lib."""
    found = _PYTHONS_LIBRARY.fullmatch(module)
    return "/".join(found.groups()) if found else module.removeprefix("/usr")


def _family(module: str) -> str:
    """What a module has in common with another release of it, or a copy in another folder."""
    if found := _PYTHONS_LIBRARY.fullmatch(module):
        return f"python/{found[2]}"
    return re.sub(
        r"(-[\d.]+|-[0-9a-f]{16}|(?<=python)[\d.]+)?(\.so[.\d]*)?$", "", module, count=1
    ).rpartition("/")[2]


def _is_standard_python(module: str) -> bool:
    """Some profilers give a file's path from its place in sys.path."""
    is_short = module.endswith(".py") and re.split("[/.]", module)[0] in sys.stdlib_module_names
    return is_short or _PYTHONS_LIBRARY.fullmatch(module) is not None


def _is_runtime_name(name: str) -> bool:
    if _RUNTIME_NAME.match(name):
        return True
    head = name.partition("(")[0]
    if "std::" not in head and "__" not in head:
        return False
    # A C++ name may begin with its return type, which is often one of the standard library's.
    return _CXX_NAME.match(_without_templates(name)) is not None


def _without_templates(name: str) -> str:
    removed = 1
    while removed:
        name, removed = _TEMPLATE.subn("", name)
    return name


def brief(name: str) -> str:
    """For a note: a long name without its templates, arguments and return type."""
    if len(name) <= _LONGEST_NAME or name.startswith("<"):
        return name
    bare = _without_templates(name.replace("(anonymous namespace)::", "")).partition("(")[0]
    return bare if "operator" in bare else bare.rpartition(" ")[2] or name
