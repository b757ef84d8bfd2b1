"""Each kernel's arithmetic and traffic, beside the roofs of its GPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from profmatrix.analysis.counters.catalogue import Definition
from profmatrix.analysis.counters.families import features_of, table_in
from profmatrix.analysis.counters.measuring import Scope, measure
from profmatrix.analysis.counters.workloads import Workload
from profmatrix.store.database import Database, Row

MEASURED = "measured"


@dataclass(frozen=True)
class Arithmetic:
    title: str
    flops: str
    peak: str  # GFLOP/s
    measured: Sequence[str] = ()
    needs: str | None = None
    optional: bool = False  # without its counters there is still a point, and `missing` says so


@dataclass(frozen=True)
class Level:
    name: str
    title: str
    bytes: str
    peak: str  # GB/s
    measured: Sequence[str] = ()
    hits: str | None = None
    lookups: str = "1"


class Roof(NamedTuple):
    height: float | None
    source: str | None


@dataclass(frozen=True)
class Bounds:
    """One kernel's rows of the roofline, and what else its counters say of its limits."""

    levels: list[Row]
    busy: dict[str, float]  # percent, by part of the GPU
    resident_waves: float | None


def kernel_bounds(database: Database, workload: Workload, scope: Scope) -> dict[str, Bounds]:
    """Every figure is a ratio of sums over the kernel's dispatches."""
    table = table_in(workload.family.folder / "bounds.toml")
    features = (None, *features_of(workload.architecture))
    kinds = [kind for row in table["arithmetic"] if (kind := Arithmetic(**row)).needs in features]
    levels = [Level(**row) for row in table["levels"]]
    formulas = ["ns", *(text for kind in kinds for text in (kind.flops, kind.peak))]
    formulas += [text for level in levels for text in (level.bytes, level.peak)]
    formulas += [table["uncounted"]["amount"]] if "uncounted" in table else []
    ratios = [(level.hits, level.lookups) for level in levels if level.hits]
    ratios += [(part["busy"], part["per"]) for part in table["parts"]]
    ratios += [(table["resident_waves"], table["resident_per"])]
    wanted = {f"{of}/{per}": (of, per) for of, per in [*((f, "1") for f in formulas), *ratios]}
    metrics = [Definition("", "", name, "", of, per) for name, (of, per) in wanted.items()]
    measured: dict[str, dict[str, Row]] = {}
    for row in measure(database, workload.with_all_dies(), metrics, replace(scope, by_kernel=True)):
        measured.setdefault(row["kernel"], {})[row["metric"]] = row
    return {
        name: _Kernel(workload, rows).bounds(table, kinds, levels)
        for name, rows in measured.items()
    }


class _Kernel:
    def __init__(self, workload: Workload, rows: dict[str, Row]) -> None:
        self._workload = workload
        self._rows = rows

    def bounds(self, table: dict[str, Any], kinds: list[Arithmetic], levels: list[Level]) -> Bounds:
        work = self._work(kinds, table.get("uncounted"))
        busy = {part["title"]: self._value(part["busy"], part["per"]) for part in table["parts"]}
        return Bounds(
            [self._level_row(level, work) for level in levels],
            {title: 100 * share for title, share in busy.items() if share is not None},
            # Every kernel has waves, so 0 is a counter that failed.
            self._value(table["resident_waves"], table["resident_per"]) or None,
        )

    def _work(self, kinds: list[Arithmetic], uncounted: dict[str, str] | None) -> Row:
        counts = {kind.title: self._value(kind.flops) for kind in kinds}
        absent = [kind for kind in kinds if counts[kind.title] is None]
        missing = [self._missing(kind.flops) for kind in absent if not kind.optional]
        if uncounted and self._value(uncounted["amount"]):
            missing.append(uncounted["title"])
        flops = None if missing else sum(count or 0 for count in counts.values())
        main = max(kinds, key=lambda kind: counts[kind.title] or 0)
        roof = self._roof(main) if flops else Roof(None, None)
        return {
            "flops": flops,
            "arithmetic": main.title if flops else None,
            "roof": roof,
            "missing": [self._missing(main.peak)] if flops and not roof.height else missing,
            "not_counted": None if missing else ", ".join(kind.title for kind in absent) or None,
        }

    def _level_row(self, level: Level, work: Row) -> Row:
        moved, ns = self._value(level.bytes), self._value("ns")
        compute, memory = work["roof"], self._roof(level)
        flops = work["flops"] or None  # a kernel without arithmetic has no place on the chart
        intensity, gflops = _ratio(flops, moved), _ratio(flops, ns)
        roof, bound = Roof(None, None), None
        if compute.height and memory.height and moved is not None:
            slope = Roof(intensity * memory.height, memory.source) if intensity else compute
            roof, bound = (
                (slope, "memory") if slope.height < compute.height else (compute, "compute")
            )
        hits = self._value(level.hits, level.lookups) if level.hits else None
        missing = [*work["missing"], self._missing(level.bytes), self._missing("ns")]
        if moved and not memory.height:
            missing.append(self._missing(level.peak))
        names = dict.fromkeys(name for text in missing if text for name in text.split(", "))
        return {
            "level": level.name,
            "level_title": level.title,
            "intensity": intensity,
            "gflops": gflops,
            "roof_gflops": roof.height,
            "percent_of_roof": _percent(gflops, roof.height),
            "bound": bound,
            "roof_source": roof.source or memory.source,
            "flops": work["flops"],
            "arithmetic": work["arithmetic"],
            "peak_gflops": compute.height,
            "peak_gflops_source": compute.source,
            "bytes": moved,
            "gb_per_s": _ratio(moved, ns),
            "peak_gb_per_s": memory.height,
            "peak_gb_per_s_source": memory.source,
            "percent_of_bandwidth": _percent(_ratio(moved, ns), memory.height),
            "hit_rate": None if hits is None else 100 * hits,
            "missing": ", ".join(names) or None,
            "not_counted": work["not_counted"],
        }

    def _roof(self, of: Arithmetic | Level) -> Roof:
        ceilings = self._workload.system.get("ceilings", {})
        if height := next(filter(None, map(ceilings.get, of.measured)), None):
            return Roof(height, MEASURED)
        height = self._value(of.peak) or None
        return Roof(height, self._workload.family.own_peaks if height else None)

    def _value(self, of: str, per: str = "1") -> float | None:
        value: float | None = self._rows[f"{of}/{per}"]["overall"]
        return value

    def _missing(self, of: str) -> str | None:
        missing: str | None = self._rows[f"{of}/1"]["missing"]
        return missing


def _ratio(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend is not None and divisor else None


def _percent(part: float | None, whole: float | None) -> float | None:
    return None if part is None else _ratio(100 * part, whole)
