import csv
import io
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.errors import UserError
from babyweight.settings.data import DataSettings
from babyweight.sources import text
from babyweight.sources.catalog import open_source
from tests.rows import CSV, INSTANCE
from tests.scoring.scored import predict_to_csv


def scored(model, path, settings=None):
    output = io.BytesIO()
    predict_to_csv(model, open_source(str(path)), settings or DataSettings(), output)
    return list(csv.reader(io.StringIO(output.getvalue().decode(), newline="")))[1:]


def write(path, instances):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, INSTANCE)
        writer.writeheader()
        writer.writerows(instances)
    return path


def test_uids_come_back_as_given_unless_a_spreadsheet_would_run_them(model, tmp_path):
    plain = ["007", "-42", "+1.5", "NA", "", " a ", "1e5", 'x,"y"\nz', "é"]
    formulas = ["=1+1", "@SUM(A1)", "-1+1", "+cmd", "\t=1"]
    path = write(tmp_path / "uids.csv", [INSTANCE | {"uid": uid} for uid in plain + formulas])
    assert [row[0] for row in scored(model, path)] == plain + [f"'{uid}" for uid in formulas]


@pytest.mark.parametrize("uids", [["2026-01-01", "2026-01-02"], [7, "007"], [2**63 + 1, 1]])
def test_json_uids_are_not_reinterpreted(model, tmp_path, uids):
    path = tmp_path / "uids.jsonl"
    path.write_text("\n".join(json.dumps(INSTANCE | {"uid": uid}) for uid in uids))
    assert [row[0] for row in scored(model, path)] == list(map(str, uids))


def test_a_malformed_line_keeps_its_place(model, tmp_path):
    header, line = write(tmp_path / "a.csv", [INSTANCE]).read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, line, "", " ", "b,True", line, f"{line},9"]))
    assert [(bool(weight), error) for _, weight, error in scored(model, tmp_path / "a.csv")] == [
        (True, ""),
        (False, "the row has 2 fields instead of 6"),
        (True, ""),
        (False, "the row has 7 fields instead of 6"),
    ]
    (tmp_path / "a.jsonl").write_text("\n".join([json.dumps(INSTANCE), "{oops", "{}"]))
    assert [error for _, _, error in scored(model, tmp_path / "a.jsonl")] == [
        *("", "the line is not a JSON object", "mother_age is missing")
    ]


def test_a_column_map_for_training_does_not_get_in_the_way(model, tmp_path):
    settings = DataSettings(columns={"is_male": "sex"})
    ours, theirs, neither = (CSV.replace("is_male", name) for name in ("is_male", "SEX", "boy"))

    def score(content):
        (tmp_path / "a.csv").write_text(content)
        return scored(model, tmp_path / "a.csv", settings)

    assert score(ours) == score(theirs)
    with pytest.raises(UserError, match="has no column sex"):
        score(neither)


def test_an_unlisted_value_is_scored_with_a_warning_in_its_own_row(model, tmp_path):
    races = ["White.", "Unknown", "", "Black or African American", "Black"]
    instances = [INSTANCE | {"mother_race": race} for race in races]
    path = write(tmp_path / "a.csv", [*instances, instances[0] | {"mother_age": 0}])
    _, weights, errors = zip(*scored(model, path), strict=True)
    assert weights[0] == weights[1] == weights[2] != weights[3] == weights[4]
    assert errors == (
        "warning: mother_race is not a listed value and counts as Unknown",
        *[""] * 4,
        "mother_age must be from 10 to 65",
    )


def test_a_sources_codes_and_constants_apply(model, tmp_path):
    theirs = tmp_path / "theirs.csv"
    theirs.write_text("uid,is_male,mother_race,mother_age,gestation_weeks\na,2,White,28,40\n")
    settings = DataSettings(values={"is_male": {"2": "False"}}, constants={"plurality": 1})
    ours = write(tmp_path / "ours.csv", [INSTANCE | {"is_male": "False"}])
    assert scored(model, theirs, settings) == scored(model, ours)


@given(weeks=st.lists(st.sampled_from([25, 33, 40, 99]), max_size=40), block=st.integers(1, 400))
def test_one_row_out_for_each_row_in_and_in_order(model, tmp_path_factory, weeks, block):
    weeks = [*weeks, 38]  # With no row to score, there is no output.
    instances = [INSTANCE | {"uid": n, "gestation_weeks": w} for n, w in enumerate(weeks)]
    path = write(tmp_path_factory.mktemp("rows") / "rows.csv", instances)
    with mock.patch.multiple(text, BLOCK_BYTES=block):
        rows = scored(model, path)

    assert [uid for uid, _, _ in rows] == [str(n) for n in range(len(weeks))]
    for (_, weight, error), instance in zip(rows, instances, strict=True):
        if instance["gestation_weeks"] == 99:
            assert (weight, error) == ("", "gestation_weeks must be from 16 to 50")
        else:
            [alone] = model.call({name: [value] for name, value in instance.items()})
            assert (float(weight), error) == (pytest.approx(alone, abs=1e-5), "")
