"""What the network takes from the transform, and how that is distributed in training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft

from babyweight.errors import UserError
from babyweight.problem import Problem
from babyweight.training.aggregation import AggregatedRows, sums_of

MAX_LABELS = 1_000_000
_FULL_APPROXIMATE_VOCABULARY = 200_001
"""The most labels that tf.Transform counts approximately, and a place for unseen ones."""


@dataclass(frozen=True)
class Categorical:
    """An integer output of `preprocessing_fn`, or a cross of two."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    @property
    def is_cross(self) -> bool:
        return len(self.names) > 1

    def indices(self, columns: Any) -> Any:
        first, last = columns[self.names[0]], columns[self.names[-1]]
        return first * self.sizes[-1] + last if self.is_cross else first


@dataclass(frozen=True)
class NumberStatistics:
    """The distribution of a number's finite values."""

    mean: float
    deviation: float
    """1 for a constant, so that it can be divided by."""
    lowest: float
    highest: float
    quantiles: np.ndarray


@dataclass(frozen=True)
class Statistics:
    rows: int
    target_mean: float
    target_deviation: float
    numbers: Mapping[str, NumberStatistics]
    label_counts: Mapping[Categorical, np.ndarray]

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        """Z-scores of a matrix with a column for each of `numbers`. A missing value gets 0."""
        mean, deviation, lowest, highest = np.array(
            [(n.mean, n.deviation, n.lowest, n.highest) for n in self.numbers.values()], np.float32
        ).T
        # Beyond the training range a ReLU network runs off in a straight line, so it stops there.
        scores = (tf.maximum(tf.minimum(values, highest), lowest) - mean) / deviation
        return tf.where(tf.math.is_nan(values), 0.0, scores)


def categoricals(transform: tft.TFTransformOutput, problem: Problem) -> list[Categorical]:
    spec = transform.transformed_feature_spec()
    sizes = {n: _size(transform, n) for n in sorted(spec) if not spec[n].dtype.is_floating}
    for name in chain.from_iterable(problem.crosses):
        if name not in sizes:
            raise UserError(f"crosses names {name}, which is not a category from preprocessing_fn.")
    found = [
        Categorical(names, tuple(sizes[name] for name in names))
        for names in (*((name,) for name in sizes), *problem.crosses)
    ]
    for category in found:
        if category.size > MAX_LABELS + 1:  # One place is for unseen labels.
            raise UserError(
                f"{' crossed with '.join(category.names)} has over {MAX_LABELS:,} labels. "
                "Leave it out, or hash it with tft.hash_strings."
            )
    return found


def compute_statistics(
    rows: AggregatedRows, categories: list[Categorical], bins: int
) -> Statistics:
    """Counts and ranges are those of every row. The rest is that of a random share of them."""
    numbers = sorted(set(rows.feature_names) - {n for one in categories for n in one.names})
    label_counts = {one: np.zeros(one.size) for one in categories}
    ends: dict[str, list[float]] = {name: [] for name in numbers}
    total = 0.0
    for chunk in rows.chunks():
        total += sums_of(chunk, "total").sum()
        for one, counts in label_counts.items():
            counts += np.bincount(one.indices(chunk), sums_of(chunk, "count"), one.size)
        for name in numbers:
            finite = chunk[name][np.isfinite(chunk[name])]
            ends[name] += [finite.min(), finite.max()] if len(finite) else []
    sample = rows.shard(0, rows.chunk_count)
    weights = sums_of(sample, "count")
    mean, square = (sums_of(sample, name).sum() / weights.sum() for name in ("total", "squares"))
    return Statistics(
        rows=rows.records,
        target_mean=float(total / rows.records),
        target_deviation=math.sqrt(max(square - mean**2, 0)) or 1.0,
        numbers={n: _number_statistics(sample[n], weights, ends[n] or [0], bins) for n in numbers},
        label_counts=label_counts,
    )


def _number_statistics(
    values: np.ndarray, weights: np.ndarray, ends: list[float], bins: int
) -> NumberStatistics:
    lowest, highest = float(min(ends)), float(max(ends))
    finite = np.isfinite(values)
    if not finite.any() or lowest == highest:
        return NumberStatistics(lowest, 1.0, lowest, highest, np.array([lowest]))
    values, weights = values[finite].astype(np.float64), weights[finite]
    mean = float(np.average(values, weights=weights))
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=weights)) or highest - lowest
    quantiles = np.unique(values)
    if len(quantiles) > bins - 1:
        levels = np.linspace(0, 1, bins + 1)[1:-1]
        quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    return NumberStatistics(
        mean, deviation, lowest, highest, np.unique([lowest, *quantiles, highest])
    )


def _size(transform: tft.TFTransformOutput, name: str) -> int:
    try:
        size = transform.num_buckets_for_transformed_feature(name)
    except (ValueError, KeyError):
        raise UserError(
            f"preprocessing_fn must make {name} a float, a bucket, "
            "or a vocabulary index with num_oov_buckets=1."
        ) from None
    if size == _FULL_APPROXIMATE_VOCABULARY:
        raise UserError(
            f"{name} has too many labels for its vocabulary, so some would be merged. "
            "Use tft.compute_and_apply_vocabulary."
        )
    return size
