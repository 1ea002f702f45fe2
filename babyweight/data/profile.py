"""Histograms of the training rows, for the data checks and the report."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from babyweight.data.columns import flat
from babyweight.feature_types import Category, Feature
from babyweight.runs.records.data import Histogram

_MAX_BINS = 60


def profile(rows: pa.Table, columns: Sequence[Feature]) -> dict[str, Histogram]:
    return {feature.name: _histogram(feature, flat(rows[feature.name])) for feature in columns}


def _histogram(feature: Feature, column: pa.Array) -> Histogram:
    if isinstance(feature, Category):
        counts = np.bincount(column.indices.to_numpy(), minlength=len(feature.labels))
        return Histogram(labels=list(feature.labels), counts=counts.tolist())
    # A power of two, so that each bin holds equally many whole numbers.
    span = feature.maximum - feature.minimum
    width = float(max(2 ** np.ceil(np.log2(span / _MAX_BINS)), feature.whole))
    first = np.floor(feature.minimum / width)
    bins = int(feature.maximum // width - first) + 1
    indices = (column.to_numpy() / np.float32(width) - np.float32(first)).astype(np.intp)
    return Histogram(
        starts=((first + np.arange(bins)) * width).tolist(),
        counts=np.bincount(indices.clip(0, bins - 1), minlength=bins).tolist(),
    )
