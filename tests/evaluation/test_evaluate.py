import numpy as np
import pyarrow.parquet as pq
import pytest

from babyweight.evaluation.evaluate import evaluate
from babyweight.export.compatibility import incompatibilities
from babyweight.feature_types import Category, Number
from babyweight.serving.model import Model
from babyweight.storage import locate


def test_the_scores_equal_numpy_on_every_row_through_each_signature(trained, shelf, model):
    scores = evaluate(trained, ("rough", locate(shelf.folder / "rough")))

    rows = pq.read_table([str(path) for path in trained.glob("raw/eval-*")]).to_pydict()
    ours, theirs = (
        (scorer.call(rows) - np.array(rows["weight_pounds"])) ** 2
        for scorer in (model, Model(shelf.folder / "rough"))
    )
    [twins] = [errors for errors in scores.slices if errors.name == "plurality 2 to under 3"]
    for errors, chosen in ((scores.overall, slice(None)), (twins, np.equal(rows["plurality"], 2))):
        difference = (ours - theirs)[chosen]
        assert errors.rows == len(difference)
        assert errors.challenger.mean == pytest.approx(ours[chosen].mean())
        assert errors.live.mean == pytest.approx(theirs[chosen].mean())
        assert errors.over_live.standard_error == pytest.approx(
            difference.std(ddof=1) / len(difference) ** 0.5
        )
    sliced = {errors.name.split()[0] for errors in scores.slices}
    assert sliced == {"is_male", "mother_race", "mother_age", "plurality", "gestation_weeks"}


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
