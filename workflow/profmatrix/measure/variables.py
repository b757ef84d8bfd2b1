"""Inherited variables that steer a compiler, a loader or a runtime.

Never all of them: the rest differ in every shell and CI job, and hold secrets. PATH counts by what
it finds.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

_BUILDING = r"""
    CC | CXX | FC | F77 | F90 | CPP | AS | AR | LD | NVCC | HIPCC | HIPCXX | CUDACXX | CUDAHOSTCXX
    | CUDAARCHS | (?!MAKE|MFLAGS|GNUMAKE)[A-Z0-9_]*FLAGS | LDLIBS | LIBS | CPATH | FPATH
    | \w+_INCLUDE_PATH | LIBRARY_PATH | COMPILER_PATH | GCC_EXEC_PREFIX | SOURCE_DATE_EPOCH
    | (PKG_CONFIG|CGO|RUSTC|MPICH|I_MPI|CARGO_(BUILD|PROFILE|TARGET))(_\w+)? | RUSTUP_TOOLCHAIN
    | CMAKE_(?!BUILD_PARALLEL_LEVEL|COLOR)\w+ | OMPI_(CC|CXX|FC|F77) | \w+_ARCH_LIST
    | GO(OS|ARCH|AMD64|ARM64|ARM|EXPERIMENT|ROOT|PATH|TOOLCHAIN) | (CUDA|ROCM|HIP)_(HOME|PATH)
    | JAVA_HOME | CLASSPATH | NODE_(OPTIONS|PATH|ENV) | PERL5(LIB|OPT) | RUBY(OPT|LIB) | LUA_\w+
    | PYTHON(?!STARTUP|_HISTORY|_BASIC_REPL|_COLORS|_VERSION|_SHA256)\w* | LD_\w+
"""
_RUNNING = r"""
    (OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|TBB|MALLOC|MIMALLOC|TCMALLOC|LC|HSA|HIP|ROCR|AMD|GPU|CUDA|CUBLAS
    |CUDNN|NCCL|RCCL|POCL|OCL|ZE|SYCL|ONEAPI|UCX|FI|OMPI_MCA|XLA|JAX|TORCH|TORCHINDUCTOR|PYTORCH
    |TRITON|NUMBA|NPY|JULIA|DOTNET|RUBY|R_LIBS|GFORTRAN)_\w+
    | TF_(?!BUILD|VAR_|CLI_)\w+
    | \w+_(NUM|MAX|MAXIMUM|WORKER)_THREADS | \w+SAN_OPTIONS | R_LIBS
    | _?(JDK_)?JAVA_(TOOL_)?OPTIONS | GO(MAXPROCS|GC|DEBUG|MEMLIMIT) | UV_THREADPOOL_SIZE
    | RUST_(LOG|MIN_STACK|BACKTRACE) | GLIBC_TUNABLES | LANG | LANGUAGE | TZ | POSIXLY_CORRECT
"""
_OF_BUILDS = re.compile(_BUILDING, re.VERBOSE)
# A program can be a compiler, or start one.
_OF_RUNS = re.compile(f"{_BUILDING} | {_RUNNING}", re.VERBOSE)
# Secrets, and what names one terminal or its scratch space.
_NEVER = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|^LC_TERMINAL|_CACHE_(DIR|PATH)$")


def steering_variables(environment: Mapping[str, str], *, of_build: bool = False) -> dict[str, str]:
    pattern = _OF_BUILDS if of_build else _OF_RUNS
    return {
        name: value
        for name, value in sorted(environment.items())
        if pattern.fullmatch(name) and not _NEVER.search(name)
    }


def portable_variables(variables: Mapping[str, str], config_folder: str) -> dict[str, str]:
    return {name: value.replace(config_folder, "{config}") for name, value in variables.items()}


def changed_variable(before: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """In words."""
    names = [name for name in sorted({*before, *now}) if before.get(name) != now.get(name)]
    return f"the variable {', '.join(names)} changed" if names else None
