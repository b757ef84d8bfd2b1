"""The AMD architectures whose counters we know. Each is a TOML file in this folder.

A file has a `series`, the `features` that switch metrics on, `terms` that add to or replace the
shared ones in formulas, `defaults` for facts that an old sysinfo.csv lacks, and a CU's `limits`.
With `like = "gfx942"` it starts from that file. docs/amd-counters.md has an example.
"""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent

# The numbers in sysinfo.csv that formulas may name.
FACTS = (
    "cu_per_gpu",
    "hbm_bw",
    "lds_banks_per_cu",
    "max_sclk",
    "max_waves_per_cu",
    "num_xcd",
    "pipes_per_gpu",
    "se_per_gpu",
    "sqc_per_gpu",
    "total_l2_chan",
    "wave_size",
)


@dataclass(frozen=True)
class Gpu:
    series: str
    features: list[str]
    terms: dict[str, str]
    defaults: dict[str, float]
    most_cus_per_die: int
    limits: dict[str, Any]


def architectures() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def is_radeon(architecture: str) -> bool:
    """RDNA 1 to 4, whose counters have other names and meanings."""
    return re.fullmatch(r"gfx1[012][0-9a-f]{2}", architecture) is not None


@cache
def gpu(architecture: str) -> Gpu:
    """`architecture` is one of `architectures()`."""
    return Gpu(**_table(architecture))


def _table(architecture: str) -> dict[str, Any]:
    own = tomllib.loads((_FOLDER / f"{architecture}.toml").read_text(encoding="utf-8"))
    if "like" not in own:
        return own
    base = _table(own.pop("like"))
    return {**base, **own, "terms": {**base["terms"], **own.get("terms", {})}}
