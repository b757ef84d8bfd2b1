"""The machine and the environment that a run happens in."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote

from profmatrix.native import cache_folder
from profmatrix.profilers.common.base import run_tool
from profmatrix.store.locks import locked, shared
from profmatrix.store.runs import MACHINE

_SETTINGS = {
    "governor": "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "no_turbo": "/sys/devices/system/cpu/intel_pstate/no_turbo",
    "aslr": "/proc/sys/kernel/randomize_va_space",
}


def _text(path: Path | str) -> str | None:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return None


@cache
def cpu_model() -> str:
    """With family and model numbers, since hypervisors give many CPUs one name."""
    first_cpu = (_text("/proc/cpuinfo") or "").partition("\n\n")[0]
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", first_cpu, re.MULTILINE))
    name = fields.get("model name") or fields.get("cpu") or platform.machine()
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = [fields[key] for key in keys if key in fields]
    return f"{name} ({'/'.join(numbers)})" if numbers else name


@cache
def machine_settings() -> dict[str, str | int]:
    found = {name: value for name, path in _SETTINGS.items() if (value := _text(path))}
    if pool := os.environ.get("SLURM_CLUSTER_NAME") or ("CI" if os.environ.get("CI") else None):
        found[MACHINE] = pool
    return {**found, "kernel": platform.release(), "cpus": len(os.sched_getaffinity(0))}


@cache
def gpu_description() -> str:
    """The models of this machine's GPUs, and their drivers."""
    found = [_text("/sys/module/amdgpu/version") or ""]
    for properties in Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties"):
        found += re.findall(
            r"^(?:device_id|gfx_target_version) [1-9]\d*", _text(properties) or "", re.M
        )
    for card in Path("/sys/class/drm").glob("renderD*/device"):
        found.append(f"{_text(card / 'vendor')}:{_text(card / 'device')} {platform.release()}")
    with suppress(OSError, subprocess.TimeoutExpired):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        found += run_tool(query, timeout=60).stdout.splitlines()
    return "; ".join(sorted(set(filter(None, found))))


def users_environment() -> dict[str, str]:
    """The environment as the user gave it: in the C locale Python adds LC_CTYPE to its own."""
    environment = dict(os.environ)
    started_with = "\0" + (_text("/proc/self/environ") or "LC_CTYPE=")
    if "\0LC_CTYPE=" not in started_with:
        environment.pop("LC_CTYPE", None)
    for name in ("_", "OLDPWD"):
        environment.pop(name, None)
    return environment


def equalised(environments: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Pad to one count and one size, since the environment's size moves the stack."""

    def size(environment: dict[str, str]) -> int:
        return len(os.fsencode("".join(map("".join, environment.items()))))

    if len(environments) == 1 or len({(len(each), size(each)) for each in environments}) == 1:
        return list(environments)
    count = max(map(len, environments)) + 1
    padded = [
        {**each, **{f"PROFMATRIX_PAD{n}": "" for n in range(count - len(each))}}
        for each in environments
    ]
    longest = max(map(size, padded))
    return [{**each, "PROFMATRIX_PAD0": "x" * (longest - size(each))} for each in padded]


def busy_seconds() -> float:
    """CPU time that the whole machine has spent or had stolen since it started."""
    with Path("/proc/stat").open("rb") as file:
        user, nice, system, _idle, _waiting, *others = map(int, file.readline().split()[1:9])
    return (user + nice + system + sum(others)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def gpus_reserved(gpus: str | None) -> Iterator[None]:
    """Wait until none of this user's other runs has these GPUs; None means all of them."""

    def path(name: str) -> Path:
        return cache_folder() / f"gpu-{platform.node()}-{quote(name, safe='')}.lock"

    with ExitStack() as stack:
        stack.enter_context(shared(path("all")) if gpus else locked(path("all")))
        for gpu in sorted(set(gpus.split(",")) - {"all"}) if gpus else ():
            stack.enter_context(locked(path(gpu)))
        yield
