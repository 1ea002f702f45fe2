import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.cleaning import clean
from babyweight.feature_types import UnusableValueError
from babyweight.features import PROBLEM

BY_NAME = {feature.name: feature for feature in PROBLEM.columns}

MEANINGS = [
    ("is_male", "True", ["TRUE", "true", "M", "male", " Male ", True, 1, "1.0"]),
    ("is_male", "False", ["FALSE", "F", "female", False, 0]),
    ("is_male", "Unknown", ["Unknown", "U", "", "NA", None]),
    ("mother_race", "White", [1, 1.0, "1", "1.0", "01", "WHITE", "white"]),
    ("mother_race", "Samoan", [38, 39, "samoan"]),
    ("mother_race", "Guamanian", [58]),
    ("mother_race", "Other Asian or Pacific Islander", [68, "78.0"]),
    ("mother_race", "Unknown", [9, None, "", "NULL", "NA", "not listed"]),
    ("plurality", 2, [2, "2", "2.0", "Twins(2)", "twins (2)", "Multiple(2+)"]),
    ("gestation_weeks", 39, [39, "39.0", " 39 ", "3.9e1", "39,0", "\uff13\uff19"]),
]


def in_a_batch(name, values):
    cleaned = clean(pa.table({name: values}), [BY_NAME[name]])
    pairs = zip(cleaned.rows[name].to_pylist(), cleaned.problems, strict=True)
    return [value if problem < 0 else cleaned.reasons[problem] for value, problem in pairs]


def alone(name, value):
    try:
        parsed = BY_NAME[name].parse(value)
    except UnusableValueError as refusal:
        return f"{name} {refusal}"
    return parsed if isinstance(parsed, str) else pa.scalar(parsed, pa.float32()).as_py()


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
        ("is_male", 2, "must be one of True, False, Unknown"),
        ("weight_pounds", 3400, "must be from 0.25 to 20"),
    ],
)
def test_refusals(name, value, reason):
    assert [alone(name, value)] == in_a_batch(name, [value]) == [f"{name} {reason}"]


CELLS = st.one_of(
    st.none(),
    st.text("0123456789.,e+- xNa()", max_size=6),
    st.floats(0, 100).map(str),
    st.integers(0, 100).map(str),
    st.sampled_from([str(spelling) for _, _, spellings in MEANINGS for spelling in spellings]),
)


@given(name=st.sampled_from(list(BY_NAME)), cells=st.lists(CELLS, min_size=1, max_size=30))
def test_a_value_means_the_same_in_any_batch_as_alone_at_the_endpoint(name, cells):
    assert in_a_batch(name, pa.array(cells, pa.string())) == [alone(name, cell) for cell in cells]
