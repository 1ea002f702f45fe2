"""What a library writes, in any dialect, is read back equal."""

import csv
import json
from unittest import mock

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from hypothesis import given, settings
from hypothesis import strategies as st

from babyweight.sources import text
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Request

CELL = st.text(st.sampled_from("ab1. ,;|\t\n\"'\\#é€"), max_size=6) | st.just("two\r\nlines")


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(["x", "Y", "long name", "é"]), min_size=1, unique=True))
    rows = draw(st.lists(st.lists(CELL, min_size=len(names), max_size=len(names)), max_size=12))
    return names, [row for row in rows if "".join(row).strip()]  # A blank row is not a row.


def with_csv(path, names, rows, separator, ending, quote_all):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        quoting = csv.QUOTE_ALL if quote_all or ending == "\r" else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting)
        writer.writerows([names, *rows])


def with_pandas(path, names, rows, separator, ending, index):
    ending = ending.replace("\r", "\r\n").replace("\n\n", "\n")
    pd.DataFrame(rows, columns=names).to_csv(
        path, sep=separator, lineterminator=ending, index=index
    )


def with_arrow(path, names, rows, separator, *_):
    table = pa.table({n: pa.array([r[i] for r in rows], pa.string()) for i, n in enumerate(names)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=separator))


def read(path, request, block):
    with mock.patch.multiple(text, BLOCK_BYTES=block):
        parts = open_source(str(path)).parts(request)
        return [row for part in parts for table in part() for row in table.to_pylist()]


@settings(max_examples=400)
@given(
    table=tables(),
    write=st.sampled_from([with_csv, with_pandas, with_arrow]),
    dialect=st.tuples(
        st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()
    ),
    named=st.booleans(),
    block=st.integers(1, 200),
)
def test_delimited_text(tmp_path_factory, table, write, dialect, named, block):
    names, rows = table
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write(path, names, rows, *dialect)
    separator = dialect[0] if len(names) == 1 else None  # A header of one name does not show it.
    request = Request(tuple(names) if named else (), separator=separator)
    assert read(path, request, block) == [dict(zip(names, row, strict=True)) for row in rows]


@given(table=tables(), escape=st.booleans(), block=st.integers(1, 200))
def test_json_lines(tmp_path_factory, table, escape, block):
    names, rows = table
    records = [dict(zip(names, row, strict=True)) for row in [names, *rows]]
    path = tmp_path_factory.getbasetemp() / "table.jsonl"
    path.write_text("\n".join(json.dumps(record, ensure_ascii=escape) for record in records))
    assert read(path, Request(), block) == records
