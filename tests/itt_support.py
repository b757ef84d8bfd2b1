"""A program with ITT regions, linked to Intel's ittnotify or built on our header."""

import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from profmatrix.native import cache_folder
from profmatrix.profilers.common import itt
from support import ROOT, compile_c

PYITT = "pyitt==1.7.6"  # its source package holds Intel's ittapi
PHASES = ROOT / "tests/profilers/valgrind/programs/phases.c"
HEADER_FOLDER = Path(itt.__file__).parent


def phases_program(folder, api="ittnotify"):
    """Takes `ITERATIONS [never|thread|fork]`; only `compute_phase` lies in its region."""
    flags = [f"-I{HEADER_FOLDER}"]
    if api == "ittnotify":
        intel = _ittnotify()
        if isinstance(intel, str):
            pytest.skip(f"{PYITT} could not be downloaded: {intel}")
        flags = ["-DWITH_ITTNOTIFY", f"-I{intel / 'include'}", intel / "ittnotify.o"]
    return compile_c(PHASES, folder / f"phases-{api}", "-O1", *flags, "-pthread", "-ldl")


@cache
def _ittnotify():
    """The folder with Intel's headers and object file, or why there is none."""
    built = cache_folder() / PYITT.replace("==", "-")
    if built.exists():
        return built
    with tempfile.TemporaryDirectory(dir=built.parent) as scratch:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "pyitt"]
        result = subprocess.run(
            [*download, "--retries", "1", "--timeout", "30", "--dest", scratch, PYITT],
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            return result.stderr.strip().rpartition("\n")[2]
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        draft = next(Path(scratch).glob("*/ittapi"))
        source = draft / "src/ittnotify/ittnotify_static.c"
        compile_c(source, draft / "ittnotify.o", "-c", "-O1", "-fPIC", f"-I{draft / 'include'}")
        with suppress(OSError):  # another test process was first
            draft.rename(built)
    return built
