"""Real exports, from BABYWEIGHT_TEST_DATA."""

import csv
import io

import numpy as np
import pytest

from babyweight.errors import UserError
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import open_source
from tests.rows import read_births
from tests.scoring.scored import predict_to_csv


def mapped(weight, sex, age, plurality, weeks):
    names = ("weight_pounds", "is_male", "mother_age", "plurality", "gestation_weeks")
    columns = dict(zip(names, (weight, sex, age, plurality, weeks), strict=True))
    return {"columns": columns, "weight_unit": "grams"}


HEADER = (
    "weight_pounds is_male mother_age mother_race plurality gestation_weeks "
    "mother_married cigarette_use alcohol_use key"
)
FILES = {
    "natality_65k.csv": (65_137, 7.243, {}),
    "lowercase_unknown_sex.csv": (999, 4.236, {}),
    "headerless_mixed_race.csv.gz": (3352, 7.255, {"header": HEADER.split()}),
    "nchs_2022_20k.csv": (20_000, 7.135, mapped("weight", "sex", "mage", "plurality", "duration")),
    "nchs_2021_raw_1k.csv": (1000, 7.146, mapped("DBWT", "SEX", "MAGER", "DPLURAL", "COMBGEST")),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_read_for_training_and_scored(real_data, model, name):
    size, mean_pounds, settings = FILES[name]

    rows, counts = read_births(real_data / name, **settings)
    assert counts.read == size
    assert counts.usable > 0.998 * size
    assert not counts.unlisted
    assert np.mean([row["weight_pounds"] for row in rows]) == pytest.approx(mean_pounds, abs=0.002)

    output = io.BytesIO()
    predict_to_csv(model, open_source(str(real_data / name)), DataSettings(**settings), output)
    scored = list(csv.DictReader(io.StringIO(output.getvalue().decode())))
    assert len(scored) == size
    weights = [float(row["weight"]) for row in scored if row["weight"]]
    assert len(weights) >= counts.usable
    as_read_for_training = model.call({key: [row[key] for row in rows] for key in rows[0]})
    # A row without a weight is scored but not trained on, so those rows are among these, in order.
    remaining = iter(weights)
    for number, expected in enumerate(as_read_for_training.tolist()):
        assert any(abs(weight - expected) <= 1e-4 for weight in remaining), number
    if name != "lowercase_unknown_sex.csv":  # Its births are not of the model's population.
        assert np.mean(weights) == pytest.approx(mean_pounds, abs=0.35)


@pytest.mark.parametrize("name", [name for name, (_, _, settings) in FILES.items() if settings])
def test_without_its_settings_the_message_shows_them(real_data, name):
    with pytest.raises(UserError, match=r"has no column (.|\n)*(header|columns) = "):
        read_births(real_data / name)
