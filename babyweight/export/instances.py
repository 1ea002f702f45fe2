"""Check the instances of a prediction request against a model's features."""

import json
import math
from collections.abc import Sequence
from typing import Any

from babyweight.errors import UserError
from babyweight.feature_types import Category, Feature, UnusableValueError
from babyweight.problem import UID
from babyweight.sources.part import plain_name

WARNINGS = "<warnings>"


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
    """A column for each feature, the uid and `WARNINGS`. Other fields are ignored."""
    names = {plain_name(name): name for name in (UID, *(feature.name for feature in features))}
    columns: dict[str, list[Any]] = {name: [] for name in (*names.values(), WARNINGS)}
    lenient = [f for f in features if isinstance(f, Category) and f.labels and f.lenient]
    exact = set(names.values())
    for number, instance in enumerate(instances):
        if not isinstance(instance, dict):
            raise UserError(f"instances[{number}] must be an object of fields.")
        if not exact.issuperset(instance):
            instance = _under_our_names(instance, names, number)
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
        defaulted = [f for f in lenient if columns[f.name][-1] == f.default]
        unlisted = [f for f in defaulted if f.lookup(instance.get(f.name)) is None]
        columns[WARNINGS].append(unlisted_warning(unlisted) if unlisted else "")
    return columns


def unlisted_warning(features: Sequence[Feature]) -> str:
    return " and ".join(
        f"{f.name} is not a listed value and counts as {f.default}" for f in features
    )


def _under_our_names(fields: dict[str, Any], names: dict[str, str], number: int) -> dict[str, Any]:
    """Match field names as a file's columns are matched."""
    matched = {}
    for field, value in fields.items():
        if ours := names.get(plain_name(field)):
            if ours in matched:
                raise UserError(f"instances[{number}] has more than one field named {ours}.")
            matched[ours] = value
    return matched
