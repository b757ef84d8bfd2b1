"""Which build is slower, by how much, and which function or kernel is to blame?

The public Python interface is `open`, the `sql` and `close` methods of what it returns,
`InputError` and `SNAKEFILE`.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from profmatrix.errors import InputError
from profmatrix.shipped import pipeline_root
from profmatrix.version import __version__

if TYPE_CHECKING:
    from profmatrix.store.database import Database

__all__ = ["SNAKEFILE", "InputError", "__version__", "open"]

SNAKEFILE = str(pipeline_root() / "Snakefile")


def open(results: str | os.PathLike[str] = "results") -> Database:
    """Open a results folder for queries: `profmatrix.open(DIR).sql(QUERY)`."""
    from profmatrix.analysis.load import open_database
    from profmatrix.store.folder import ResultsFolder

    return open_database(ResultsFolder.existing(Path(results)))
