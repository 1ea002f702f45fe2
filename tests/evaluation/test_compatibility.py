import pytest

from babyweight.export.compatibility import incompatibilities
from babyweight.feature_types import Category, Number

AGE = Number(name="x", minimum=10, maximum=60)
SEX = Category(name="x", labels={"a": (), "b": ()}, default="a", required=False)


@pytest.mark.parametrize(
    ("before", "after", "problem"),
    [
        ([], [AGE], "is newly required"),
        ([], [SEX], None),
        ([AGE], [], None),
        ([AGE], [AGE.model_copy(update={"maximum": 70})], None),
        ([AGE], [AGE.model_copy(update={"maximum": 50})], "narrower"),
        ([AGE], [SEX], "changed its type"),
        ([SEX], [Category(name="x", labels={"a": ()}, default="a", required=False)], "refuses"),
    ],
)
def test_which_changes_break_callers(before, after, problem):
    found = incompatibilities(before, after)
    assert [problem in message for message in found] == ([True] if problem else [])
