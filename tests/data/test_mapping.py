"""A source's own codes, and the columns that it lacks."""

import tomllib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from babyweight.data.mapping import suggest_values
from babyweight.errors import UserError
from babyweight.features import PROBLEM
from tests.rows import read_births

SINGLES = {
    "weight_pounds": ["3,400", "2,950"],
    "is_male": [1, 2],
    "mother_age": [30, 31],
    "gestation_weeks": [40, 99],
    "mother_race": [2.0, 1.0],
}


@pytest.fixture(params=["csv", "parquet", "jsonl"])
def singles(request, tmp_path):
    path, table = tmp_path / f"singles.{request.param}", pa.table(SINGLES)
    if request.param == "parquet":
        pq.write_table(table, path)
    elif request.param == "csv":
        table.to_pandas().to_csv(path, index=False)
    else:
        table.to_pandas().to_json(path, orient="records", lines=True)
    return path


def advised(message):
    """The table of settings that a message ends with."""
    return message[message.index("\n[") :]


def test_the_advice_of_each_error_leads_to_the_right_rows(singles):
    with pytest.raises(UserError) as error:
        read_births(singles)
    settings = tomllib.loads(advised(str(error.value)).replace("...", "1"))
    settings["weight_unit"] = "grams"
    _, counts = read_births(singles, **settings)
    advice = advised(suggest_values(counts, PROBLEM.columns))
    assert advice == '\n[values.is_male]\n"2" = "..."'
    settings |= tomllib.loads(advice.replace("...", "False"))
    settings["values"] |= {"mother_race": {"1": "Black", "2": 1}, "gestation_weeks": {"99": 39}}

    rows, counts = read_births(singles, **settings)
    assert (counts.dropped, suggest_values(counts, PROBLEM.columns)) == ({}, "")
    assert [[row[column.name] for column in PROBLEM.columns] for row in rows] == [
        [pytest.approx(7.4957, abs=1e-4), "True", "White", 30, 1, 40],
        [pytest.approx(6.5036, abs=1e-4), "False", "Black", 31, 1, 39],
    ]


def test_a_constant_gives_way_to_a_column(singles):
    rows, _ = read_births(
        singles, weight_unit="grams", constants={"plurality": 1, "mother_age": 20}
    )
    assert rows[0]["mother_age"] == 30


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"values": {"sex": {"2": "False"}}}, "values sex is not one of"),
        ({"values": {"is_male": {"2": "Flase"}}}, 'is_male must be one of .* "Flase"'),
        ({"values": {"mother_race": {"2": "Blak"}}}, 'mother_race must be one of .* "Blak"'),
        ({"constants": {"plurality": 0}}, "plurality must be a whole number"),
        ({"constants": {"weight_pounds": 7}}, "constants weight_pounds is not one of"),
    ],
)
def test_a_mistake_in_the_mapping_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        read_births("sample:10", **settings)
