"""The validation step: prove that a moved copy of the export behaves as the trained model did."""

from collections.abc import Iterator, Sequence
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
from babyweight.export.signature import SIGNATURE, input_specs
from babyweight.feature_types import Category, Feature, Number
from babyweight.problem import UID
from babyweight.runs.home import MODEL, PROBE
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.stored import Check

TOLERANCE_POUNDS = 1e-4
_EXAMPLES = 32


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
    outputs = {
        UID: tf.TensorSpec([None], tf.string),
        target.prediction: tf.TensorSpec([None], tf.float32),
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
        if isinstance(feature, Category) and feature.lenient
    }
    weights = np.concatenate(
        [answer[target.prediction], _call(model, columns | unseen)[target.prediction]]
    )
    yield _none("Impossible weights for rare and unseen values", (~target.accepts(weights)).sum())
    yield _none("Impossible values answered", _answered_impossible(model, features, columns))

    with moved_copy(run / MODEL) as folder:
        served = _as_tf_serving(folder, target.prediction, columns)
    yield _close("Loaded as TF Serving does, largest difference", served, answer[target.prediction])

    with (run / f"{PROBE}.parquet").open("rb") as file:
        from_raw = model.score(pq.read_table(file))
    trained = np.array(Trained.load(run).probe_predictions)
    yield _close("Raw against transformed rows, largest difference", from_raw, trained)


def _call(model: SavedModel, columns: dict[str, list[Any]]) -> dict[str, np.ndarray]:
    specs = model.signature.structured_input_signature[1]
    inputs = {name: tf.constant(columns[name], spec.dtype) for name, spec in specs.items()}
    try:
        return {name: values.numpy() for name, values in model.signature(**inputs).items()}
    except tf.errors.OpError as error:
        raise UserError(f"The exported model fails on valid input: {cause_of(error)}") from None


def _answered_impossible(
    model: SavedModel, features: Sequence[Feature], columns: dict[str, list]
) -> int:
    answered = 0
    for feature in features:
        if not isinstance(feature, Number):
            continue
        missing = [np.nan] if feature.default is None else []
        for value in (feature.minimum - 1, feature.maximum + 1, *missing):
            try:
                model.call(columns | {feature.name: [value, *columns[feature.name][1:]]})
                answered += 1
            except tf.errors.InvalidArgumentError:
                pass
    return answered


def _as_tf_serving(folder: Path, output: str, columns: dict[str, list[Any]]) -> np.ndarray:
    """Through a session, where a variable or table that the export did not track goes missing."""
    try:
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], str(folder))
            signature = graph.signature_def[SIGNATURE]
            feed = {tensor.name: columns[name] for name, tensor in signature.inputs.items()}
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


def _close(name: str, found: np.ndarray, expected: np.ndarray) -> Check:
    gap = float(np.abs(found - expected).max())
    limit = f"{TOLERANCE_POUNDS:g} lb"
    return Check(name=name, passed=gap <= TOLERANCE_POUNDS, value=f"{gap:.2g} lb", limit=limit)
