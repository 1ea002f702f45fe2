"""The validation step: prove that a moved copy of the export behaves as the trained model did."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from upath import UPath

from babyweight.data.stored_rows import read_rows
from babyweight.errors import UserError
from babyweight.export.examples import example_instances
from babyweight.export.instances import clean_columns
from babyweight.export.parameters import (
    CHANCE_BELOW,
    CHANCE_TOLERANCE,
    MAX_INTERVAL,
    MIN_INTERVAL,
    PREDICTION_ONLY,
    Parameters,
)
from babyweight.export.saved_model import SavedModel, cause_of, moved_copy
from babyweight.export.signature import (
    DISTRIBUTION,
    SIGNATURE,
    distribution_names,
    input_names,
    input_specs,
    output_name,
    parameter_specs,
)
from babyweight.feature_types import Category, Date, Feature, Number
from babyweight.problem import UID, Target
from babyweight.runs.home import MODEL, PROBE
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.scores import CHECKED_INTERVAL
from babyweight.runs.records.stored import Check

_EXAMPLES = 32
_LEVELS = 5
_ROUNDING = 2e-5
"""The share of the largest value by which float32 sums in another order may differ."""


def validate(run: UPath, model: SavedModel | None = None) -> Validated:
    """Raise at the first check that fails, because the later ones rely on it.

    `model` is the run's export, if the caller has loaded it.
    """
    features = Preprocessed.load(run).problem.features
    model = model or SavedModel(run / MODEL)
    instances = example_instances(features, _EXAMPLES)
    columns = clean_columns(instances, features)
    checks = []
    for check in _checks(run, model, features, columns):
        if not check.passed:
            raise UserError(f"The exported model is invalid. {check}.")
        checks.append(check)
    parameters = _example_parameters(run, model)
    outputs = model.outputs(columns, parameters) if parameters else {}
    return Validated(
        checks=checks,
        instances=instances,
        predictions=model.call(columns).tolist(),
        parameters=parameters.as_json(),
        outputs={name: values.tolist() for name, values in outputs.items()},
    ).save(run)


def _example_parameters(run: UPath, model: SavedModel) -> Parameters:
    if not model.has_intervals:
        return PREDICTION_ONLY
    if model.problem.target.prediction == CHANCE_BELOW:  # Then `below` is refused.
        return Parameters(CHECKED_INTERVAL)
    return Parameters(CHECKED_INTERVAL, Trained.load(run).mean_target)


def _checks(
    run: UPath, model: SavedModel, features: Sequence[Feature], columns: dict[str, list[Any]]
) -> Iterator[Check]:
    target, trained = model.problem.target, Trained.load(run)
    output = output_name(target)
    yield from _signature_checks(model, features)

    answer = _call(model, columns)
    yield _none("Changed uids", _changed_uids(columns, answer))

    unseen = columns | {
        feature.name: ["never seen before"] * _EXAMPLES
        for feature in features
        if isinstance(feature, Category) and (feature.lenient or not feature.labels)
    }
    values = np.concatenate([answer[output], _call(model, unseen)[output]])
    yield _none("Impossible predictions for rare and unseen values", _impossible(target, values))
    yield _none("Impossible values answered", _answered_impossible(model, features, columns))

    probe = read_rows(run / f"{PROBE}.parquet")
    # A declared range may be far wider than the real values, and would then excuse anything.
    largest = float(np.abs(probe[target.name].to_numpy()).max())
    close = partial(_close, target, largest)

    requests = {SIGNATURE: _inputs(model, columns)}
    if model.has_intervals:
        requests[DISTRIBUTION] = _inputs(model, columns, CHECKED_INTERVAL, trained.mean_target)
    with moved_copy(run / MODEL) as folder:
        served = _as_tf_serving(folder, requests)
    predictions = np.array([outputs[output] for outputs in served.values()])
    yield close("Loaded as TF Serving does, largest difference", predictions, answer[output])

    expected = np.array(trained.probe_predictions)
    yield close("Raw against transformed rows, largest difference", model.score(probe), expected)

    if model.has_intervals:
        yield _none("Faulty intervals and chances", _faulty_distributions(model, columns, unseen))
        yield _close_chances(model, trained, columns, served[DISTRIBUTION], probe)


def _close_chances(
    model: SavedModel,
    trained: Trained,
    columns: dict[str, list[Any]],
    served: dict[str, np.ndarray],
    probe: pa.Table,
) -> Check:
    """Chances stand for the whole distribution, because a bound may step at a tied value."""
    chance = distribution_names(model.problem.target)[-1]
    on_examples, on_probe = (
        _call(model, rows, CHECKED_INTERVAL, trained.mean_target)[chance]
        for rows in (columns, probe.to_pydict() | {UID: [""] * len(probe)})
    )
    gap = np.abs(np.append(on_examples - served[chance], on_probe - trained.probe_chances)).max()
    return Check(
        name="Chances in TF Serving and on raw rows, largest difference",
        passed=gap <= CHANCE_TOLERANCE,
        value=f"{gap:.2g}",
        limit=f"{CHANCE_TOLERANCE}",
    )


def _signature_checks(model: SavedModel, features: Sequence[Feature]) -> Iterator[Check]:
    target, inputs = model.problem.target, input_specs(features)
    expected = {
        SIGNATURE: ("Signature", inputs, [output_name(target)]),
        DISTRIBUTION: (
            "Second signature",
            inputs | parameter_specs(features),
            distribution_names(target),
        ),
    }
    for key, signature in model.signatures.items():
        name, takes, gives = expected[key]
        outputs = dict.fromkeys(gives, tf.TensorSpec([None], tf.float32)) | {UID: inputs[UID]}
        yield _same_tensors(f"{name} inputs", signature.structured_input_signature[1], takes)
        yield _same_tensors(f"{name} outputs", signature.structured_outputs, outputs)


def _faulty_distributions(model: SavedModel, *requests: dict[str, list[Any]]) -> int:
    """Count impossible bounds, bounds that cross, chances that fall, and changed uids."""
    target, faults = model.problem.target, 0
    _, low, high, chance = distribution_names(target)
    intervals = np.linspace(MIN_INTERVAL, MAX_INTERVAL, _LEVELS)
    thresholds = np.linspace(target.minimum, target.maximum, _LEVELS)
    for columns in requests:
        answers = [_call(model, columns, *pair) for pair in zip(intervals, thresholds, strict=True)]
        bounds = np.array([*(a[low] for a in reversed(answers)), *(a[high] for a in answers)])
        chances = np.array([np.zeros(_EXAMPLES), *(a[chance] for a in answers), np.ones(_EXAMPLES)])
        faults += _impossible(target, bounds) + _changed_uids(columns, answers[0])
        faults += sum(int((~(np.diff(x, axis=0) >= 0)).sum()) for x in (bounds, chances))
    return faults


def _changed_uids(columns: dict[str, list[Any]], answer: dict[str, np.ndarray]) -> int:
    returned = (uid.decode() for uid in answer[UID])
    return sum(ours != theirs for ours, theirs in zip_longest(columns[UID], returned))


def _impossible(target: Target, values: np.ndarray) -> int:
    return int(np.count_nonzero(~target.model_copy(update={"whole": False}).accepts(values)))


def _inputs(
    model: SavedModel, columns: dict[str, list[Any]], *parameters: float
) -> dict[str, list[Any]]:
    """For the first signature, or with an interval and a threshold for the second."""
    inputs = {name: columns[column] for column, name in input_names(model.features).items()}
    given = zip(parameter_specs(model.features), parameters, strict=False)
    return inputs | {name: [value] for name, value in given}


def _call(
    model: SavedModel, columns: dict[str, list[Any]], *parameters: float
) -> dict[str, np.ndarray]:
    signature = model.signatures[DISTRIBUTION if parameters else SIGNATURE]
    specs, inputs = signature.structured_input_signature[1], _inputs(model, columns, *parameters)
    try:
        outputs = signature(**{n: tf.constant(x, specs[n].dtype) for n, x in inputs.items()})
    except tf.errors.OpError as error:
        raise UserError(f"The exported model fails on valid input: {cause_of(error)}") from None
    return {name: values.numpy() for name, values in outputs.items()}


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


def _as_tf_serving(
    folder: Path, requests: dict[str, dict[str, list[Any]]]
) -> dict[str, dict[str, np.ndarray]]:
    """Each signature's outputs in a session, where a table that was not tracked goes missing."""
    try:
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], str(folder))
            answers = {}
            for key, inputs in requests.items():
                signature = graph.signature_def[key]
                feed = {tensor.name: inputs[name] for name, tensor in signature.inputs.items()}
                fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
                answers[key] = session.run(fetches, feed)
            return answers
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
