"""What can be known of the ICD loader, which says nothing when it passes over a layer."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from profmatrix.profilers.common.base import Launch, Outcome

VENDORS = "/etc/OpenCL/vendors"
DRIVER_VARIABLES = ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH")
OWN_COMPLAINT = re.compile(r"^profmatrix: (cannot write .*)", re.MULTILINE)
NEEDED_LOADER = "ocl-icd 2.3 or later, or a Khronos loader with layers"


def may_have_a_driver() -> bool:
    folders = [Path(VENDORS), Path(os.environ.get("CONDA_PREFIX", "") + VENDORS)]
    is_registered = any(any(folder.glob("*.icd")) for folder in folders)
    return is_registered or any(os.environ.get(name) for name in DRIVER_VARIABLES)


def why_not_loaded(launch: Launch, outcome: Outcome) -> str:
    if complaint := OWN_COMPLAINT.search(outcome.stderr):
        return complaint[1]
    loader = _linked_loader(launch)
    if loader is None:
        return (
            f"{launch.argv[0]} is not linked to libOpenCL. It, or what it starts, made no OpenCL "
            f"call, lost OPENCL_LAYERS from its environment, or needs another loader "
            f"({NEEDED_LOADER})"
        )
    if b"OPENCL_LAYERS" not in loader.read_bytes():
        return f"{loader} has no support for layers; put {NEEDED_LOADER} first in LD_LIBRARY_PATH"
    return (
        f"{loader} supports layers, so the program made no OpenCL call, found no driver, or "
        "cleared OPENCL_LAYERS"
    )


def _linked_loader(launch: Launch) -> Path | None:
    name = launch.argv[0]
    program = (
        str(launch.cwd / name) if "/" in name else shutil.which(name, path=launch.env.get("PATH"))
    )
    ldd = shutil.which("ldd")
    if program is None or ldd is None:
        return None
    try:
        listing = subprocess.run(
            [ldd, program], env=launch.env, cwd=launch.cwd, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^\s*libOpenCL\S* => (.+) \(0x", listing.stdout, re.MULTILINE)
    return launch.cwd / os.fsdecode(found[1]) if found else None
