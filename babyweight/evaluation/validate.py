"""The validation step: prove that a moved copy of the export behaves as the trained model did."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf
from upath import UPath

from babyweight.errors import UserError
from babyweight.export.examples import example_instances
from babyweight.export.instances import clean_columns
from babyweight.export.saved_model import SavedModel, cause_of, moved_copy
from babyweight.export.signature import SIGNATURE, input_names, input_specs, output_name
from babyweight.feature_types import Category, Date, Feature, Number
from babyweight.problem import UID, Target
from babyweight.runs.home import MODEL, PROBE
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.stored import Check

_EXAMPLES = 32
_ROUNDING = 2e-5
"""The share of the largest value by which float32 sums in another order may differ."""


def validate(run: UPath) -> Validated:
    """Raise at the first check that fails, because the later ones rely on it."""
    features = Preprocessed.load(run).problem.features
    model = SavedModel(run / MODEL)
    instances = example_instances(features, _EXAMPLES)
    columns = clean_columns(instances, features)
    checks = []
    for check in _checks(run, model, features, columns):
        if not check.passed:
            raise UserError(f"The exported model is invalid. {check}.")
        checks.append(check)
    predictions = model.call(columns).tolist()
    return Validated(checks=checks, instances=instances, predictions=predictions).save(run)


def _checks(
    run: UPath, model: SavedModel, features: Sequence[Feature], columns: dict[str, list[Any]]
) -> Iterator[Check]:
    target = model.problem.target
    output = output_name(target)
    outputs = {
        UID: tf.TensorSpec([None], tf.string),
        output: tf.TensorSpec([None], tf.float32),
    }
    found_inputs = model.signature.structured_input_signature[1]
    yield _same_tensors("Signature inputs", found_inputs, input_specs(features))
    yield _same_tensors("Signature outputs", model.signature.structured_outputs, outputs)

    answer = _call(model, columns)
    returned = [uid.decode() for uid in answer[UID]]
    changed = sum(ours != theirs for ours, theirs in zip(columns[UID], returned, strict=False))
    yield _none("Changed uids", changed + abs(len(returned) - len(columns[UID])))

    unseen = {
        feature.name: ["never seen before"] * _EXAMPLES
        for feature in features
        if isinstance(feature, Category) and (feature.lenient or not feature.labels)
    }
    values = np.concatenate([answer[output], _call(model, columns | unseen)[output]])
    impossible = ~target.model_copy(update={"whole": False}).accepts(values)
    yield _none("Impossible predictions for rare and unseen values", impossible.sum())
    yield _none("Impossible values answered", _answered_impossible(model, features, columns))

    with (run / f"{PROBE}.parquet").open("rb") as file:
        probe = pq.read_table(file)
    # A declared range may be far wider than the real values, and would then excuse anything.
    largest = float(np.abs(probe[target.name].to_numpy()).max())
    close = partial(_close, target, largest)

    with moved_copy(run / MODEL) as folder:
        served = _as_tf_serving(folder, output, _inputs(model, columns))
    yield close("Loaded as TF Serving does, largest difference", served, answer[output])

    trained = np.array(Trained.load(run).probe_predictions)
    yield close("Raw against transformed rows, largest difference", model.score(probe), trained)


def _inputs(model: SavedModel, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: columns[column] for column, name in input_names(model.features).items()}


def _call(model: SavedModel, columns: dict[str, list[Any]]) -> dict[str, np.ndarray]:
    specs = model.signature.structured_input_signature[1]
    inputs = {n: tf.constant(x, specs[n].dtype) for n, x in _inputs(model, columns).items()}
    try:
        return {name: values.numpy() for name, values in model.signature(**inputs).items()}
    except tf.errors.OpError as error:
        raise UserError(f"The exported model fails on valid input: {cause_of(error)}") from None


def _answered_impossible(
    model: SavedModel, features: Sequence[Feature], columns: dict[str, list]
) -> int:
    answered = 0
    for feature in features:
        for value in _impossible_values(feature):
            try:
                model.call(columns | {feature.name: [value, *columns[feature.name][1:]]})
                answered += 1
            except tf.errors.InvalidArgumentError:
                pass
    return answered


def _impossible_values(feature: Feature) -> Iterator[Any]:
    if isinstance(feature, Number):
        yield feature.minimum - max(abs(feature.minimum) / 1000, 1)
        yield feature.maximum + max(abs(feature.maximum) / 1000, 1)
    if isinstance(feature, Date):
        yield "2025-13-01"
    if not feature.accepts_missing:
        yield feature.blank


def _as_tf_serving(folder: Path, output: str, inputs: dict[str, list[Any]]) -> np.ndarray:
    """Through a session, where a variable or table that the export did not track goes missing."""
    try:
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], str(folder))
            signature = graph.signature_def[SIGNATURE]
            feed = {tensor.name: inputs[name] for name, tensor in signature.inputs.items()}
            return session.run(signature.outputs[output].name, feed)
    except tf.errors.OpError as error:
        raise UserError(f"The model would not run in TF Serving: {cause_of(error)}") from None


def _same_tensors(name: str, found: dict[str, Any], expected: dict[str, Any]) -> Check:
    def describe(specs: dict[str, Any]) -> str:
        return ", ".join(f"{n} {s.dtype.name} {s.shape}" for n, s in sorted(specs.items()))

    passed = describe(found) == describe(expected)
    limit = "as declared" if passed else describe(expected)
    return Check(name=name, passed=passed, value=describe(found), limit=limit)


def _none(name: str, count: int) -> Check:
    return Check(name=name, passed=not count, value=str(count), limit="0")


def _close(
    target: Target, largest: float, name: str, found: np.ndarray, expected: np.ndarray
) -> Check:
    gap = float(np.abs(found - expected).max())
    limit = min(target.tolerance, max(largest, float(np.abs(expected).max())) * _ROUNDING)
    value = target.amount(gap, 2)
    return Check(name=name, passed=gap <= limit, value=value, limit=target.amount(limit, 2))
