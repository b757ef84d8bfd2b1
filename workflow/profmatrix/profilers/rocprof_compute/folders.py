"""What makes a folder a workload, and replacing one without losing it to a failed run."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from profmatrix.errors import InputError
from profmatrix.profilers.common.source import Source

SYSTEM_FILE = "sysinfo.csv"
COUNTER_FILE = "pmc_perf.csv"
ROOF_FILE = "roofline.csv"
# Releases that join the passes only in `analyze` leave these instead.
_UNJOINED_PASSES = "results_*.csv"
# Passes of their own, each with a column SQ_ACCUM_PREV_HIRES that sums that level over time.
LEVEL_PASSES = (
    "SQ_IFETCH_LEVEL",
    "SQ_INST_LEVEL_LDS",
    "SQ_INST_LEVEL_SMEM",
    "SQ_INST_LEVEL_VMEM",
    "SQ_LEVEL_WAVES",
)
_LEVEL_FILES = tuple(f"{name}.csv" for name in LEVEL_PASSES)
_TRACES_OF_THE_TOOL = (SYSTEM_FILE, "perfmon", "log.txt", "profiling_config.yaml")


def workloads_among(sources: Sequence[Source]) -> list[Path]:
    """Broken ones too: their error says more than "no known format"."""
    return sorted({source.path.parent for source in sources if _marks_a_workload(source)})


def _marks_a_workload(source: Source) -> bool:
    if source.name == SYSTEM_FILE:
        head = source.head_text.lower()
        return "gpu_arch" in head or "gpu_soc" in head or _has_counter_files(source.path.parent)
    if source.name == COUNTER_FILE:
        # Named alone, and with no sysinfo.csv beside it, it is plain rocprof output.
        return not source.named or find_file(source.path.parent, SYSTEM_FILE) is not None
    return False


def _has_counter_files(folder: Path) -> bool:
    return any(find_file(folder, name) for name in (COUNTER_FILE, *_LEVEL_FILES))


def find_file(folder: Path, name: str) -> Source | None:
    paths = (folder / name, folder / f"{name}.gz")
    return next((Source(path) for path in paths if path.is_file()), None)


def counter_files(folder: Path) -> list[Source]:
    """The joined file, or else the passes; none where no kernel ran."""
    if joined := find_file(folder, COUNTER_FILE):
        return [joined]
    passes = _unjoined_passes(folder)
    return [] if all(map(_is_only_a_header, passes)) else passes


def _unjoined_passes(folder: Path) -> list[Source]:
    paths = (*folder.glob(_UNJOINED_PASSES), *folder.glob(f"{_UNJOINED_PASSES}.gz"))
    names = sorted({path.name.removesuffix(".gz") for path in paths})
    return [source for name in names if (source := find_file(folder, name))]


def _is_only_a_header(source: Source) -> bool:
    return len(source.head_text.strip().splitlines()) == 1


def folder_with_data(folder: Path) -> Path | None:
    """Without --path the tool writes one level down, into a folder named for the GPU."""
    below = sorted(folder.glob("*/")) if folder.is_dir() else []
    return next((found for found in (folder, *below) if _has_data(found)), None)


def _has_data(folder: Path) -> bool:
    """Other programs write `results_*.csv` too, and a workload may be replaced or deleted."""
    if find_file(folder, COUNTER_FILE):
        return True
    return find_file(folder, SYSTEM_FILE) is not None and bool(counter_files(folder))


def ran_no_kernel(folder: Path) -> bool:
    """Then the passes are there, with a header each and nothing else."""
    patterns = ("pmc_perf*.csv", "SQ_*.csv", "timestamps.csv")
    passes = [Source(path) for pattern in patterns for path in folder.glob(pattern)]
    passes += _unjoined_passes(folder)
    return bool(passes) and all(map(_is_only_a_header, passes))


def copy_essentials(sources: Sequence[Source], folder: Path, target: Path) -> None:
    """What analysis reads, ours or the tool's; single passes and logs are most of a folder."""
    wanted = (SYSTEM_FILE, COUNTER_FILE, *_LEVEL_FILES, "profiling_config.yaml", ROOF_FILE)
    data = folder_with_data(folder)
    counters = {source.path for source in counter_files(data)} if data else set()
    for source in sources:
        if source.name in wanted or source.path in counters:
            copy = target / source.path.relative_to(folder).with_name(source.name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with source.open() as original, copy.open("wb") as file:
                shutil.copyfileobj(original, file)


def check_replaceable(folder: Path) -> None:
    if not folder.exists() or folder_with_data(folder):
        return
    patterns = (pattern for name in _TRACES_OF_THE_TOOL for pattern in (name, f"*/{name}"))
    if not folder.is_dir() or (
        any(folder.iterdir()) and not any(any(folder.glob(pattern)) for pattern in patterns)
    ):
        raise InputError(
            "this is no workload, and the run would replace it", folder, hint="Choose another name."
        )


def set_aside(folder: Path) -> None:
    """Clear the way for a new run; `settle` ends what this begins."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    previous = _previous(folder)
    if previous.exists() and not folder_with_data(folder):  # the last run was interrupted
        remove(folder)
    elif folder.exists():
        remove(previous)
        folder.rename(previous)


def settle(folder: Path, *, keep_new: bool) -> None:
    previous = _previous(folder)
    if keep_new:
        remove(previous)
    elif previous.exists():
        remove(folder)
        previous.rename(folder)


def remove(folder: Path) -> None:
    """A link goes, and what it points to stays."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)


def _previous(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.previous")
