"""Why a program cannot reach an NVIDIA GPU here."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

PCI_VENDOR = "0x10de"
# The usual driver, Windows Subsystem for Linux, and Jetson boards old and new.
CONTROL_FILES = ("dev/nvidiactl", "dev/dxg", "dev/nvhost-ctrl-gpu", "dev/nvgpu/igpu0/ctrl")


def gpu_problem(environment: Mapping[str, str], root: Path = Path("/")) -> str | None:
    controls = [root / name for name in CONTROL_FILES if (root / name).exists()]
    if controls and not any(os.access(path, os.R_OK | os.W_OK) for path in controls):
        return f"no permission to use {controls[0]}; join its group (often `video`)"
    if controls:
        is_hidden = environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        return "CUDA_VISIBLE_DEVICES hides every GPU" if is_hidden else None
    if (root / "proc/driver/nvidia").exists():
        return "the NVIDIA driver is loaded, but /dev/nvidiactl is missing; pass the GPU in"
    vendors = root.glob("sys/bus/pci/devices/*/vendor")
    if any(path.read_text().strip() == PCI_VENDOR for path in vendors):
        return "this machine has an NVIDIA GPU, but its driver is not loaded; see nvidia-smi"
    return "this machine has no NVIDIA GPU"
