"""Each format of output, and what it takes to replace one."""

import csv
import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.errors import UserError
from babyweight.export.parameters import Parameters
from babyweight.scoring import predict
from babyweight.settings.data import DataSettings
from babyweight.sources import text
from babyweight.sources.catalog import open_source
from tests.rows import CSV, INSTANCE
from tests.scoring.scored import RUN, score, task_for

FEATURES = {name: value for name, value in INSTANCE.items() if name != "uid"}
TABLE = "demo-project.births.scored"


def rows_of(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(), newline="")))


def column(path, name):
    return [row[name] for row in rows_of(path)]


def json_lines(path, **columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join(json.dumps(FEATURES | row) for row in rows))
    return path


def parquet(path, **columns):
    [rows] = set(map(len, columns.values()))
    pq.write_table(pa.table({k: [v] * rows for k, v in FEATURES.items()} | columns), path)
    return path


@pytest.fixture
def births(tmp_path):
    (tmp_path / "births.csv").write_text(CSV + "7,True,0,1,40,1\n")
    return tmp_path / "births.csv"


def test_the_formats_hold_the_same_rows(model, births, tmp_path):
    paths = [tmp_path / f"out.{extension}" for extension in ("parquet", "jsonl", "csv")]
    for path in paths:
        score(model, births, path, run_column=True)
        assert list(rows_of(path)[0]) == ["uid", "weight", "error", "model_run"]
        assert column(path, "model_run") == [RUN] * 5
    typed, lines, cells = paths
    assert column(typed, "uid") == column(lines, "uid") == [1, 2, 3, 4, 5]
    errors = [None] * 4 + ["mother_age must be from 10 to 65"]
    assert column(typed, "error") == column(lines, "error") == errors
    assert column(lines, "weight") == pytest.approx(column(typed, "weight"))
    assert column(lines, "weight") == [float(w) if w else None for w in column(cells, "weight")]
    assert pq.read_schema(typed).metadata == {b"babyweight.model_run": RUN.encode()}


def test_intervals_are_the_models_own_and_are_described_in_parquet(model, tmp_path):
    weeks, parameters, output = [40, 30, 40, 0], Parameters(0.8, 5.5116), tmp_path / "out.parquet"
    score(
        model,
        json_lines(tmp_path / "in.jsonl", gestation_weeks=weeks),
        output,
        parameters=parameters,
    )
    columns = {name: [value] * 3 for name, value in FEATURES.items()}
    expected = model.outputs(columns | {"gestation_weeks": weeks[:3]}, parameters)
    assert pq.read_schema(output).names == ["uid", *expected, "error"]
    for name, values in expected.items():
        assert column(output, name) == pytest.approx([*values.tolist(), None], abs=1e-4)
    assert pq.read_schema(output).metadata[b"babyweight.interval"] == b"0.8"


UIDS = st.one_of(
    *(
        st.lists(values | st.none(), min_size=1, max_size=4)
        for values in (st.text(), st.integers(-(2**63), 2**63 - 1), st.sampled_from(["=1", "007"]))
    )
)


@given(UIDS, st.sampled_from([("jsonl", json_lines), ("parquet", parquet)]))
def test_outside_csv_a_uid_comes_back_exactly(model, tmp_path_factory, uids, kind):
    folder, (extension, write) = tmp_path_factory.mktemp("uids"), kind
    source = write(folder / f"in.{extension}", uid=uids)
    for output in (folder / "out.jsonl", folder / "out.parquet"):
        score(model, source, output)
        assert column(output, "uid") == uids


def test_a_parquet_column_keeps_its_type(model, tmp_path):
    columns = {
        "uid": pa.array([b"\xff\x00", b"a"]),
        "day": pa.array([date(2026, 1, 2), None]),
        "tags": pa.array([[1, 2], None]),
        "ratio": pa.array([-1e-9, float("nan")]),
        "kind": pa.array(["-x", "y"]).dictionary_encode(),
    }
    source, keep = parquet(tmp_path / "in.parquet", **columns), tuple(columns)[1:]
    for extension in ("parquet", "jsonl", "csv"):
        score(model, source, tmp_path / f"out.{extension}", keep=keep)
    written = pq.read_table(tmp_path / "out.parquet")
    assert all(written[name].chunk(0) == columns[name] for name in ("uid", "day", "tags"))
    assert [list(row.values())[:5] for row in rows_of(tmp_path / "out.jsonl")] == [
        ["ff00", "2026-01-02", [1, 2], -1e-9, "-x"],
        ["61", None, None, None, "y"],
    ]
    assert list(rows_of(tmp_path / "out.csv")[0].values())[:5] == [
        *("ff00", "2026-01-02", "[1,2]", "-1e-9", "'-x")
    ]


def test_json_uids_of_several_types_stay_so_and_are_text_in_parquet(model, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)  # So that the first batches hold only numbers.
    uids = [None] * 20 + list(range(30)) + ["007", 2**70, "7"]
    source = json_lines(tmp_path / "in.jsonl", uid=uids)
    score(model, source, tmp_path / "out.jsonl")
    score(model, source, tmp_path / "out.parquet")
    assert column(tmp_path / "out.jsonl", "uid") == uids
    assert column(tmp_path / "out.parquet", "uid") == [u if u is None else str(u) for u in uids]


def test_kept_columns_are_as_the_source_has_them(model, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(
        "ID,Sex,mother_age,plurality,gestation_weeks,Weight,My Note\n"
        "a,2,28,1,40,7,=1\nb,2,0,1,40,8,"
    )
    settings = DataSettings(columns={"is_male": "sex", "uid": "id"}, values={"is_male": {"2": "F"}})
    score(model, source, output, settings, keep=("sex", "weight", "My Note", "SEX"))
    assert [list(row.items())[:4] for row in rows_of(output)] == [
        [("uid", "a"), ("SEX", "2"), ("input_weight", "7"), ("My Note", "'=1")],
        [("uid", "b"), ("SEX", "2"), ("input_weight", "8"), ("My Note", "")],
    ]
    with pytest.raises(UserError, match="has no column nope"):
        score(model, source, output, settings, keep=("nope",))


def test_reading_ahead_stops_at_its_limit_and_keeps_the_order(model, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(predict, "_READ_AHEAD_BYTES", 500)
    source, out, looks = json_lines(tmp_path / "in.jsonl", uid=range(200)), io.BytesIO(), []
    task = task_for(model)
    predict.predict_source(
        model, open_source(str(source)), task, DataSettings(), out, lambda: looks.append(1)
    )
    assert [int(line.split(b",")[0]) for line in out.getvalue().split()[1:]] == list(range(200))
    assert 1 < len(looks) < 10


@pytest.mark.parametrize("place", ["here", "gcs"])
@pytest.mark.parametrize(
    ("ending", "message"),
    [(None, "No row could be scored: mother_age must be"), ('7,"True', "not closed")],
)
def test_a_failure_leaves_the_earlier_output(
    model, births, tmp_path, request, monkeypatch, place, ending, message
):
    output = on_disk = tmp_path / "out" / "weights.csv"
    if place == "gcs":
        output = "gs://demo-bucket/out/weights.csv"
        on_disk = request.getfixturevalue("cloud").local_path(output)
    score(model, births, output)
    earlier, (header, *lines) = on_disk.read_text(), births.read_text().splitlines()
    assert len(earlier.splitlines()) == 6
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    births.write_text("\n".join([header, *(lines * 200 + [ending] if ending else lines[-1:])]))
    with pytest.raises(UserError, match=message):
        score(model, births, output)
    assert on_disk.read_text() == earlier
    assert list(on_disk.parent.iterdir()) == [on_disk]


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("births.csv", "births.csv", "would replace the input"),
        ("births.csv", "link.csv", "would replace the input"),
        ("", "out.csv", "would become part of the input"),
        ("b*.csv", "b2.csv", "would become part of the input"),
        ("births.csv", "out.xlsx", "must end in"),
        ("births.csv", "folder.csv", "is a folder"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(model, births, tmp_path, source, output, message):
    (tmp_path / "link.csv").symlink_to(births)
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(UserError, match=message):
        score(model, tmp_path / source, tmp_path / output)


def test_a_table_is_replaced_only_if_it_holds_predictions(model, births, cloud):
    with pytest.raises(UserError, match="Not found: Dataset"):
        score(model, births, f"bq://{TABLE}", run_column=True)
    cloud.bigquery.add_table("demo-project.births.precious", pa.table({"uid": [1]}))
    with pytest.raises(UserError, match="something other than predictions"):
        score(model, births, "bq://demo-project.births.precious", run_column=True)
    assert not cloud.bigquery.loads

    for _ in range(2):
        score(model, births, f"bq://{TABLE}", run_column=True)
    assert cloud.bigquery.rows(TABLE)["uid"].to_pylist() == [1, 2, 3, 4, 5]

    odd = json_lines(births.with_suffix(".jsonl"), **{"cost ($)": [1]})
    with pytest.raises(UserError, match=r"Cannot write bq://.* Invalid field name"):
        score(model, odd, f"bq://{TABLE}", run_column=True, keep=("cost ($)",))
    assert len(cloud.bigquery.rows(TABLE)) == 5
