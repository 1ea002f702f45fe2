"""Invented instances, for trying a model without sending anyone's record."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from math import ceil, floor
from typing import Any

from babyweight.feature_types import Category, Date, Feature
from babyweight.problem import UID

_GOLDEN_RATIO = 0.618034
_MISSING_EVERY = 7
_FIRST_DATE = datetime(2000, 1, 1, tzinfo=UTC)
_DATE_SPAN = timedelta(days=10_000)


def example_instances(features: Sequence[Feature], count: int) -> list[dict[str, Any]]:
    """Instances that between them use every label, and spread over every range."""
    return [
        {UID: f"example-{number}"}
        | {f.name: _value(f, number, column) for column, f in enumerate(features, 1)}
        for number in range(count)
    ]


def _value(feature: Feature, number: int, column: int) -> str | float | None:
    if feature.nullable and (number + column) % _MISSING_EVERY == 0:
        return None
    if isinstance(feature, Category):
        labels = list(feature.labels) or [f"label {number}"]
        return labels[number % len(labels)]
    position = (number + 1) * column * _GOLDEN_RATIO % 1
    if isinstance(feature, Date):
        return feature.parse(str(_FIRST_DATE + position * _DATE_SPAN))
    value = feature.minimum + position * (feature.maximum - feature.minimum)
    if feature.whole:
        return float(min(max(round(value), ceil(feature.minimum)), floor(feature.maximum)))
    return value
