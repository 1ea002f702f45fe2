import numpy as np
import tensorflow as tf

from babyweight.feature_types import Number
from babyweight.problem import Problem, Target
from babyweight.settings import Settings
from babyweight.training.binned import BINS
from babyweight.training.inputs import NumberStatistics, Statistics
from babyweight.training.network import build_network


def test_a_prediction_never_jumps_and_is_level_beyond_the_training_range():
    """Otherwise the last bit of a transformed value, which may differ in serving, would matter."""
    edges = {"many": np.linspace(1, 2, BINS + 1), "two": np.array([1.0, 2.0]), "one": np.ones(1)}
    numbers = {name: NumberStatistics(1.5, 0.3, q[0], q[-1], q) for name, q in edges.items()}
    problem = Problem(
        target=Target(name="y", minimum=-1e3, maximum=1e3),
        features=tuple(Number(name=name, minimum=0, maximum=9) for name in edges),
        split_by=("y",),
    )
    network = build_network(problem, Statistics(100, 0, 1, numbers, {}), Settings())
    random = np.random.default_rng(0)
    network.model.set_weights([random.normal(0, 0.3, w.shape) for w in network.model.get_weights()])

    def predict(values):
        return network.predict(dict.fromkeys(edges, tf.constant(values, tf.float32))).numpy()

    at_edges = predict(edges["many"])
    assert np.ptp(at_edges) > 0.1
    for step in (-1e-6, 1e-6):
        np.testing.assert_allclose(predict(edges["many"] + step), at_edges, atol=1e-3)
    np.testing.assert_allclose(
        predict([-np.inf, 0, 3, np.inf]), at_edges[[0, 0, -1, -1]], atol=1e-5
    )
    assert np.isfinite(predict([np.nan])).all()
