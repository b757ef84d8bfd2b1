"""sysinfo.csv: one row that describes the GPU and the command."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import Any

from profmatrix.amd_gpus import FACTS, architectures, gpu, is_radeon
from profmatrix.errors import InputError
from profmatrix.profilers.common import cells
from profmatrix.profilers.common.delimited import Header, find_header, key, read_rows
from profmatrix.profilers.common.source import Source

System = dict[str, Any]

_OTHER_NAMES = {
    "num_memory_channels": "num_hbm_channels",  # the newest releases'; the rest are Omniperf 1's
    "gpu_soc": "gpu_arch",
    "name": "gpu_model",
    "host_name": "hostname",
    "host_cpu": "cpu_model",
    "host_rocmver": "rocm_version",
    "numcu": "cu_per_gpu",
    "numse": "se_per_gpu",
    "numsimd": "simd_per_cu",
    "numsqc": "sqc_per_gpu",
    "numpipes": "pipes_per_gpu",
    "wavesize": "wave_size",
    "maxwavespercu": "max_waves_per_cu",
    "sclk": "max_sclk",
    "mclk": "max_mclk",
    "l2banks": "total_l2_chan",
    "ldsbanks": "lds_banks_per_cu",
    "hbmbw": "hbm_bw",
}
_HBM_CHANNEL_BYTES = 32
_POINT_GROUP = re.compile(r';"?([1-9]\d{0,2}\.\d{3})"?(?=;|$)')


def read_system(source: Source) -> System:
    """Today's names. The numbers that metrics use are floats, or None where absent or 0."""
    header = find_header(source, lambda keys: bool({"gpu_arch", "gpu_soc"} & keys))
    if header is None:
        cause = "no column gpu_arch: the file is cut off or damaged"
        raise InputError(cause if source.head.strip() else "the file is empty", source.path)
    refuse_thousands_points(header)
    line, fields = _only_row(header)
    names = [_OTHER_NAMES.get(key(name), key(name)) for name in header.names]
    system: System = dict(zip(names, _fitted(header, names, line, fields), strict=True))
    system.pop("", None)

    architecture = system["gpu_arch"] = system["gpu_arch"].lower()
    if architecture not in architectures() and not is_radeon(architecture):
        raise InputError(
            f"unknown architecture {architecture!r}",
            source.path,
            line,
            hint=f"profmatrix knows {', '.join(architectures())}.",
        )
    defaults = {} if is_radeon(architecture) else gpu(architecture).defaults
    for name in (*FACTS, "max_mclk", "num_hbm_channels"):
        text = system.get(name, "")
        try:
            number = None if text == "None" else cells.decimal(text, header.separator)
            if number is not None and not 0 <= number < 1e9:
                raise ValueError("is out of range")
        except ValueError as error:
            raise InputError(f"{name} {text[:40]!r} {error}", source.path, line) from None
        system[name] = number or defaults.get(name)
    if system["max_mclk"] and system["num_hbm_channels"]:
        system["hbm_bw"] = (
            system["max_mclk"] / 1000 * _HBM_CHANNEL_BYTES * system["num_hbm_channels"]
        )
    return system


def read_ceilings(source: Source) -> dict[str, float]:
    """roofline.csv's measured roofs of the first GPU, by `key`. It writes 0 for "unsupported"."""
    header = find_header(source, lambda keys: "hbmbw" in keys)
    if header is None or (first := next(read_rows(header), None)) is None:
        raise InputError("no row with a column HBMBw", source.path)
    line, row = first
    ceilings = {}
    for name, text in row.items():
        if name.endswith(("bw", "flops")):
            try:
                value = cells.decimal(text, header.separator)
            except ValueError as error:
                raise InputError(f"{name} {text[:40]!r} {error}", source.path, line) from None
            if value and 0 < value < 1e12:
                ceilings[name] = value
    return ceilings


def updated_system_file(source: Source) -> str | None:
    """An older sysinfo.csv with num_hbm_channels, without which newer releases stop.

    None for a file that needs no update, or whose facts do not give that number.
    """
    system = read_system(source)
    if "num_hbm_channels" in source.head_text or "gpu_soc" in source.head_text:
        return None
    if not (system["hbm_bw"] and system["max_mclk"]):
        return None
    channels = round(system["hbm_bw"] * 1000 / (system["max_mclk"] * _HBM_CHANNEL_BYTES))
    names, *rows = filter(None, source.head_text.splitlines())
    return "".join([f"{names},num_hbm_channels\n", *(f"{row},{channels}\n" for row in rows)])


def system_warnings(system: System) -> Iterator[str]:
    if is_radeon(system["gpu_arch"]):
        yield (
            f"{system['gpu_arch']} is a Radeon GPU: its kernel times and raw counters are stored, "
            "but its blocks are left to `rocprof-compute analyze`"
        )
        return
    units, dies = system["cu_per_gpu"], system["num_xcd"]
    if units and dies and units / dies > gpu(system["gpu_arch"]).most_cus_per_die:
        yield (
            f"sysinfo.csv says num_xcd {dies:g}, too few dies for {units:g} CUs, so every figure "
            "that rests on cycles is off; correct the file and import it again"
        )
    if not system["max_sclk"]:
        yield "sysinfo.csv gives no clock (max_sclk), so most peaks are unknown"


def refuse_thousands_points(header: Header) -> None:
    """A spreadsheet that splits fields by semicolons may write four thousand as 4.000."""
    if header.separator != ";":
        return
    with header.source.open_text() as file:
        for number, line in enumerate(file, 1):
            if found := _POINT_GROUP.search(line):
                raise InputError(
                    f"{found[1]} is ambiguous: the point may mark thousands or decimals",
                    header.source.path,
                    number,
                    hint="Import the file as the tool wrote it.",
                )


def _only_row(header: Header) -> tuple[int, list[str]]:
    path = header.source.path
    with header.source.open_text() as file:
        reader = csv.reader(file.readlines()[header.line :], delimiter=header.separator)
    try:
        rows = [(header.line + reader.line_num, [f.strip() for f in fields]) for fields in reader]
    except csv.Error as error:
        raise InputError(f"damaged: {error}", path, header.line + reader.line_num) from None
    rows = [
        (line, fields) for line, fields in rows if any(fields) and tuple(fields) != header.names
    ]
    if not rows:
        raise InputError("no row follows the header: the file is cut off", path, header.line)
    for line, fields in rows:
        if fields != rows[0][1] and len(fields) > 1:
            raise InputError("a second row, but a workload has one GPU model", path, line)
    return rows[0]


def _fitted(header: Header, names: list[str], line: int, fields: list[str]) -> list[str]:
    """Some releases leave commas in the command unquoted."""
    extra = len(fields) - len(names)
    if extra == 0:
        return fields
    if extra > 0 and "command" in names:
        at = names.index("command")
        command = header.separator.join(fields[at : at + extra + 1])
        mended = [*fields[:at], command, *fields[at + extra + 1 :]]
        row = dict(zip(names, mended, strict=True))
        if re.fullmatch(r"gfx\w+", row["gpu_arch"]) and row.get("version", "").isdigit():
            return mended
    counts = f"the row has {len(fields)} fields, but the header has {len(names)}"
    cause = f"{extra} extra fields" if extra > 0 else "the file is cut off"
    raise InputError(f"{counts}: {cause}", header.source.path, line)
