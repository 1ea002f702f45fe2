"""Intervals and chances, against distributions that are known."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.transformed_rows import TransformedRows
from babyweight.errors import UserError
from babyweight.export.declarations import write_declarations
from babyweight.export.examples import example_instances
from babyweight.export.instances import clean_columns
from babyweight.export.parameters import Parameters
from babyweight.export.saved_model import SavedModel
from babyweight.export.signature import DISTRIBUTION, distribution_names, parameter_specs
from babyweight.feature_types import Number
from babyweight.features import FEATURES, PROBLEM
from babyweight.problem import Problem, Target
from babyweight.runs.records.model import Declarations
from babyweight.settings import Settings
from babyweight.training.aggregation import AggregatedRows
from babyweight.training.binned import BINS
from babyweight.training.fit import fit
from babyweight.training.inputs import compute_statistics
from babyweight.training.network import build_network
from babyweight.training.normal_scores import NormalScores
from babyweight.training.quantiles import QuantileNetwork

COLUMNS = clean_columns(example_instances(FEATURES, 64), FEATURES)
LEVELS, THRESHOLDS = st.floats(0.5, 0.98), st.floats(allow_nan=False, allow_infinity=False)

TARGETS = {
    "skewed": lambda x, random: np.exp(x + (0.2 + x / 2) * random.normal(size=len(x))),
    "two peaks": lambda x, random: (
        4.0 * (random.random(len(x)) < x) + random.normal(0, 0.5, len(x))
    ),
    "often zero": lambda x, random: (random.random(len(x)) < x) * random.gamma(3, size=len(x)),
    "counts": lambda x, random: random.poisson(0.5 + 2 * x),
}


@pytest.mark.parametrize(
    ("kind", "threshold"), [("skewed", 1.5), ("two peaks", 2), ("often zero", 1e-6), ("counts", 2)]
)
def test_a_known_distribution_is_learned_from_aggregated_rows(kind, threshold, tmp_path):
    random, places = np.random.default_rng(0), np.linspace(0.1, 0.9, 5, dtype=np.float32)
    place = random.integers(0, len(places), 30_000)
    targets = TARGETS[kind](places[place], random).astype("f")
    batch = TransformedRows({"x": places}, place, targets, np.ones(len(place), bool))
    rows = AggregatedRows([batch], len(place), {"x": np.float32}, 0, tmp_path)
    assert rows.size == len(places)
    problem = Problem(
        target=Target(name="y", minimum=-1e3, maximum=1e3),
        features=(Number(name="x", minimum=0, maximum=1),),
        network="wide_and_deep",
        split_by=("y",),
    )
    statistics, settings = compute_statistics(rows, [], BINS), Settings(epochs=10)
    network = fit(build_network(problem, statistics, settings), rows, settings).network
    quantiles = QuantileNetwork(network, statistics, rows.sample, 0)

    asked = {"x": tf.constant(places)}
    found = quantiles.distributions(asked, network.standardized_mean(asked))
    unseen = np.stack([TARGETS[kind](np.full(50_000, x), random) for x in places], 1)
    chances = quantiles.chance_below(found, tf.constant([threshold], tf.float32))
    # Between two peaks and at the end of a tie, the quantiles bend sharply and are hardest to fit.
    tolerance = 0.06 if kind in ("two peaks", "often zero") else 0.04
    np.testing.assert_allclose(chances, (unseen < threshold).mean(0), atol=tolerance)
    for interval in (0.5, 0.8, 0.98):
        bounds = quantiles.bounds(found, tf.constant([interval]))
        for bound, share in zip(bounds, ((1 - interval) / 2, (1 + interval) / 2), strict=True):
            slack = 0.08 * np.sqrt(share * (1 - share))
            assert (unseen < bound.numpy()).mean(0).max() < share + slack
            assert (unseen <= bound.numpy()).mean(0).min() > share - slack


@given(st.lists(st.floats(-1e9, 1e9, width=32) | st.sampled_from([0, 1]), min_size=1, max_size=300))
def test_any_targets_come_back_from_their_scores(values):
    targets = np.array(values, np.float32)
    targets[np.abs(targets) < 1e-30] = 0  # TensorFlow flushes the very smallest to zero.
    scale = NormalScores(targets)
    scores = scale.of_targets(targets, np.random.default_rng(0))
    np.testing.assert_allclose(scale.to_values(scores), targets, atol=1e-4 * np.ptp(targets))
    assert (scale.below(targets).numpy() <= scores).all()


@given(st.lists(LEVELS, min_size=2, max_size=2), st.lists(THRESHOLDS, min_size=2, max_size=2))
def test_bounds_never_cross_and_chances_never_fall(model, levels, thresholds):
    less, more = (
        model.outputs(COLUMNS, Parameters(*pair))
        for pair in zip(sorted(levels), sorted(thresholds), strict=True)
    )
    bounds = (more["weight_low"], less["weight_low"], less["weight_high"], more["weight_high"])
    chances = (0, less["chance_below"], more["chance_below"], 1)
    for rising in (bounds, np.broadcast_arrays(*chances)):
        assert (np.diff(rising, axis=0) >= 0).all()
    assert less["weight"].tolist() == model.call(COLUMNS).tolist()


def test_the_chance_below_a_bound_is_its_level(model):
    usual = {"is_male": ["True"], "mother_race": ["White"], "mother_age": [30], "plurality": [2]}
    usual["gestation_weeks"] = [33]
    _, low, high = model.outputs(usual, Parameters(interval=0.9)).values()
    chances = [
        model.outputs(usual, Parameters(below=x.item()))["chance_below"] for x in (low, high)
    ]
    assert np.ravel(chances) == pytest.approx([0.05, 0.95], abs=1e-4)


def test_only_what_is_asked_for_is_given(model, shelf):
    plain = SavedModel(shelf.folder / "good")
    for parameters, names in {
        Parameters(): ["weight"],
        Parameters(below=0): ["weight", "chance_below"],
        Parameters(interval=0.5): ["weight", "weight_low", "weight_high"],
    }.items():
        outputs = model.outputs(COLUMNS, parameters)
        assert list(outputs) == names
        np.testing.assert_equal(outputs, plain.outputs(COLUMNS, parameters))


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        *(({"interval": x}, "interval must be") for x in (0, 0.49, 0.99, 80, "0.8", True, np.nan)),
        *(({"below": x}, "below must be") for x in (np.inf, np.nan, 10**400, "5", [5])),
        ([0.8], "parameters must be an object"),
    ],
)
def test_bad_parameters_are_refused(given, complaint):
    with pytest.raises(UserError, match=complaint):
        Parameters.from_json(given)


@pytest.mark.parametrize(("name", "value"), [("interval", 80.0), ("below", np.nan)])
def test_the_signature_alone_refuses_bad_parameters(model, name, value):
    inputs = {f.name: COLUMNS[f.name] for f in FEATURES} | {"uid": COLUMNS["uid"]}
    inputs |= {"interval": [0.8], "below": [5.0], name: [value]}
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name} must be"):
        model.signatures[DISTRIBUTION](**{key: tf.constant(x) for key, x in inputs.items()})


def test_the_signatures_own_names_give_way_to_a_tables():
    features = [Number(name=name, minimum=0, maximum=1) for name in ("interval", "interval_")]
    assert list(parameter_specs(features)) == ["interval__", "below"]
    assert len(set(distribution_names(Target(name="chance_below", minimum=0, maximum=1)))) == 4


def test_a_model_of_an_earlier_version_says_that_it_has_no_intervals(trained, model):
    write_declarations(Declarations(problem=PROBLEM), trained / "model/1")
    earlier = SavedModel(trained)
    assert earlier.call(COLUMNS).tolist() == model.call(COLUMNS).tolist()
    with pytest.raises(UserError, match="This model has no intervals"):
        earlier.outputs(COLUMNS, Parameters(below=5))
