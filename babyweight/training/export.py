"""Save the network behind its transform, as a SavedModel that takes raw values."""

from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft

from babyweight.export.declarations import write_problem
from babyweight.export.signature import SIGNATURE, input_names, input_specs, output_name
from babyweight.feature_types import LABEL_REWRITES, Category, Date, Feature, Number
from babyweight.problem import UID, Problem
from babyweight.training.network import Network

_DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r" ([01]\d|2[0-3]):[0-5]\d:[0-5]\d"


def export(
    network: Network, transform: tft.TFTransformOutput, problem: Problem, folder: Path
) -> None:
    features, names = problem.features, input_names(problem.features)
    # Tracking the variables and not the Keras model spares tracing every layer twice more.
    module = tf.Module()
    module.weights = list(network.model.variables)
    module.transform = transform.transform_features_layer()
    module.spellings = {
        names[f.name]: _spelling_table(f) for f in features if isinstance(f, Category) and f.labels
    }

    def checked(feature: Feature, values: tf.Tensor) -> tf.Tensor:
        if isinstance(feature, Number):
            return _checked_number(feature, values)
        distinct, positions = tf.unique(values)
        texts = tf.strings.strip(distinct)
        if isinstance(feature, Date):
            return tf.gather(_checked_date(feature, texts), positions)
        spellings = module.spellings.get(names[feature.name])
        return tf.gather(_checked_label(feature, texts, spellings), positions)

    def serve(**raw: tf.Tensor) -> dict[str, tf.Tensor]:
        clean = {feature.name: checked(feature, raw[names[feature.name]]) for feature in features}
        return {
            UID: raw[UID],
            output_name(problem.target): network.predict(module.transform(clean)),
        }

    signature = tf.function(serve, autograph=False).get_concrete_function(**input_specs(features))
    tf.saved_model.save(module, str(folder), signatures={SIGNATURE: signature})
    write_problem(problem, folder)


def _spelling_table(feature: Category) -> tf.lookup.StaticHashTable:
    spellings = feature.spellings | {label: label for label in feature.labels}
    pairs = tf.lookup.KeyValueTensorInitializer(list(spellings), list(spellings.values()))
    return tf.lookup.StaticHashTable(pairs, "")


def _checked_label(
    feature: Category, texts: tf.Tensor, spellings: tf.lookup.StaticHashTable | None
) -> tf.Tensor:
    if spellings is None:
        labels = texts
        for rewrite in LABEL_REWRITES:
            labels = tf.strings.regex_replace(labels, *rewrite)
    else:
        exact = spellings.lookup(texts)
        labels = tf.where(exact != "", exact, spellings.lookup(tf.strings.lower(texts, "utf-8")))
    if feature.default and (feature.lenient or spellings is None):
        return tf.where(labels != "", labels, feature.default)
    if feature.nullable and spellings is None:
        return labels
    return _asserted(feature, labels != "", labels)


def _checked_date(feature: Date, texts: tf.Tensor) -> tf.Tensor:
    pattern = f"({_DAY}{_TIME * feature.with_time}){'?' * feature.nullable}"
    return _asserted(feature, tf.strings.regex_full_match(texts, pattern), texts)


def _checked_number(feature: Number, values: tf.Tensor) -> tf.Tensor:
    if feature.default is not None:
        values = tf.where(tf.math.is_nan(values), feature.default, values)
    accepted = feature.accepts(values)
    if feature.nullable:
        accepted |= tf.math.is_nan(values)
    return _asserted(feature, accepted, values)


def _asserted(feature: Feature, accepted: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    # The values depend on the assertion, so that no runtime can prune it away.
    check = tf.debugging.Assert(tf.reduce_all(accepted), [f"{feature.name} {feature.rule}"])
    with tf.control_dependencies([check]):
        return tf.identity(values)
