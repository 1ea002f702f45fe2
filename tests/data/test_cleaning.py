from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.cleaning import clean
from babyweight.errors import UserError
from babyweight.export.instances import clean_columns
from babyweight.feature_types import Category, Date, Number, UnusableValueError
from babyweight.features import PROBLEM

OTHERS = (
    Number(name="grams", minimum=100, maximum=9000),
    Number(name="share", minimum=0.1, maximum=0.3),
    Number(name="price", minimum=0, maximum=1e7),
    Number(name="english", minimum=0, maximum=1e7, comma="thousands"),
    Number(name="german", minimum=0, maximum=1e7, comma="decimal", nullable=True),
    Category(name="shop", nullable=True),
    Category(name="grade", labels={"a": (), "A": ()}),
    Date(name="day", format="%d/%m/%Y", nullable=True),
    Date(name="moment", with_time=True),
)
BY_NAME = {feature.name: feature for feature in (*PROBLEM.columns, *OTHERS)}
FEBRUARY = date(2024, 2, 1)

MEANINGS = [
    ("is_male", "True", ["TRUE", "true", "M", "male", " Male ", True, 1, "1.0"]),
    ("is_male", "False", ["FALSE", "F", "female", False, 0]),
    ("is_male", "Unknown", ["Unknown", "U", "", "NA", None]),
    ("mother_race", "White", [1, 1.0, "1", "1.0", "01", "WHITE", "white"]),
    ("mother_race", "Samoan", [38, 39, "samoan"]),
    ("mother_race", "Guamanian", [58]),
    ("mother_race", "Other Asian or Pacific Islander", [68, "78.0"]),
    ("mother_race", "Unknown", [9, None, "", "NULL", "NA", "not listed"]),
    ("mother_race", "Black", ["Black or African American"]),
    ("mother_race", "American Indian", ["american indian or alaska native"]),
    ("plurality", 5, ["5 Quintuplet or higher"]),
    ("grams", 3400, ["3,400", "3 400", "3,400.0", "3.400,0", "3400,0"]),
    ("weight_pounds", 7.5, ["7,500", "7,5"]),
    ("price", 1234567, ["1,234,567", "1.234.567", "1'234'567"]),
    ("english", 1234, ["1,234"]),
    ("german", 1.25, ["1,250", "1,25", "1.25"]),
    ("german", None, ["", None, "NA"]),
    ("shop", "7", [7, 7.0, "7", " 7 ", "7.0"]),
    ("shop", "007", ["007"]),
    ("shop", "NA", ["NA"]),
    ("shop", "", ["", " ", None, float("nan")]),
    ("grade", "a", ["a", " a"]),
    ("grade", "A", ["A"]),
    ("day", "2024-02-01", ["2024-02-01", "01/02/2024", "2024-02-01T23:59:00-05:00", FEBRUARY]),
    ("moment", "2024-02-01 00:00:00", ["2024-02-01", "1 Feb 2024", FEBRUARY]),
    ("moment", "2024-02-01 15:04:00", ["2024-02-01T15:04", "2024-02-01 03:04:00 PM"]),
    ("plurality", 2, [2, "2", "2.0", "Twins(2)", "twins (2)", "Multiple(2+)", "2 Twin"]),
    ("gestation_weeks", 39, [39, "39.0", " 39 ", "3.9e1", "39,0", "\uff13\uff19"]),
]


def comparable(value):
    return value if value == value else None


def in_a_batch(name, values):
    cleaned = clean(pa.table({name: values}), [BY_NAME[name]])
    pairs = zip(map(comparable, cleaned.rows[name].to_pylist()), cleaned.problems, strict=True)
    return [value if problem < 0 else cleaned.reasons[problem] for value, problem in pairs]


def alone(name, value):
    try:
        parsed = BY_NAME[name].parse(value)
    except UnusableValueError as refusal:
        return f"{name} {refusal}"
    return (
        parsed if isinstance(parsed, str) else comparable(pa.scalar(parsed, pa.float32()).as_py())
    )


@pytest.mark.parametrize(("name", "meaning", "spellings"), MEANINGS)
def test_spellings(name, meaning, spellings):
    for spelling in spellings:
        assert [alone(name, spelling)] == in_a_batch(name, [spelling]) == [meaning], spelling


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("gestation_weeks", 99, "must be from 16 to 50"),
        ("gestation_weeks", "NULL", "is missing"),
        ("gestation_weeks", float("nan"), "is missing"),
        ("gestation_weeks", "inf", "must be from 16 to 50"),
        ("mother_age", 0, "must be from 10 to 65"),
        ("mother_age", "about 30", "is not a number"),
        ("mother_age", True, "is not a number"),
        ("plurality", 1.5, "must be a whole number from 1 to 9"),
        ("weight_pounds", "3 kg", "is not a number"),
        ("price", "1,234", 'has an unclear comma: declare comma="decimal" or "thousands"'),
        ("day", "2023-02-30", "must be a date such as 2025-12-31"),
        ("moment", "01/02/2024", "has day and month in an unclear order"),
        ("is_male", 2, "must be one of True, False, Unknown"),
        ("weight_pounds", 3400, "must be from 0.25 to 20"),
    ],
)
def test_refusals(name, value, reason):
    assert [alone(name, value)] == in_a_batch(name, [value]) == [f"{name} {reason}"]


CELLS = st.one_of(
    st.none(),
    st.text("0123456789.,e+- xNa()", max_size=6),
    st.text("aA é\n\r\t.07", max_size=4),
    st.datetimes().map(str),
    st.sampled_from(["0.1", "0.3", "2023-02-29", "2024-01-01 25:00:00"]),
    st.floats(0, 100).map(str),
    st.integers(0, 100).map(str),
    st.sampled_from([str(spelling) for _, _, spellings in MEANINGS for spelling in spellings]),
)


@pytest.mark.parametrize("name", BY_NAME)
@given(cells=st.lists(CELLS, min_size=1, max_size=30))
def test_a_value_means_the_same_in_any_batch_as_alone_at_the_endpoint(name, cells):
    assert in_a_batch(name, pa.array(cells, pa.string())) == [alone(name, cell) for cell in cells]


@pytest.mark.parametrize("name", BY_NAME)
@given(cells=st.lists(CELLS, min_size=1, max_size=30))
def test_cleaning_clean_rows_changes_nothing(name, cells):
    first = clean(pa.table({name: pa.array(cells, pa.string())}), [BY_NAME[name]])
    column = first.rows.filter(first.problems < 0)[name]
    assert in_a_batch(name, column) == list(map(comparable, column.to_pylist()))


SCALARS = st.one_of(CELLS, st.booleans(), st.floats(), st.integers(), st.text(st.characters()))


@pytest.mark.parametrize("name", BY_NAME)
@given(value=SCALARS | st.lists(SCALARS, max_size=2) | st.just("\ud800"))
def test_any_value_in_a_request_is_refused_or_fits_a_tensor(name, value):
    try:
        [cleaned] = clean_columns([{name: value}], [BY_NAME[name]])[name]
    except UserError:
        return
    assert in_a_batch(name, [cleaned]) == [alone(name, value)]
