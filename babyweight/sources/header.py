"""Which row of a delimited file is its header: the first to name the requested columns."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from statistics import mode

from babyweight.errors import UserError
from babyweight.sources import text
from babyweight.sources.data_file import DataFile
from babyweight.sources.part import Request, looks_like_values

_HEADER_ROWS = 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    start: int
    end: int
    fits: bool = False
    """Unlike a title, it is as wide as the rows below it and names at least half their cells."""


def find_header(file: DataFile, request: Request) -> Header:
    head = next(text.blocks(file, request.encoding, text.HEAD_BYTES), "")
    lines = io.StringIO(head, newline="").readlines()
    separators = [request.separator] if request.separator else ",\t;|"
    rows = [row for separator in separators for row in _rows(lines, separator)]
    if not rows:
        raise UserError(f"{file.location} is empty.")
    # Each row is split by the separator that makes the most of it, the first among equals.
    rows.sort(key=lambda row: (request.count(row.names), len(row.names)), reverse=True)
    best = {row.start: row for row in reversed(rows)}.values()
    header = max(best, key=lambda row: (request.count(row.names), row.fits, -row.start))
    # The setting is for files without a header line. One that has its own is believed.
    if request.header and request.missing(header.names):
        if header.fits and (width := len(header.names)) != len(request.header):
            raise UserError(f"The setting header must name all {width} columns of {file.location}.")
        return replace(header, names=list(request.header), end=0)
    return header


def _rows(lines: list[str], separator: str) -> Iterator[Header]:
    offsets = [0, *accumulate(map(len, lines))]
    reader, rows, start = csv.reader(lines, delimiter=separator), [], 0
    with suppress(csv.Error):  # A cell too long to be a name.
        for names in islice(reader, 2 * _HEADER_ROWS):
            if "".join(names).strip():
                rows.append(Header(names, separator, start, offsets[reader.line_num]))
            start = offsets[reader.line_num]
    for index, row in enumerate(rows[:_HEADER_ROWS]):
        width = mode(len(below.names) for below in rows[index + 1 :] or rows)
        fits = len(row.names) == width <= 2 * sum(map(bool, row.names))
        yield replace(row, fits=fits and not (index and looks_like_values(row.names)))
