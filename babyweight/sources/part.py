"""What every kind of source is asked for, and what it gives back."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from babyweight.conditions import Condition
from babyweight.errors import UserError

BATCH_ROWS = 250_000

MALFORMED = "<malformed>"
"""The column that says why a line could not be read, where a request keeps such lines."""

Part = Callable[[], Iterator[pa.Table]]
"""Reads a share of a source. It can be pickled, and called again."""


class MissingColumnsError(UserError):
    def __init__(self, source: str, missing: Sequence[str], found: Sequence[str]) -> None:
        super().__init__(source, missing, found)
        self.missing = missing
        self.found = found

    @property
    def found_data(self) -> bool:
        """Whether the "names" look like a row of values, which a message must not repeat."""
        return any(name.strip().replace(".", "").isdigit() for name in self.found)

    def __str__(self) -> str:
        lack = f"{self.args[0]} has no column {', '.join(self.missing)}."
        if self.found_data:
            return f"{lack} Its first line looks like {len(self.found)} values."
        shown = ", ".join(repr(name[:30]) for name in self.found[:8])
        more = f" and {len(self.found) - 8} more" if len(self.found) > 8 else ""
        return f"{lack} It has {shown}{more}."


def plain_name(column: str) -> str:
    """`Mother Age `, `mother-age` and `mother_age` are one column."""
    return re.sub(r"[\s_-]+", "_", column.strip().lower())


@dataclass(frozen=True)
class Request:
    """Which columns to read. Batches name them as the request does, however the source does."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """With neither required nor optional columns, all are read."""
    header: tuple[str, ...] = ()
    """The columns of delimited files that have no header line."""
    separator: str | None = None
    encoding: str | None = None
    conditions: tuple[Condition, ...] = ()
    """A source may use these to read less. The caller still applies them."""
    keep_malformed: bool = False

    def match(self, found: Iterable[str]) -> list[tuple[str, str]]:
        """Pairs of the source's name and the request's name, for the columns to read."""
        wanted = {plain_name(name): name for name in (*self.optional, *self.required)}
        if not wanted:
            return [(name, name.strip()) for name in found if name.strip()]
        return [(name, wanted[plain_name(name)]) for name in found if plain_name(name) in wanted]

    def check(self, source: str, found: Sequence[str]) -> None:
        names = [ours for _, ours in self.match(found)]
        if missing := [name for name in self.required if name not in names]:
            raise MissingColumnsError(source, missing, found)
        if doubled := [name for name in names if names.count(name) > 1]:
            raise UserError(f"{source} has more than one column named {doubled[0]}.")

    def select(self, table: pa.Table) -> pa.Table:
        return pa.table({ours: table[theirs] for theirs, ours in self.match(table.column_names)})


def in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables of one schema, because every later step has a cost per batch."""
    held: list[pa.Table] = []
    rows = 0
    for table in tables:
        held.append(table)
        rows += table.num_rows
        if rows >= BATCH_ROWS:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if rows:
        yield pa.concat_tables(held)
