"""What differs between the makers of GPUs: where their definitions lie, and their words."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from profmatrix.amd_gpus import gpu


@dataclass(frozen=True)
class Family:
    folder: Path  # holds terms.toml, bounds.toml and blocks/
    default_block: str
    wave: str
    compute_unit: str
    registers: str
    shared_memory: str
    own_peaks: str  # where a roof that no benchmark measured comes from
    how_to_collect: str
    # How far a lone launch's counters may drift between runs; None where nothing bounds that.
    lone_drift: float | None = None


AMD = Family(
    Path(__file__).parent,
    "12",
    "wave",
    "CU",
    "vector registers",
    "LDS",
    "data sheet",
    "rocprof-compute collects them unless it is given --block or --set; an MI100 counts no FLOPs",
)
NVIDIA = Family(
    Path(__file__).with_name("nvidia"),
    "2",
    "warp",
    "SM",
    "registers",
    "shared memory",
    "nominal",
    "`ncu --set full` collects them, and its raw page (--page raw) has them",
    lone_drift=1.25,  # it fixes the clocks and flushes the caches before each launch
)


def family_of(architecture: str) -> Family:
    return NVIDIA if architecture.startswith("sm_") else AMD


def features_of(architecture: str) -> list[str]:
    return gpu(architecture).features if family_of(architecture) is AMD else []


@cache
def terms_of(architecture: str) -> dict[str, str]:
    family = family_of(architecture)
    shared = table_in(family.folder / "terms.toml")["terms"]
    return {**shared, **(gpu(architecture).terms if family is AMD else {})}


@cache
def table_in(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))
