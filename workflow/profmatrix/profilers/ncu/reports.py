"""`.ncu-rep` files, a closed format that only `ncu` can turn into CSV. That needs no GPU."""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.base import Tool, Unavailable, run_tool, tool_version
from profmatrix.profilers.common.source import Source
from profmatrix.profilers.ncu.layouts import MESSAGE

INSTALL_HINT = "it comes with the CUDA toolkit, and with conda-forge's nsight-compute"
NOT_PERMITTED = (
    "this user may not read the GPU's performance counters (ERR_NVGPUCTRPERM): run as root, or "
    "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0; a container needs "
    "--cap-add=SYS_ADMIN"
)
_PAGES = ("raw", "details")  # the first has every metric, and the second the rules' texts


def is_report(source: Source) -> bool:
    is_named_so = source.name.endswith((".ncu-rep", ".ncu-repz")) and bool(source.head)
    return source.head.startswith(b"NVR\0") or is_named_so


def find_ncu() -> Tool:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda") / "bin"
    path = shutil.which("ncu") or shutil.which("ncu", path=toolkit)
    if path is None:
        raise Unavailable(f"ncu is not installed: {INSTALL_HINT}")
    return Tool(path, tool_version([path, "--version"]))


def export_pages(ncu: str, report: Path, folder: Path) -> list[Path]:
    pages = []
    for page in _PAGES:
        pages.append(target := folder / f"{report.stem}.{page}.csv")
        result = run_tool([ncu, *_export_options(report.absolute(), page)], stdout=target)
        if result.returncode != 0:
            said = errors_in(target.read_text(errors="replace") + result.stderr)
            target.unlink()
            raise InputError(
                "ncu cannot read this report: it is cut off, damaged, or from a newer release",
                report,
                hint=f"ncu says: {said[0]}" if said else None,
            )
    return pages


def export_command(report: Path) -> str:
    command = shlex.join(["ncu", *_export_options(report, "raw")])
    return f"{command} > {shlex.quote(str(report.with_suffix('.csv')))}"


def errors_in(log: str) -> list[str]:
    messages = filter(None, map(MESSAGE.match, log.splitlines()))
    return [found[2].strip() for found in messages if found[1] == "ERROR"]


def _export_options(report: Path, page: str) -> list[str]:
    return ["-i", str(report), "--csv", "--page", page, "--print-units", "base"]
