"""The gate's rules, over more score patterns than training could produce."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from babyweight.release.gate import judge
from babyweight.runs.ledger import Action, Event, Ledger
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


def verdict(overall, slices=()):
    scores = Evaluated(
        compared_with="live", overall=overall, slices=slices, calibration=[], incompatibilities=[]
    )
    return judge(scores, Settings())


@given(difference=st.floats(-0.2, 0.2), noise=st.floats(0, 0.2))
def test_nothing_ships_unless_it_measures_better(difference, noise):
    outcome = verdict(errors("all", difference, noise)).outcome
    if difference >= 0:
        assert outcome != "released"
    if difference < -1e-9:
        assert outcome == "released"
    if 0 <= difference < 1.9 * noise:
        assert outcome == "tied"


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


@given(st.lists(st.booleans(), max_size=12))
def test_rolling_back_never_returns_to_what_was_rolled_back(releases):
    ledger, standing = Ledger(), []
    for number, is_release in enumerate(releases):
        live = standing[-1] if standing else None
        if is_release:
            standing.append(str(number))
        elif len(standing) > 1:
            assert ledger.rollback_target(live) == standing[-2]
            standing.pop()
        else:
            assert ledger.rollback_target(live) is None
            continue
        action = Action.RELEASED if is_release else Action.ROLLED_BACK
        ledger.events.append(
            Event(action=action, run=standing[-1], replaced=live, reason="", by="")
        )
