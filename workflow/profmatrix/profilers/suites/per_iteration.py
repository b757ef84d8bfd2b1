"""The cost of a benchmark's iterations: a long execution's profile less a short one's.

Starting the process and setting the benchmark up are in both, and cancel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from profmatrix.store.batches import Batch, RunFacts
from profmatrix.store.database import connect
from profmatrix.store.schema import READER_TABLES, definition

_TABLES = ("costs", "stacks", "line_costs", "call_edges", "call_sites", "measurements")
_SQL = Path(__file__).with_name("per_iteration.sql")


@dataclass
class Recipe:
    set_ups: float  # how many times the long execution holds the short one
    scale: float
    frames: str
    loop: str


def per_iteration(
    recipe: Recipe, long: Iterable[Batch | RunFacts], short: Iterable[Batch | RunFacts]
) -> Iterator[Batch | RunFacts]:
    held: dict[str, list[tuple[bool, pa.Table]]] = defaultdict(list)
    for is_long, items in ((True, long), (False, short)):
        for item in items:
            if isinstance(item, Batch) and item.table in _TABLES:
                held[item.table].append((is_long, pa.table(item.data)))
            elif is_long and (isinstance(item, RunFacts) or item.table == "findings"):
                yield item
    with connect() as connection:
        for table in _TABLES:
            columns = definition({**READER_TABLES[table], "is_long": "BOOLEAN"})
            connection.execute(f"CREATE TABLE {table} ({columns})")
            for is_long, rows in held[table]:
                connection.register("rows", rows)
                insert = f"INSERT INTO {table} BY NAME SELECT *, $is_long AS is_long FROM rows"
                connection.execute(insert, {"is_long": is_long})
        for name, value in vars(recipe).items():
            connection.execute(f"SET VARIABLE {name} = ?", [value])
        connection.execute(_SQL.read_text())
        for table in _TABLES:
            if (rows := pa.table(connection.sql(f"FROM net_{table}"))).num_rows:
                yield Batch(table, rows)
