"""Helpers that tests import."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def compile_c(source, output, *flags, compiler="cc"):
    """Compile C text or a C file, and return the output's path."""
    output.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, str):
        text, source = source, output.with_name(output.name + ".c")
        source.write_text(text)
    subprocess.run([compiler, "-g", "-o", output, source, *flags], check=True)
    return output


def store_run(folder, run, tables, stderr=""):
    """Store a made-up run, whose `tables` are lists of rows by table, and return it."""
    from profmatrix.store.batches import batches_of
    from profmatrix.store.runs import draft_run, publish_run
    from profmatrix.store.tables import write_tables

    batches = [batch for name, rows in tables.items() for batch in batches_of(name, rows)]
    with draft_run(folder, run.run_id) as draft:
        (draft / "stderr").write_text(stderr)
        write_tables(draft, run.run_id, 1, batches)
        publish_run(folder, run, draft)
    return run


def require_profiler(name):
    """Skip, with the tool's own reason, where it cannot run."""
    from profmatrix import profilers
    from profmatrix.profilers.common.base import Unavailable

    try:
        return profilers.profiler(name).locate()
    except Unavailable as reason:
        pytest.skip(str(reason))
