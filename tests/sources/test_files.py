"""Files as people save them give the clean file's rows, or say why not."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import uuid
from unittest import mock

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from babyweight.errors import UserError
from babyweight.settings.loading import load_settings
from babyweight.sources import text
from babyweight.sources.catalog import open_source
from babyweight.sources.part import COPY, MALFORMED, Request
from tests.commands import ROOT
from tests.rows import CSV, HEADER, LINES, read_births

CELLS = [line.split(",") for line in CSV.splitlines()]
RECORDS = [{k: v for k, v in zip(CELLS[0], row, strict=True) if v} for row in CELLS[1:]]


def rewritten(rows=CELLS, **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows(rows)
    return written.getvalue()


def noted(*notes):
    lines = zip([HEADER, *LINES], ["note", *notes], strict=True)
    return "".join(f"{line},{note}\n" for line, note in lines)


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
    "padded title.csv": "Births,,,,,\n,,,,,\n" + CSV,
    "two endings.csv": CSV.replace("\n", "\r\n", 2),
    "inches.csv": rewritten([*row, "x"] for row in CELLS).replace(",x", ',20"', 3),
    "wide.csv": rewritten([*(f"c{n}" for n in range(25_000)), *row] for row in CELLS),
    "part.csv.bz2": bz2.compress(CSV.encode()),
    "part.csv.xz": lzma.compress(CSV.encode()),
    "part.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "table.parquet.gz": gzip.compress(parquet()),
    "deep.jsonl": json_lines().replace("{", '{"deep":' + "[" * 200_000 + "]" * 200_000 + ",", 1),
    "windows.jsonl": "\ufeff" + json_lines().replace("\n", "\r\n\r\n "),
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
    "utf-16.csv": (CSV.encode("utf-16"), "not UTF-8 .* encoding = "),
    "footer.csv": ((CSV + "© Région\n").encode("cp1252"), "not UTF-8 .* encoding = "),
    "ditto.csv": (noted("x", '"', '"', "y"), "quote that is not closed in its row"),
    "strays.csv": (noted('"big', "x", '"small', "y"), "quote that is not closed in its row"),
    "null.jsonl": ("null\n" + json_lines(), "a line is not a JSON object"),
    "cut.csv.zst": (SAME["part.csv.zst"][:-20], "Cannot read"),
    "plain.csv.xz": (CSV, "Cannot read"),
    "text.tfrecords": (CSV, "not TFRecords"),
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


def test_a_header_setting_of_the_wrong_length_is_blamed(tmp_path):
    with pytest.raises(UserError, match="setting header must name all 6 columns"):
        read(tmp_path, "headless.csv", "\n".join(LINES), header=[*CELLS[0], "state"])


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
    for name in ("a.csv-00000-of-00002", "a.csv-00001-of-00002", "_SUCCESS", ".a.crc", "a.csv~"):
        (tmp_path / name).write_text(CSV if "of" in name else "x")
    assert read_births(tmp_path)[1].read == read_births(tmp_path / "a.*")[1].read == 8
    assert read_births(tmp_path / "a.csv-00001-*")[1].read == 4
    (tmp_path / "a.csv-00000-of-00002").unlink()
    (tmp_path / "a.csv-00000-of-00002.bak").write_text(CSV)
    for source in (tmp_path, tmp_path / "a.*"):
        with pytest.raises(UserError, match="Only 1 of the 2 shards"):
            read_births(source)


def test_a_field_that_first_appears_late_in_json_lines_is_read(tmp_path):
    with mock.patch.multiple(text, HEAD_BYTES=300, BLOCK_BYTES=300):
        rows, _ = read(tmp_path, "late.jsonl", json_lines([RECORDS[2]] * 20 + [RECORDS[0]]))
    assert [row["mother_race"] for row in rows] == ["Unknown"] * 20 + ["White"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_the_separator_and_the_encoding_can_be_named(tmp_path, encoding):
    expected, _ = read(tmp_path, "clean.csv", CSV)
    content = noted(*"éèêë").replace(",", "^").encode(encoding)
    assert read(tmp_path, "a.txt", content, separator="^", encoding=encoding)[0] == expected


@pytest.mark.parametrize("setting", [{"encoding": "hex"}, {"encoding": "no"}, {"separator": "tab"}])
def test_a_wrong_separator_or_encoding_is_named(setting):
    with pytest.raises(UserError, match=f"^Bad settings: {next(iter(setting))} (must|is not)"):
        load_settings(**setting)


def columns(path, request):
    tables = [table for part in open_source(str(path)).parts(request) for table in part()]
    return pa.concat_tables(tables, promote_options="default").to_pydict()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",height\n0,1.5\n1,2.5\n", {"height": ["1.5", "2.5"]}),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", {"id": ["1", "2"], "tags": ["a|b|c", "d|e|f"]}),
        ('n,text\n1,"a; b; c; d"\n', {"n": ["1"], "text": ["a; b; c; d"]}),
        ("n\ttext\n1\ta,b,c\n2\td,e,f\n", {"n": ["1", "2"], "text": ["a,b,c", "d,e,f"]}),
        ("x;y\n1,5;2,5\n3,5;4,5\n", {"x": ["1,5", "3,5"], "y": ["2,5", "4,5"]}),
        ("tags\na|b\nc|d\n", {"tags": ["a|b", "c|d"]}),
        ("Trees\n\nx,y,z\n1,2,3\n", {"x": ["1"], "y": ["2"], "z": ["3"]}),
        ("Trees,,\nx,y,z\n1,2,3\n", {"x": ["1"], "y": ["2"], "z": ["3"]}),
    ],
)
def test_with_no_columns_requested_a_row_is_not_taken_for_the_header(tmp_path, content, expected):
    (tmp_path / "a.csv").write_text(content)
    assert columns(tmp_path / "a.csv", Request()) == expected


def test_json_that_is_no_object_keeps_its_place(tmp_path):
    (tmp_path / "a.jsonl").write_text('null\n{"a": 123456789012345678901234}\n[1]\n{"a": 1}{}\n')
    found = columns(tmp_path / "a.jsonl", Request(("a",), keep_malformed=True))
    assert found["a"] == [None, "123456789012345678901234", None, None]
    assert [bool(reason) for reason in found[MALFORMED]] == [True, False, True, True]


def test_json_lines_keep_their_order_on_several_threads(tmp_path):
    (tmp_path / "a.jsonl").write_text(json_lines({"a": n} for n in range(200_000)))
    found = columns(tmp_path / "a.jsonl", Request(("a",), copied=("a",)))
    assert found["a"] == found[f"{COPY}a"] == list(map(str, range(200_000)))


def test_bytes_are_read_as_text_or_in_hexadecimal(tmp_path):
    key = uuid.UUID(int=2**128 - 1)
    table = pa.table({"a": [b"ok"], "b": [b"\xff\0"], "c": pa.array([key.bytes], pa.uuid())})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert columns(tmp_path / "a.parquet", Request()) == {
        "a": ["ok"],
        "b": ["ff00"],
        "c": [str(key)],
    }


def test_airflows_environment_leaves_the_check_of_tfrecords_to_the_job(tmp_path):
    import tensorflow as tf

    example = tf.train.Example(features={"feature": {"x": {"int64_list": {"value": [1]}}}})
    path = tmp_path / "a.tfrecords.gz"
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        writer.write(example.SerializeToString())
    program = """
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Request
open_source("a.tfrecords.gz").check(Request(("x",)))
"""
    subprocess.run([ROOT / ".venv/airflow/bin/python", "-c", program], cwd=tmp_path, check=True)
    with pytest.raises(UserError, match=r"a\.tfrecords\.gz has no column y\. It has 'x'\."):
        open_source(str(path)).parts(Request(("x", "y")))
