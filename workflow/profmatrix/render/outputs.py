"""Writes the report and the timelines of a results folder."""

from __future__ import annotations

import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from profmatrix.render.names import params_label, visible
from profmatrix.render.timeline.load import load_timeline
from profmatrix.render.timeline.model import Timeline
from profmatrix.render.timeline.svg import SVG_BUDGET, campaign_svg, timeline_svg
from profmatrix.store.database import Database, Row
from profmatrix.store.files import write_atomically
from profmatrix.store.links import drop_links
from profmatrix.version import __version__

MOST_TIMELINE_FILES = 100
_OUR_TIMELINE = re.compile(r".*-[0-9a-f]{8}\.svg")


def render_all(database: Database, *, redraw: bool = False) -> None:
    """report.html, timelines/campaign.svg and an SVG file for each current run with spans.

    Runs never change, so without `redraw` a run's file is drawn only once.
    """
    from profmatrix.render.report.page import report_html

    folder = database.folder
    drop_links(folder)
    write_atomically(folder.timelines / "campaign.svg", campaign_svg(database))
    runs = database.rows(
        """SELECT cells.*, stamp FROM cells JOIN internal.conversions USING (run_id)
        SEMI JOIN (FROM span_summaries WHERE max_span_id IS NOT NULL) USING (run_id)
        ORDER BY cells.rowid DESC LIMIT $count""",
        {"count": MOST_TIMELINE_FILES},
    )
    files = {folder.timelines / _file_name(run): run for run in runs}
    for path, run in files.items():
        if redraw or not path.exists():
            write_atomically(path, timeline_svg(run_timelines(database, [run])))
    for path in folder.timelines.iterdir():
        if path not in files and _OUR_TIMELINE.fullmatch(path.name):
            path.unlink(missing_ok=True)
    write_atomically(folder.report, report_html(database))


def run_timelines(database: Database, runs: Sequence[Row]) -> list[tuple[str, Timeline]]:
    """A title and a timeline for each of these rows of `cells`, to share one SVG file."""
    budget = SVG_BUDGET.shared_by(len(runs))
    return [(" · ".join(_words(r)), load_timeline(database, r["run_id"], budget)) for r in runs]


def write_output(path: Path, text: str) -> None:
    """To a file that the user named: `-`, a link or a device is written through, not replaced."""
    if str(path) == "-":
        sys.stdout.buffer.write(text.encode())
    elif path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_text(text, encoding="utf-8")
    else:
        write_atomically(path, text)


def _words(run: Row) -> list[str]:
    words = [run["build"], run["program"], params_label(run["params"]), run["profiler"]]
    return [visible(word) for word in words if word]


def _file_name(run: Row) -> str:
    """It changes with what is drawn: the run, its conversion, and this program's version."""
    stem = re.sub(r"[^\w.=-]+", "_", "-".join(_words(run)), flags=re.ASCII)
    identity = ascii([*run.values(), __version__])
    return f"{stem[:150]}-{zlib.crc32(identity.encode()):08x}.svg"
