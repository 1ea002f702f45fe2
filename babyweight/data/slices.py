"""The groups of rows that are compared separately: each label, and each band of a number."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from babyweight.data.columns import flat
from babyweight.feature_types import Category, Feature, Number

RECENT_SLICE = "the most recent rows"


def slice_names(feature: Feature) -> list[str]:
    if isinstance(feature, Category):
        return [f"{feature.name} {label}" for label in feature.labels]
    if not isinstance(feature, Number) or not feature.bands:
        return []
    bands = [
        f"under {feature.bands[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in pairwise(feature.bands)),
        f"{feature.bands[-1]:g} and over",
        "missing",
    ]
    return [f"{feature.name} {band}" for band in bands]


def slice_of_row(feature: Feature, rows: pa.Table) -> np.ndarray:
    """Each clean row's index in `slice_names`."""
    column = flat(rows[feature.name])
    if not isinstance(feature, Number):
        place = {label: index for index, label in enumerate(getattr(feature, "labels", ()))}
        labels = column.dictionary.to_pylist()  # Stored rows may list them in another order.
        return np.array([place.get(label, -1) for label in labels]).take(column.indices.to_numpy())
    values = column.to_numpy()
    return np.where(np.isnan(values), len(feature.bands) + 1, np.digitize(values, feature.bands))
