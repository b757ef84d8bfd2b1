"""CSV files as tools write them and as spreadsheets save them again."""

from profmatrix.profilers.common.delimited.blocks import read_batches
from profmatrix.profilers.common.delimited.header import (
    LONGEST_ROW_BYTES,
    Column,
    Header,
    find_header,
    key,
)
from profmatrix.profilers.common.delimited.rows import read_rows

__all__ = [
    "LONGEST_ROW_BYTES",
    "Column",
    "Header",
    "find_header",
    "key",
    "read_batches",
    "read_rows",
]
