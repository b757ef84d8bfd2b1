"""What `versus` prints: its commands, their verdicts, and each verdict in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from profmatrix.analysis.compare.comparison import Comparison
from profmatrix.render import units
from profmatrix.render.names import visible
from profmatrix.render.tables import markdown_text, print_text
from profmatrix.render.verdicts import print_verdicts
from profmatrix.stats.verdict import IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED


def print_versus(commands: Mapping[str, str], rows: Sequence[Comparison], form: str) -> None:
    if form in ("table", "md"):
        said = {row.candidate_build: _in_words(row) for row in rows if row.is_headline}
        lines = [f"{name}: {command}" for name, command in commands.items()]
        for block in (lines, list(filter(None, said.values()))):
            shown = [
                f"- {markdown_text(line)}" if form == "md" else visible(line) for line in block
            ]
            print_text("\n".join(shown) + "\n\n" if shown else "")
    print_verdicts(rows, form, details=any(row.profiler != "time" for row in rows))


def _in_words(row: Comparison) -> str | None:
    new, old = row.candidate_build, row.baseline_build
    if not row.ratio:
        return None
    return {
        REGRESSED: f"{new} is slower: it takes {units.ratio(row.ratio)} as long as {old}.",
        IMPROVED: f"{new} is faster: {old} takes {units.ratio(1 / row.ratio)} as long.",
        UNCHANGED: f"{new} is as fast as {old}, within {100 * (row.threshold or 0):.2g}%.",
        INCONCLUSIVE: f"It is not clear whether {new} differs from {old}.",
    }.get(row.verdict or "")
