"""Check the instances of a prediction request against a model's features."""

import json
import math
from collections.abc import Sequence
from typing import Any

from babyweight.errors import UserError
from babyweight.feature_types import Feature, UnusableValueError
from babyweight.problem import UID


def read_instances(body: bytes) -> list[Any]:
    try:
        request = json.loads(body)  # It reads Python's NaN, so that the field can be named.
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not JSON: {error}.") from None
    instances = request.get("instances") if isinstance(request, dict) else None
    if not isinstance(instances, list) or not instances:
        raise UserError('The body must be {"instances": [...]}, with at least one instance.')
    return instances


def clean_columns(instances: list[Any], features: Sequence[Feature]) -> dict[str, list[Any]]:
    """A column for each feature, and for the uid. Fields that no feature uses are ignored."""
    columns: dict[str, list[Any]] = {UID: []} | {feature.name: [] for feature in features}
    for number, instance in enumerate(instances):
        if not isinstance(instance, dict):
            raise UserError(f"instances[{number}] must be an object of fields.")
        uid = instance.get(UID, str(number + 1))
        if not isinstance(uid, str) and not (type(uid) in (int, float) and abs(uid) < math.inf):
            raise UserError(f"instances[{number}]: {UID} must be a string.")
        columns[UID].append(uid)
        for feature in features:
            if feature.required and feature.name not in instance:
                raise UserError(f"instances[{number}]: {feature.name} is missing.")
            try:
                columns[feature.name].append(feature.parse(instance.get(feature.name)))
            except UnusableValueError as refusal:
                raise UserError(f"instances[{number}]: {feature.name} {refusal}.") from None
    return columns
