"""Where rocprof-compute, its Python environment and its workloads are: the CK_* variables."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from profmatrix.profilers.common.base import Tool, Unavailable, run_tool

NAME = "rocprof-compute"
INSTALLED_VERSION = "3.4.0"
GPU_DEVICE = Path("/dev/kfd")
SYSTEM_FOLDER = Path("/opt")
_LONGEST_NAME = 35
_REMAINING = r"\s*[\w.]*args\.remaining\s*"  # self.__args in older releases
_GPU_NAME = re.compile(r"MI\d+\w*|gfx[0-9a-f]+")


def user_prefix() -> Path:
    return Path.home() / ".local" / "rocprofiler-compute" / INSTALLED_VERSION


def project_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def workload_root() -> Path:
    return _from_variable("CK_WORKLOAD_DIR") or project_root() / "build" / "workloads"


def venv_folder() -> Path:
    return _from_variable("CK_PROFILE_VENV") or project_root() / ".ck-rocprof-venv"


def find_tool() -> Path | None:
    """Raises Unavailable where CK_ROCPROF_BIN names something else than a file."""
    if named := _from_variable("CK_ROCPROF_BIN"):
        if not named.is_file():
            raise Unavailable(
                f"CK_ROCPROF_BIN names {named}, which is no file: correct or unset it"
            )
        return named
    if on_path := shutil.which(NAME):
        return Path(on_path).absolute()
    releases = sorted(
        SYSTEM_FOLDER.glob("rocm-*"),
        key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.name)],
        reverse=True,
    )
    places = (
        prefix / "bin" / NAME for prefix in (user_prefix(), SYSTEM_FOLDER / "rocm", *releases)
    )
    return next((place for place in places if place.is_file()), None)


def requirements_file(tool: Path) -> Path | None:
    return _from_variable("CK_ROCM_REQUIREMENTS") or _own_file(tool, "requirements.txt")


def is_python(tool: Path) -> bool:
    """False for a wrapper, which brings its own environment."""
    with tool.open("rb") as file:
        first = file.readline(512)
    return b"python" in first if first.startswith(b"#!") else not first.startswith(b"\x7fELF")


def is_set_up(venv: Path) -> bool:
    """The wrapper is written last, so an interrupted set-up does not count."""
    return (venv / "bin" / "python").exists() and (venv / "bin" / NAME).is_file()


def launcher(tool: Path) -> list[str]:
    venv = venv_folder()
    through_venv = is_python(tool) and is_set_up(venv)
    return [str(venv / "bin" / "python"), str(tool)] if through_venv else [str(tool)]


def ready_tool() -> Tool:
    tool = find_tool()
    if tool is None:
        raise Unavailable(f"{NAME} is not installed: run `profmatrix setup`")
    argv = launcher(tool)
    version_file = _own_file(tool, "VERSION")
    if version_file and (len(argv) > 1 or not is_python(tool)):  # the tool takes seconds to start
        return Tool(str(tool), _version_in(version_file.read_text(errors="replace")))
    try:
        result = run_tool([*argv, "--version"], timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{tool} does not start ({error}): run `profmatrix setup`") from None
    if result.returncode != 0 and len(argv) == 1 and is_python(tool) and requirements_file(tool):
        raise Unavailable(f"{tool} lacks its Python packages: run `profmatrix setup`")
    return Tool(str(tool), _version_in(result.stdout if result.returncode == 0 else ""))


def output_options(tool: Tool, folder: Path, name: str) -> list[str]:
    """3.5 has --output-directory, which needs no name, and 3.7 has lost --path."""
    release = tuple(int(number) for number in re.findall(r"\d+", tool.version)[:2])
    folder = folder.resolve()  # it refuses a path with ".."
    if release >= (3, 5):
        return ["--output-directory", str(folder)]
    # 3.0 refuses a longer name, and one with a point or a hyphen.
    return ["--path", str(folder), "--name", re.sub(r"\W", "_", name)[:_LONGEST_NAME]]


def program_arguments(tool: Path, argv: Sequence[str], search_path: str | None = None) -> list[str]:
    """`argv` in the form that reaches the program unchanged.

    Until they took to shlex.join, releases joined the arguments with spaces and split them again
    as a shell would. 3.0 also wants the program by its path.
    """
    source = _own_file(tool, "rocprof_compute_profile/profiler_base.py")
    text = source.read_text(errors="replace") if source else ""
    words = list(argv)
    if re.search(rf"""(" "|' ')\.join\({_REMAINING}\)""", text):
        words = [shlex.quote(argument) for argument in argv]
        if words[0] != argv[0]:  # it is looked up before it is split, so it cannot be quoted
            words.insert(0, "env")
    if "/" not in words[0] and re.search(rf"isfile\({_REMAINING}", text):
        words[0] = shutil.which(words[0], path=search_path) or words[0]
    return words


def gpu_access_problem() -> str | None:
    if not GPU_DEVICE.exists():
        return (
            f"{GPU_DEVICE} does not exist: no AMD GPU driver is loaded, so nothing can be profiled"
        )
    if not os.access(GPU_DEVICE, os.R_OK | os.W_OK):
        return (
            f"no access to {GPU_DEVICE}: run `sudo usermod -aG video,render $USER` and log in again"
        )
    return None


def gpu_target() -> str:
    if named := os.environ.get("CK_GPU_TARGET"):
        return named
    report = _rocminfo()
    for pattern in (r"Marketing Name:.*?\b(MI\d+\w*)", r"^\s*Name:\s+(gfx[0-9a-f]+)"):
        if found := re.search(pattern, report, re.MULTILINE):
            return found[1]
    root = workload_root()
    names = (folder.name for pattern in ("*/", "*/*/") for folder in sorted(root.glob(pattern)))
    return next(filter(_GPU_NAME.fullmatch, names), "unknown")


def _rocminfo() -> str:
    path = shutil.which("rocminfo") or shutil.which(SYSTEM_FOLDER / "rocm" / "bin" / "rocminfo")
    try:
        return run_tool([str(path)], timeout=30).stdout if path else ""
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _own_file(tool: Path, name: str) -> Path | None:
    """A file of the tool's, as ROCm installs it or as it lies in a checkout."""
    real = tool.resolve()
    places = [path.parent.parent / "libexec" / "rocprofiler-compute" for path in (tool, real)]
    for place in (real.parent, places[0] / "src"):
        if (place / "rocprof_compute_base.py").is_file():
            places += [place, place.parent]
    return next((place / name for place in places if (place / name).is_file()), None)


def _version_in(text: str) -> str:
    found = re.search(r"\d+(\.\d+)+", text)
    return found.group() if found else "unknown"


def _from_variable(name: str) -> Path | None:
    value = os.environ.get(name)
    # The tool refuses a path with ".." in it.
    return Path(os.path.abspath(value)) if value else None  # noqa: PTH100
