"""Save the networks behind their transform, as a SavedModel that takes raw values."""

from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft

from babyweight.export.declarations import write_declarations
from babyweight.export.parameters import MAX_INTERVAL, MIN_INTERVAL
from babyweight.export.signature import (
    DISTRIBUTION,
    SIGNATURE,
    distribution_names,
    input_names,
    input_specs,
    output_name,
    parameter_specs,
)
from babyweight.feature_types import LABEL_REWRITES, Category, Date, Feature, Number
from babyweight.problem import UID, Problem
from babyweight.runs.records.model import Declarations
from babyweight.training.network import Network
from babyweight.training.quantiles import QuantileNetwork

_DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r" ([01]\d|2[0-3]):[0-5]\d:[0-5]\d"
_INTERVAL = Number(name="interval", minimum=MIN_INTERVAL, maximum=MAX_INTERVAL)
_STATE = (tf.saved_model.experimental.TrackableResource, tf.saved_model.Asset, tf.Variable)


def export(
    network: Network,
    quantiles: QuantileNetwork,
    transform: tft.TFTransformOutput,
    problem: Problem,
    folder: Path,
) -> None:
    features, names = problem.features, input_names(problem.features)
    layer = transform.transform_features_layer()
    # Saving a Keras object traces it several times more, so only what it holds is tracked.
    module = tf.Module()
    module.weights = [*network.model.variables, *quantiles.model.variables]
    module.transform = [
        part for part in tf.train.TrackableView(layer).descendants() if isinstance(part, _STATE)
    ]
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

    @tf.function(autograph=False)
    def shared(*raw: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        clean = {f.name: checked(f, values) for f, values in zip(features, raw, strict=True)}
        transformed = layer(clean)
        return transformed, network.standardized_mean(transformed)

    def predict(**raw: tf.Tensor) -> dict[str, tf.Tensor]:
        _, means = shared(*(raw[names[feature.name]] for feature in features))
        return {UID: raw[UID], output_name(problem.target): network.in_target_unit(means)}

    def distribution(**raw: tf.Tensor) -> dict[str, tf.Tensor]:
        transformed, means = shared(*(raw[names[feature.name]] for feature in features))
        interval, below = (raw[name] for name in parameter_specs(features))
        rows = quantiles.distributions(transformed, means)
        outputs = (
            network.in_target_unit(means),
            *quantiles.bounds(rows, _checked_number(_INTERVAL, interval)),
            quantiles.chance_below(
                rows, _asserted("below must be a number", ~tf.math.is_nan(below), below)
            ),
        )
        return {UID: raw[UID]} | dict(zip(distribution_names(problem.target), outputs, strict=True))

    specs = input_specs(features)
    signatures = {
        SIGNATURE: tf.function(predict, autograph=False).get_concrete_function(**specs),
        DISTRIBUTION: tf.function(distribution, autograph=False).get_concrete_function(
            **specs, **parameter_specs(features)
        ),
    }
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)
    write_declarations(Declarations(problem=problem, has_intervals=True), folder)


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
    return _asserted(_rule(feature), labels != "", labels)


def _checked_date(feature: Date, texts: tf.Tensor) -> tf.Tensor:
    pattern = _DAY + _TIME if feature.with_time else _DAY
    if feature.nullable:
        pattern = f"({pattern})?"
    return _asserted(_rule(feature), tf.strings.regex_full_match(texts, pattern), texts)


def _checked_number(feature: Number, values: tf.Tensor) -> tf.Tensor:
    if feature.default is not None:
        values = tf.where(tf.math.is_nan(values), feature.default, values)
    accepted = feature.accepts(values)
    if feature.nullable:
        accepted |= tf.math.is_nan(values)
    return _asserted(_rule(feature), accepted, values)


def _rule(feature: Feature) -> str:
    return f"{feature.name} {feature.rule}"


def _asserted(rule: str, accepted: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    # The values depend on the assertion, so that no runtime can prune it away.
    check = tf.debugging.Assert(tf.reduce_all(accepted), [rule])
    with tf.control_dependencies([check]):
        return tf.identity(values)
