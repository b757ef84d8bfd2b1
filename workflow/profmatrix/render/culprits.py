"""Says for people what lies behind a change: the path, the lines and the diff."""

from __future__ import annotations

import re
from collections.abc import Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.render.names import params_label, short_name, visible
from profmatrix.render.tables import markdown_text
from profmatrix.stats.verdict import REGRESSED

_MOST_CULPRITS = 3
_MOST_FRAMES = 7


def explained(shown: Sequence[Comparison]) -> list[Comparison]:
    """One row for each of the worst culprits about which there is more to say than its name."""
    rows: dict[tuple[str | None, ...], Comparison] = {}
    for row in sorted(shown, key=lambda r: (r.verdict != REGRESSED, not r.gates, -(r.ratio or 0))):
        if len(row.culprit_path or ()) > 1 or row.culprit_lines or row.culprit_diff:
            rows.setdefault((row.candidate_build, row.culprit), row)
    return list(rows.values())[:_MOST_CULPRITS]


def explanation(row: Comparison, output_format: str) -> str:
    own = row.name if row.scope == "benchmark" else f"{row.program} {params_label(row.params)}"
    cell = short_name(own.strip())
    culprit = short_name(row.culprit or "", 80)
    slower = row.baseline_build if row.change < 0 else row.candidate_build
    path = [f"path: {_path(row.culprit_path or [])}"] * (len(row.culprit_path or ()) > 1)
    file, _, lines = (row.culprit_lines or "").partition("\n")
    texts = [
        (f"{file} in {slower}", "", lines),
        (f"from {row.baseline_build} to {row.candidate_build}", "diff", row.culprit_diff),
    ]
    if output_format == "md":
        parts = [f"**{markdown_text(cell)}: {markdown_text(culprit)}**\n"]
        parts += [f"{markdown_text(line)}\n" for line in path]
        parts += [
            f"{markdown_text(t)}:\n\n{_fenced(text, kind)}" for t, kind, text in texts if text
        ]
        return "\n".join(parts)
    shown = [f"{cell}: {culprit}", *(f"  {line}" for line in path)]
    for title, _, text in texts:
        if text:
            shown += [f"  {title}:", *(f"    {line}" for line in text.expandtabs(4).split("\n"))]
    return "".join(f"{visible(line)}\n" for line in shown)


def _path(frames: Sequence[str]) -> str:
    names = [short_name(frame, 50) for frame in frames]
    if len(names) > _MOST_FRAMES:
        names[1 : 2 - _MOST_FRAMES] = ["…"]
    return " > ".join(names)


def _fenced(text: str, language: str) -> str:
    """No line of the text can end a fence that is longer than any in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text, lines=True)}\n{fence}\n"
