"""Numbers as people read them: three significant digits, and never more than were measured."""

from __future__ import annotations

import math

MISSING = "N/A"
TIME_STEPS = ((1, "ns"), (10**3, "µs"), (10**6, "ms"), (10**9, "s"))
BYTE_STEPS = tuple(
    (1024**power, name) for power, name in enumerate(("B", "KiB", "MiB", "GiB", "TiB", "PiB"))
)
LARGE_STEPS = ((1, ""), (10**3, "k"), (10**6, "M"), (10**9, "G"), (10**12, "T"), (10**15, "P"))


def duration(ns: float | None) -> str:
    """1240000 is "1.24 ms"."""
    return _scaled(ns, TIME_STEPS)


def size(count: float | None) -> str:
    """3328599654 is "3.10 GiB"."""
    return _scaled(count, BYTE_STEPS)


def count(value: float | None) -> str:
    """Whole counts keep every digit: "1,234,567"."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{round(value):,}" if value == int(value) or abs(value) >= 100 else _digits(value)


def number(value: float | None) -> str:
    """Three significant digits; whole numbers under a million keep all of theirs."""
    if value is None or not math.isfinite(value):
        return MISSING
    if abs(value) >= 1e18 or 0 < abs(value) < 1e-4:
        return f"{value:.2e}"
    return _scaled(value, LARGE_STEPS) if abs(value) >= 999_999.5 else count(value)


def percent(value: float | None) -> str:
    """`value` runs from 0 to 100."""
    if value is None or not math.isfinite(value):
        return MISSING
    return "<0.1%" if 0 < value < 0.05 else f"{value:,.1f}%"


def ratio(value: float | None) -> str:
    """1.0523 is "1.052×"."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞"
    return f"{value:.3f}×" if 0.1 <= abs(value) < 10 else f"{number(value)}×"


def interval(low: float | None, high: float | None) -> str:
    """The bounds of a ratio, as "1.031–1.074"; empty where there are none."""
    if low is None or high is None:
        return ""
    return f"{ratio(low).rstrip('×')}–{ratio(high).rstrip('×')}"


def change(value: float | None) -> str:
    """A ratio as a change: 1.052 is "+5.2%"."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{(value - 1) * 100:+,.1f}%"


def in_unit(value: float | None, unit: str | None) -> str:
    """A value in one of the tables' units, or in a program's own."""
    if unit in _BY_UNIT:
        return _BY_UNIT[unit](value)
    text = number(value)
    return text if text == MISSING or unit in (None, "", "count", "ratio") else f"{text} {unit}"


def counted(amount: int, noun: str) -> str:
    """ "1 span", "1,200 spans"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def _scaled(value: float | None, steps: tuple[tuple[int, str], ...]) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    scale, name = next((step for step in steps if abs(value) / step[0] < 999.5), steps[-1])
    # A whole 97 µs is most likely from a clock of microseconds: "97.0" would claim more.
    text = count(float(value) / scale)
    return f"{text} {name}".rstrip()


def _digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    decimals = 2 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{value:,.{max(decimals, 0)}f}"


_BY_UNIT = {"ns": duration, "bytes": size, "%": percent}
