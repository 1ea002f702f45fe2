import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss

from babyweight.data.rows import HASH
from babyweight.evaluation.evaluate import evaluate
from babyweight.evaluation.moments import SlicedMoments
from babyweight.export.parameters import Parameters
from babyweight.serving.model import Model
from babyweight.storage import locate


def jackknife_error(values, clusters):
    """The standard error of the mean, from the means with each cluster left out in turn."""
    means = [values[clusters != cluster].mean() for cluster in np.unique(clusters)]
    return np.std(means) * np.sqrt(len(means) - 1)


def moments_of(values, clusters):
    """Of rows that are all in one slice."""
    moments = SlicedMoments([1], ["x"])
    moments.add([np.zeros(len(values), np.intp)], np.array(clusters), {"x": np.array(values)})
    return moments.of(0, 0)["x"]


def test_the_scores_equal_numpy_on_every_row_through_each_signature(trained, shelf, model):
    scores = evaluate(trained, ("rough", locate(shelf.folder / "rough")))

    rows = pq.read_table([str(path) for path in trained.glob("raw/eval-*")]).to_pydict()
    ours, theirs = (
        (scorer.call(rows) - np.array(rows["weight_pounds"])) ** 2
        for scorer in (model, Model(shelf.folder / "rough"))
    )
    bounds = model.outputs(rows, Parameters(interval=0.8))
    [twins] = [errors for errors in scores.slices if errors.name == "plurality 2 to under 3"]
    for errors, chosen in ((scores.overall, slice(None)), (twins, np.equal(rows["plurality"], 2))):
        difference = (ours - theirs)[chosen]
        assert errors.rows == len(difference)
        assert errors.challenger.mean == pytest.approx(ours[chosen].mean())
        assert errors.live.mean == pytest.approx(theirs[chosen].mean())
        residuals = (model.call(rows) - np.array(rows["weight_pounds"]))[chosen]
        assert (errors.bias, errors.mae) == pytest.approx(
            (residuals.mean(), np.abs(residuals).mean())
        )
        low, high, actual = (
            np.array(column, float)[chosen]
            for column in (bounds["weight_low"], bounds["weight_high"], rows["weight_pounds"])
        )
        assert errors.coverage.mean == pytest.approx(np.mean((low <= actual) & (actual <= high)))
        assert errors.coverage_at_least < errors.coverage.mean < errors.coverage_at_most
        assert errors.interval_width == pytest.approx(np.mean(high - low))
        losses = [mean_pinball_loss(actual, q, alpha=a) for q, a in ((low, 0.1), (high, 0.9))]
        assert errors.pinball_loss == pytest.approx(np.mean(losses))
        clusters = np.array(rows[HASH], np.uint64)[chosen]
        assert errors.over_live.standard_error == pytest.approx(
            jackknife_error(difference, clusters), rel=1e-3
        )
    sliced = {errors.name.split()[0] for errors in scores.slices}
    assert sliced == {"is_male", "mother_race", "mother_age", "plurality", "gestation_weeks"}


@pytest.mark.parametrize("copies", [1, 4])
def test_copies_of_a_row_add_no_certainty(copies):
    values = np.random.default_rng(0).normal(size=30)
    estimate = moments_of(values.repeat(copies), np.arange(30).repeat(copies)).estimate()
    assert estimate.standard_error == pytest.approx(pd.Series(values).sem())


def test_the_standard_error_of_unequal_clusters_in_a_worked_example():
    # The clusters' sums are -2, 2 and 0 from what a mean of 3 gives: 8 * (3 / 2) / 6**2 is 1 / 3.
    estimate = moments_of([1.0, 3, 5, 2, 2, 5], [0, 0, 1, 2, 2, 2]).estimate()
    assert (estimate.mean, estimate.standard_error**2) == pytest.approx((3, 1 / 3))


def test_intervals_hold_when_equal_rows_share_a_split():
    """Over many splits of one table, the mean varies as much as its standard error says."""
    random = np.random.default_rng(0)
    sizes, values = random.geometric(0.04, 3000), random.normal(size=3000)
    estimates = []
    for _ in range(200):
        chosen = np.flatnonzero(random.random(len(sizes)) < 0.3)
        clusters = np.repeat(chosen, sizes[chosen])
        estimates.append(moments_of(values[clusters], clusters).estimate())
    reported = np.mean([estimate.standard_error for estimate in estimates])
    assert 0.7 < np.std([estimate.mean for estimate in estimates]) / reported < 1.1
    assert reported > 5 / np.sqrt(len(clusters)), (
        "as if the rows were independent, it would be far less"
    )


@given(st.integers(0, 1000))
def test_each_slice_is_estimated_as_if_its_rows_were_alone(seed):
    """Whether or not a slicing divides clusters, and with values missing."""
    random = np.random.default_rng(seed)
    clusters = random.integers(0, 60, 300)
    values = np.where(random.random(300) < 0.1, np.nan, random.normal(size=300))
    slicings = [clusters % 2, random.integers(0, 2, 300), clusters // 30]
    moments = SlicedMoments([2, 2, 2], ["estimated"])
    for batch in (clusters < 20, clusters >= 20):
        measures = dict.fromkeys(("estimated", "plain"), values[batch])
        moments.add([slices[batch] for slices in slicings], clusters[batch], measures)
    for number, slices in enumerate(slicings):
        found, chosen = moments.of(number, 1), (slices == 1) & ~np.isnan(values)
        alone = moments_of(values[chosen], clusters[chosen]).estimate()
        assert found["plain"].mean == pytest.approx(values[chosen].mean())
        assert found["estimated"].estimate().standard_error == pytest.approx(alone.standard_error)
