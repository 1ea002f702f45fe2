"""The gate's rules, over more score patterns than training could produce."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.features import PROBLEM
from babyweight.release.gate import judge
from babyweight.runs.records.scores import Estimate, Evaluated, SliceErrors
from babyweight.settings import Settings


def errors(name, difference, standard_error):
    return SliceErrors(
        name=name,
        rows=1000,
        challenger=Estimate(mean=1 + difference, standard_error=0.02),
        live=Estimate(mean=1, standard_error=0.02),
        over_live=Estimate(mean=difference, standard_error=standard_error),
        over_baseline=Estimate(mean=-0.7, standard_error=0.03),
    )


def verdict(overall, slices=(), live_age=0, **more):
    scores = Evaluated(
        compared_with="live",
        overall=overall,
        slices=slices,
        calibration=[],
        incompatibilities=[],
        **more,
    )
    return judge(scores, PROBLEM.target, Settings(), live_age)


@given(difference=st.floats(-0.2, 0.2), noise=st.floats(0, 0.2), age=st.sampled_from([0, 29, 30]))
def test_a_release_needs_a_worthwhile_gain_or_an_old_live_model(difference, noise, age):
    outcome = verdict(errors("all", difference, noise), live_age=age).outcome
    least_gain = -difference - 1.96 * noise  # Of the squared error, so twice that of the RMSE.
    if difference >= 0 or (least_gain < 0.003 and age < 30):
        assert outcome != "released"
    if least_gain > 0.0041 or (difference < -1e-9 and age == 30):
        assert outcome == "released"
    if 0 <= difference < 1.9 * noise + 0.003:
        assert outcome == "tied"


def test_small_losses_on_a_slice_do_not_pile_up():
    better, twins, outcomes = errors("all", -0.02, 0.001), errors("twins", 0.03, 0.001), []
    for _ in range(2):
        outcomes.append(verdict(better, [twins]))
        twins = twins.model_copy(update={"carried": twins.over_releases})
    assert [each.outcome for each in outcomes] == ["released", "rejected"]
    assert "over this and earlier releases for twins" in outcomes[1].reason
    recovering = errors("twins", -0.001, 0.001).model_copy(update={"carried": twins.carried})
    assert verdict(better, [recovering]).outcome == "released"


def test_noise_in_many_slices_rarely_rejects_an_equal_model():
    random = np.random.default_rng(0)
    outcomes = [
        verdict(
            errors("all", -0.01, 0.001),
            [errors(str(n), random.normal(0, 0.15), 0.15) for n in range(30)],
        ).outcome
        for _ in range(300)
    ]
    assert outcomes.count("rejected") / len(outcomes) < 0.05


def covering(share, rows, name="all", at_least=None):
    return errors(name, -0.02, 0.001).model_copy(
        update={
            "coverage": Estimate(mean=share, standard_error=0),
            "coverage_at_least": share if at_least is None else at_least,
            "coverage_at_most": share,
            "effective_rows": rows,
        }
    )


@pytest.mark.parametrize(
    ("overall", "twins", "failed"),
    [
        (covering(0.76, 20_000), covering(0.7, 700, "twins"), None),
        (covering(0.72, 20_000), covering(0.8, 700, "twins"), "interval: 72.0%"),
        (covering(0.88, 20_000), covering(0.8, 700, "twins"), "interval: 88.0%"),
        (covering(0.8, 20_000), covering(0.55, 700, "twins"), "interval for twins: 55.0%"),
        (covering(0.66, 150), covering(0.5, 30, "twins"), None),
        (covering(0.5, 150), covering(0.5, 30, "twins"), "interval: 50.0%"),
        (covering(0.97, 20_000, at_least=0.3), covering(1, 700, "twins"), None),
        (covering(0.8, 20_000), covering(0, 1, "copies of one row"), None),
    ],
)
def test_only_intervals_that_are_clearly_off_are_rejected(overall, twins, failed):
    found = verdict(overall, [twins])
    assert found.outcome == ("rejected" if failed else "released")
    assert (failed or "") in found.reason


def test_the_first_model_with_intervals_need_only_measure_better():
    assert verdict(errors("all", -1e-4, 0.001), adds_intervals=True).outcome == "released"
    tied = verdict(errors("all", 1e-4, 0.001), adds_intervals=True)
    assert (tied.outcome, "has no intervals" in tied.reason) == ("tied", True)
