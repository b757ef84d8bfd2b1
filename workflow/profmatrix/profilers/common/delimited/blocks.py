"""Reads a block at a time, in threads. A block that is not plain is read again row by row."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING

from profmatrix.errors import InputError
from profmatrix.profilers.common.delimited.cutting import Block, Bytes, row_blocks
from profmatrix.profilers.common.delimited.header import Column, Header
from profmatrix.profilers.common.delimited.rows import parse_by_row
from profmatrix.profilers.common.parallel import map_in_threads

if TYPE_CHECKING:
    import pyarrow as pa

BLOCK_BYTES = 8 << 20
_SMALL_BLOCK_BYTES = 1 << 16


def read_batches(header: Header, columns: Mapping[str, Column]) -> Iterator[pa.Table]:
    """The rows below the header, with a column for each key of `columns`. Empty cells are NULL."""
    for column in columns.values():
        if header.names.count(column.name) != 1:
            cause = "appears twice" if column.name in header.names else "is missing"
            raise InputError(f"the column {column.name} {cause}", header.source.path, header.line)

    def parse(numbered: tuple[int, Block]) -> pa.Table:
        index, block = numbered
        is_large = len(block.data) >= BLOCK_BYTES
        table = _parse_in_c(header, columns, block.data) if is_large else None
        if table is None:
            table = _parse(header, columns, index, bytes(block.data))
        block.release()
        return table

    tables = map_in_threads(parse, enumerate(row_blocks(header, BLOCK_BYTES)))
    yield from (table for table in tables if table.num_rows)


def _parse(header: Header, columns: Mapping[str, Column], index: int, block: bytes) -> pa.Table:
    import pyarrow as pa

    def lines_before() -> int:
        count = header.line
        for earlier in itertools.islice(row_blocks(header, BLOCK_BYTES), index):
            count += bytes(earlier.data).count(b"\n")
            earlier.release()
        return count

    if not block.endswith(b"\n") and len(block) > _SMALL_BLOCK_BYTES:
        # Only a file's last rows need the slow look for a cut.
        cut = block.rfind(b"\n", 0, -_SMALL_BLOCK_BYTES // 2) + 1
        if cut and (start := _parse_quickly(header, columns, block[:cut])) is not None:
            lines = block.count(b"\n", 0, cut)
            end = parse_by_row(header, columns, block[cut:], lambda: lines_before() + lines)
            return pa.concat_tables([start, end]).unify_dictionaries().combine_chunks()
    table = _parse_quickly(header, columns, block) if block.endswith(b"\n") else None
    return parse_by_row(header, columns, block, lines_before) if table is None else table


def _parse_quickly(header: Header, columns: Mapping[str, Column], block: bytes) -> pa.Table | None:
    import pyarrow as pa

    if f"{header.separator} " in header.text:
        return None
    try:
        table = _parse_with_arrow(header, columns, block)
    except pa.ArrowInvalid:
        return None
    checked = _checked(table)
    return checked if checked is not None and _is_sound(table, columns, block) else None


def _parse_in_c(header: Header, columns: Mapping[str, Column], block: Bytes) -> pa.Table | None:
    import pyarrow as pa

    from profmatrix.profilers.common.delimited.plain_rows import parse_plain_rows

    positions = {name: header.names.index(column.name) for name, column in columns.items()}
    kinds = {positions[name]: column.kind for name, column in columns.items()}
    arrays = parse_plain_rows(block, header.separator, len(header.names), kinds)
    if arrays is None:
        return None
    table = pa.table({name: arrays[position] for name, position in positions.items()})
    return _checked(table)


def _checked(table: pa.Table) -> pa.Table | None:
    """None where a text is not UTF-8, or is blank."""
    import pyarrow as pa

    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and table.num_rows:
            texts = table[position].chunk(0)
            try:
                originals = texts.dictionary.to_pylist()
            except UnicodeDecodeError:
                return None
            trimmed = [text.strip() for text in originals]
            if not all(trimmed):
                return None
            if trimmed != originals:
                column = pa.array(trimmed).dictionary_encode().take(texts.indices)
                table = table.set_column(position, field, column)
    return table


def _parse_with_arrow(header: Header, columns: Mapping[str, Column], block: bytes) -> pa.Table:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    types = {column.name: column.arrow_type for column in columns.values()}
    table = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(
            column_names=header.names, use_threads=False, block_size=len(block) + 1
        ),
        arrow_csv.ParseOptions(delimiter=header.separator),
        arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,  # _checked looks at each distinct text once
        ),
    ).combine_chunks()
    return pa.table({name: table[column.name] for name, column in columns.items()})


def _is_sound(table: pa.Table, columns: Mapping[str, Column], block: bytes) -> bool:
    """False where Arrow has let pass what the row-by-row reading would mend or refuse."""
    import pyarrow.compute as pc

    if all(column.null_count for column in table.columns):
        empty = reduce(pc.and_, (column.is_null() for column in table.columns))
        if pc.any(empty).as_py():
            return False
    for name, column in columns.items():
        if column.required and table[name].null_count:
            return False
        for chunk in table[name].chunks if column.kind == "text" else []:
            texts = chunk.dictionary
            for text in texts.filter(pc.match_substring(texts, '"')).to_pylist()[:100]:
                if text.replace('"', '""').encode() not in block:
                    return False
    return True
