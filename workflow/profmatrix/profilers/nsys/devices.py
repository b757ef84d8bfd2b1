"""Labels for an export's GPUs, whose own ids need not be CUDA's numbers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from profmatrix.profilers.common.sqlite import SqliteFile
from profmatrix.profilers.nsys import tables

ATTRIBUTES = ("chipName", "totalMemory", "memoryBandwidth", "clockRate", "busLocation")


class Devices:
    """A label has CUDA's number, unless processes may mean different GPUs by one number."""

    def __init__(self, database: SqliteFile, *, is_only_file: bool) -> None:
        self._gpus = {row.get("id"): row for row in all_rows(database, tables.GPUS)}
        self._gpu_of = {
            (row.get("pid"), row.get("cudaId")): row.get("gpuId")
            for row in all_rows(database, tables.CUDA_DEVICES)
        }
        pairs = {(number, gpu) for (_, number), gpu in self._gpu_of.items()}
        is_one_to_one = len(pairs) == len(dict(pairs)) == len({gpu for _, gpu in pairs})
        if pairs and is_one_to_one and is_only_file:
            self._number_of = {gpu: number for number, gpu in pairs}
        else:
            numbers = {gpu: row.get("cuDevice") for gpu, row in self._gpus.items()}
            are_distinct = len(set(numbers.values()) - {None}) == len(numbers)
            self._number_of = numbers if are_distinct and not pairs else {g: g for g in numbers}
        self._used: set[str] = set()

    def label(self, pid: int, cuda_number: int) -> str:
        gpu = self._gpu_of.get((pid, cuda_number))
        label = f"GPU {cuda_number if gpu is None else self._number_of.get(gpu, gpu)}"
        self._used.add(label)
        return label

    def rows(self) -> Iterator[dict[str, Any]]:
        """Once the spans are read, so that every label they use has a row."""
        described = {
            f"GPU {number}": self._gpus.get(g, {}) for g, number in self._number_of.items()
        }
        for label in sorted({*described, *self._used}):
            gpu = described.get(label, {})
            major, minor, units = map(gpu.get, ("computeMajor", "computeMinor", "smCount"))
            attributes = {key: gpu[key] for key in ATTRIBUTES if gpu.get(key)}
            yield {
                "device": label,
                "type": "GPU",
                "name": str(gpu["name"]) if gpu.get("name") else None,
                "architecture": f"sm_{major}{minor}" if major else None,
                "compute_units": units if isinstance(units, int) and 0 < units < 2**31 else None,
                "attributes": json.dumps(attributes, default=str) if attributes else None,
            }


def all_rows(database: SqliteFile, table: str) -> list[dict[str, Any]]:
    """A table exists only if it has rows."""
    return database.rows(f"SELECT * FROM {table}", table) if table in database.tables else []
