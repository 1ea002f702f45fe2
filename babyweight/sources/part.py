"""What every kind of source is asked for, and what it gives back."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from babyweight.conditions import Condition
from babyweight.errors import UserError

BATCH_ROWS = 250_000

MALFORMED = "<malformed>"
"""The column that says why a line could not be read, where a request keeps such lines."""
COPY = "<copy>"

Part = Callable[[], Iterator[pa.Table]]
"""Reads a share of a source. It can be pickled, and called again."""


class MissingColumnsError(UserError):
    def __init__(self, source: str, missing: Sequence[str], found: Sequence[str]) -> None:
        super().__init__(source, missing, found)
        self.missing = missing
        self.found = found

    def __str__(self) -> str:
        lack = f"{self.args[0]} has no column {', '.join(self.missing)}."
        if looks_like_values(self.found):  # A message must not repeat them.
            return f"{lack} Its first line looks like {len(self.found)} values."
        shown = ", ".join(repr(name[:30]) for name in self.found[:8])
        more = f" and {len(self.found) - 8} more" if len(self.found) > 8 else ""
        return f"{lack} It has {shown}{more}."


def looks_like_values(names: Sequence[str]) -> bool:
    return any(name.strip().replace(".", "").isdigit() for name in names)


def plain_name(column: str) -> str:
    """`Unit Price `, `unit-price` and `unit_price` are one column."""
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
    as_of: datetime | None = None
    """A table gives the rows that it had then."""
    keep_malformed: bool = False
    expected: tuple[str, ...] = ()
    """Optional columns that a table must have, though JSON objects and Examples need not."""
    verbatim: bool = False
    """Keep bytes as bytes and JSON as JSON, and tell `t` from `T` where the source has both."""
    others: bool = False
    """Also read the columns that are not named here."""
    copied: tuple[str, ...] = ()
    """Columns to give verbatim too, with `COPY` before their names. CSV needs no copy."""

    def match(self, found: Sequence[str]) -> list[tuple[str, str]]:
        """Pairs of the source's name and the request's name, for the columns to read."""
        named = {*self.optional, *self.required}
        if self.others or not named:
            return [(name, name.strip()) for name in found if name.strip()]
        exact = {name: name for name in named.intersection(found) if self.verbatim}
        plain = {plain_name(n): n for n in (*self.optional, *self.required) if n not in exact}
        pairs = ((name, exact.get(name) or plain.get(plain_name(name))) for name in found)
        return [(theirs, ours) for theirs, ours in pairs if ours]

    def missing(self, found: Sequence[str], records: bool = True) -> list[str]:
        names = {ours for _, ours in self.match(found)}
        needed = dict.fromkeys(self.required if records else self.required + self.expected)
        return [name for name in needed if name not in names]

    def count(self, found: Sequence[str]) -> int:
        return len({*map(plain_name, found)} & {*map(plain_name, self.optional + self.required)})

    def check(self, source: str, found: Sequence[str], records: bool = False) -> None:
        missing = self.missing(found, records)
        if missing or not self.match(found):
            raise MissingColumnsError(source, missing or self.optional or ["with a name"], found)
        self.check_duplicates(source, found)

    def check_duplicates(self, source: str, found: Sequence[str]) -> None:
        for name, count in Counter(ours for _, ours in self.match(found)).items():
            if count > 1:
                raise UserError(f"{source} has more than one column named {name}.")

    def check_rows(self, source: str, table: pa.Table) -> pa.Table:
        """Refuse or keep the rows that the column `MALFORMED` gives a reason for."""
        if not len(reasons := table[MALFORMED].drop_null()):
            return table.drop_columns(MALFORMED)
        if not self.keep_malformed:
            reason = str(reasons[0]).removeprefix("the")
            raise UserError(f"{source} is cut short or malformed: a{reason}.")
        return table

    def select(self, table: pa.Table) -> pa.Table:
        columns = {ours: table[theirs] for theirs, ours in self.match(table.column_names)}
        absent = {name: pa.nulls(len(table)) for name in self.missing(table.column_names)}
        copies = {COPY + name: columns[name] for name in self.copied if name in columns}
        if not self.verbatim:
            columns = {name: _readable(column) for name, column in columns.items()}
        return pa.table(columns | absent | copies or {"": pa.nulls(len(table))})  # As many rows.


def _readable(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Bytes as the text that they hold, or else in hexadecimal."""
    if not re.match(r"\w*binary|extension<arrow.uuid", str(column.type)):
        return column
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.string())
    return pa.array([v.hex() if isinstance(v, bytes) else v and str(v) for v in column.to_pylist()])
