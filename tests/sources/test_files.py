"""Files as people save them give the clean file's rows, or say why not."""

import csv
import gzip
import io
import json
from unittest import mock

import pyarrow.csv
import pyarrow.parquet
import pytest

from babyweight.errors import UserError
from babyweight.sources import lines
from tests.rows import CSV, HEADER, LINES, read_births

CELLS = [line.split(",") for line in CSV.splitlines()]
RECORDS = [{k: v for k, v in zip(CELLS[0], row, strict=True) if v} for row in CELLS[1:]]


def rewritten(rows=CELLS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def parquet():
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(CSV.encode())), buffer, 2)
    return buffer.getvalue()


def json_lines(records=RECORDS):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(folder, name, content, **settings):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_births(folder / name, **settings)


SAME = {
    "windows.csv": CSV.replace("\n", "\r\n"),
    "old mac.csv": CSV.replace("\n", "\r"),
    "excel.CSV": "\ufeff" + CSV,
    "tabs.tsv": CSV.replace(",", "\t"),
    "european.csv": "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
    "quoted.csv": rewritten(quoting=csv.QUOTE_ALL),
    "spaced [1].csv": CSV.replace(",", ", "),
    "title.csv": "Births, by weight\n\n" + CSV,
    "words.csv": CSV.replace(HEADER, HEADER.replace("_", " ").title()),
    "reversed.csv": rewritten(row[::-1] for row in CELLS),
    "index.csv": rewritten(
        [n or "", *row, 'a "note",\non two lines'] for n, row in enumerate(CELLS)
    ),
    "gaps.csv": "\n".join([HEADER, LINES[0], "", "  ", ",,,,,", *LINES[1:], ",,,,,", ""]),
    "latin-1 note.csv": rewritten([*row, "é"] for row in CELLS).encode("latin-1"),
    "part.csv.gz": gzip.compress(CSV.encode()),
    "export.jsonl": json_lines(),
    "export.json.gz": gzip.compress(json_lines().encode()),
    "mixed.ndjson": json_lines([RECORDS[0] | {"plurality": 1, "is_male": True}, *RECORDS[1:]]),
    "table.parquet": parquet(),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_rows(tmp_path, name):
    expected, _ = read(tmp_path, "clean.csv", CSV)
    rows, counts = read(tmp_path, name, SAME[name])
    assert rows == expected
    assert counts.read == len(expected) == 4


BROKEN = {
    "empty.csv": ("", "is empty"),
    "blank.csv": ("\n\n", "is empty"),
    "cut.csv": (CSV[:-9], "cut short or malformed: a row has 3 fields instead of 6"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-20], "Cannot read .*ended before"),
    "cut.parquet": (parquet()[:-20], "Cannot read"),
    "cut.jsonl": (json_lines()[:-20], "cut short"),
    "array.json": (json.dumps(RECORDS, indent=1), "not JSON Lines"),
    "quote.csv": (CSV.replace("40,1", '40,"1'), "quote that is not closed"),
    "wide.csv": (CSV.encode("utf-16"), "not UTF-8"),
    "book.xlsx": (b"PK\3\4\x14\0\0\0", "not UTF-8 text. Save it as CSV"),
    "twice.csv": (rewritten([*row, row[2].upper()] for row in CELLS), "more than one column"),
    "renamed.csv": (CSV.replace("mother_age", "mage"), 'columns = { mother_age = "..." }'),
    "headless.csv": ("\n".join(LINES), r'looks like 6 values.\n.* header = \["weight_pounds"'),
    "endless.csv": (CSV + "7" * (26 << 20), "line of over 16 MB"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_message_names_the_cause(tmp_path, name):
    content, message = BROKEN[name]
    with pytest.raises(UserError, match=message) as error:
        read(tmp_path, name, content)
    assert name in str(error.value)


def test_other_names_units_and_no_header(tmp_path):
    expected, _ = read(tmp_path, "clean.csv", CSV)
    ounces = rewritten([float(row[0]) * 16, *row[1:]] for row in CELLS[1:])
    header = ["Oz", "SEX", *CELLS[0][2:]]
    columns = {"weight_pounds": "oz", "is_male": "sex"}
    found, _ = read(tmp_path, "o.csv", ounces, header=header, columns=columns, weight_unit="ounces")
    assert found == expected


def test_a_mapped_column_must_exist_even_if_it_is_optional(tmp_path):
    with pytest.raises(UserError, match="no column race"):
        read(tmp_path, "births.csv", CSV, columns={"mother_race": "race"})


def test_folders_and_globs(tmp_path):
    for name in ("a.csv-00000-of-00002", "a.csv-00001-of-00002", "_SUCCESS", ".a.crc"):
        (tmp_path / name).write_text(CSV if "of" in name else "x")
    assert read_births(tmp_path)[1].read == read_births(tmp_path / "a.*")[1].read == 8
    (tmp_path / "a.csv-00000-of-00002").unlink()
    with pytest.raises(UserError, match="Only 1 of the 2 shards"):
        read_births(tmp_path)


def test_a_field_that_first_appears_late_in_json_lines_is_read(tmp_path):
    with mock.patch.multiple(lines, HEAD_BYTES=300, BLOCK_BYTES=300):
        rows, _ = read(tmp_path, "late.jsonl", json_lines([RECORDS[2]] * 20 + [RECORDS[0]]))
    assert [row["mother_race"] for row in rows] == ["Unknown"] * 20 + ["White"]
