"""Save the network behind its transform, as a SavedModel that takes raw values."""

from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras

from babyweight.export.declarations import write_problem
from babyweight.export.signature import SIGNATURE, input_specs
from babyweight.feature_types import Category, Feature, Number
from babyweight.problem import UID, Problem
from babyweight.training.network import predict


def export(
    network: keras.Model,
    transform: tft.TFTransformOutput,
    problem: Problem,
    folder: Path,
) -> None:
    features, target = problem.features, problem.target
    # Tracking the variables and not the Keras model spares tracing every layer twice more.
    module = tf.Module()
    module.weights = list(network.variables)
    module.transform = transform.transform_features_layer()
    module.spellings = {f.name: _spelling_table(f) for f in features if isinstance(f, Category)}

    def serve(**raw: tf.Tensor) -> dict[str, tf.Tensor]:
        clean = {
            feature.name: _checked_number(feature, raw[feature.name])
            if isinstance(feature, Number)
            else _checked_label(feature, raw[feature.name], module.spellings[feature.name])
            for feature in features
        }
        return {UID: raw[UID], target.prediction: predict(network, target, module.transform(clean))}

    signature = tf.function(serve, autograph=False).get_concrete_function(**input_specs(features))
    tf.saved_model.save(module, str(folder), signatures={SIGNATURE: signature})
    write_problem(problem, folder)


def _spelling_table(feature: Category) -> tf.lookup.StaticHashTable:
    spellings = feature.spellings
    pairs = tf.lookup.KeyValueTensorInitializer(list(spellings), list(spellings.values()))
    return tf.lookup.StaticHashTable(pairs, (feature.lenient and feature.default) or "")


def _checked_label(
    feature: Category, values: tf.Tensor, spellings: tf.lookup.StaticHashTable
) -> tf.Tensor:
    distinct, positions = tf.unique(values)
    labels = spellings.lookup(tf.strings.lower(tf.strings.strip(distinct)))
    return tf.gather(_asserted(feature, labels != "", labels), positions)


def _checked_number(feature: Number, values: tf.Tensor) -> tf.Tensor:
    if feature.default is not None:
        values = tf.where(tf.math.is_nan(values), feature.default, values)
    return _asserted(feature, feature.accepts(values), values)


def _asserted(feature: Feature, accepted: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    # The values depend on the assertion, so that no runtime can prune it away.
    check = tf.debugging.Assert(tf.reduce_all(accepted), [f"{feature.name} {feature.rule}"])
    with tf.control_dependencies([check]):
        return tf.identity(values)
