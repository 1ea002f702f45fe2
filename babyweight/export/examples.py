"""Invented instances, for trying a model without sending anyone's record."""

from collections.abc import Sequence
from typing import Any

from babyweight.feature_types import Category, Feature
from babyweight.problem import UID

_GOLDEN_RATIO = 0.618034


def example_instances(features: Sequence[Feature], count: int) -> list[dict[str, Any]]:
    """Instances that between them use every label, and spread over every range."""
    return [
        {UID: f"example-{number}"}
        | {f.name: _value(f, number, column) for column, f in enumerate(features, 1)}
        for number in range(count)
    ]


def _value(feature: Feature, number: int, column: int) -> str | float:
    if isinstance(feature, Category):
        return list(feature.labels)[number % len(feature.labels)]
    position = (number + 1) * column * _GOLDEN_RATIO % 1
    value = feature.minimum + position * (feature.maximum - feature.minimum)
    return float(round(value)) if feature.whole else value
