"""The wide and deep network. Its inputs and their sizes come from the transform's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras

from babyweight.errors import UserError
from babyweight.problem import Problem, Target
from babyweight.settings.training import TrainingSettings

# Multiples of the `regularization` setting. The rarer a cell, the more its weight is held back.
_CATEGORY_PENALTY = 10
_CROSS_PENALTY = 100
_MAX_DEEP_CATEGORIES = 4
"""The deep part also sees categories this small: sex matters less at 24 weeks than at 40."""


@dataclass(frozen=True)
class Spread:
    """How a number is distributed over the training rows."""

    mean: float
    deviation: float
    lowest: float
    highest: float


def build_network(
    transform: tft.TFTransformOutput,
    problem: Problem,
    spreads: Mapping[str, Spread],
    births: float,
    settings: TrainingSettings,
) -> keras.Model:
    spec = transform.transformed_feature_spec()
    inputs = {
        name: keras.Input((), name=name, dtype=spec[name].dtype)
        for name in sorted(set(spec) - {problem.target.name})
    }
    sizes = {n: _categories(transform, n) for n, x in inputs.items() if not x.dtype.is_floating}
    numbers = [_standardized(x, spreads[name]) for name, x in inputs.items() if name not in sizes]
    categories = [(inputs[name], size) for name, size in sizes.items()]
    first, second = problem.crosses[0]
    cross = (inputs[first] * sizes[second] + inputs[second], sizes[first] * sizes[second])

    # Divided by the number of births, the penalty is a prior that evidence outweighs. What
    # training never saw stays at zero, which is the population's average.
    penalty = settings.regularization / births

    def table(indices: tf.Tensor, size: int, width: int, strength: float) -> tf.Tensor:
        regularizer = keras.regularizers.L2(penalty * strength)
        return keras.layers.Embedding(size, width, "zeros", regularizer)(indices)

    dense = partial(keras.layers.Dense, kernel_regularizer=keras.regularizers.L2(penalty))

    wide = [table(*category, 1, _CATEGORY_PENALTY) for category in categories]
    wide.append(table(*cross, 1, _CROSS_PENALTY))

    embedded = table(*cross, settings.embedding_size, _CROSS_PENALTY)
    one_hot = [tf.one_hot(x, size) for x, size in categories if size <= _MAX_DEEP_CATEGORIES]
    deep = tf.concat([tf.stack(numbers, 1), embedded, *one_hot], 1)
    for units in settings.hidden_units:
        deep = dense(units, "relu")(deep)

    mean = keras.initializers.Constant(spreads[problem.target.name].mean)
    deep = dense(1, kernel_initializer="zeros", bias_initializer=mean)(deep)
    linear = keras.layers.add([*wide, deep])[:, 0]
    # Straight at ordinary weights. Without the bend, the effects of twins, race and age add up to
    # less than nothing for the earliest births.
    return keras.Model(inputs, problem.target.floor + tf.nn.softplus(linear - problem.target.floor))


def predict(
    network: keras.Model, target: Target, transformed: Mapping[str, tf.Tensor]
) -> tf.Tensor:
    """The network's answer, kept within the weights that a birth can have."""
    weights = network({name: transformed[name] for name in network.input_names})
    return tf.minimum(weights, target.maximum)


def _standardized(values: tf.Tensor, spread: Spread) -> tf.Tensor:
    # Beyond the training range a ReLU network runs off in a straight line, so it stops there.
    values = tf.clip_by_value(values, spread.lowest, spread.highest)
    return (values - spread.mean) / (spread.deviation or 1.0)


def _categories(transform: tft.TFTransformOutput, name: str) -> int:
    try:
        return transform.num_buckets_for_transformed_feature(name)
    except (ValueError, KeyError):
        raise UserError(
            f"preprocessing_fn must make {name} a float, a bucket or a vocabulary index."
        ) from None
