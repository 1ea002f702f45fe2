"""The target's distribution for each row: a small quantile network, fitted after the mean's.

It learns quantiles at fixed levels, as normal scores of the target, with the pinball loss. Each is
the one before plus a positive gap, so they never cross. Other levels lie on straight lines between.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from babyweight.training.aggregation import HELD_OUT, TARGET
from babyweight.training.inputs import Statistics
from babyweight.training.loop import TrainingLoop
from babyweight.training.network import Network
from babyweight.training.normal_scores import NormalScores, interpolate, normal_cdf

_SPACING = 0.25
_LEVELS = np.arange(-3, 3 + _SPACING, _SPACING, dtype=np.float32)
"""As standard normal quantiles: from 0.13% to 99.87%."""
_MEDIAN = len(_LEVELS) // 2
_ONE_DEVIATION = round(1 / _SPACING)
_GAPS = np.arange(len(_LEVELS) - 1, dtype=np.float32)
_CALIBRATED = (1.0, 1.5)
"""The levels at which the held-out rows correct the width: the 68% and 87% intervals."""

_HIDDEN_UNITS = (32, 32)
_EMBEDDING_SIZE = 4
_WEIGHT_PENALTY, _LABEL_PENALTY = 0.25, 1.0
_ROWS_PER_LABEL = 20
"""A category with fewer is left out, because the network would memorize its rows."""
_ROWS_PER_EPOCH, _MAX_EPOCHS = 300, 20
"""A small table gets few epochs, for the same reason."""
_STEPS, _BATCH_SIZE, _LEARNING_RATE = 20, 512, 0.02
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class RowDistributions:
    """Each row's quantiles at `_LEVELS`, as normal scores of the target."""

    median: tf.Tensor
    gaps: tf.Tensor

    @property
    def quantiles(self) -> tf.Tensor:
        return self.median[:, None] + tf.matmul(self.gaps, _gaps_passed(_LEVELS), transpose_b=True)

    def quantile(self, levels: tf.Tensor) -> tf.Tensor:
        """Each row's quantile, at its own level or at one for all."""
        return self.median + tf.reduce_sum(self.gaps * _gaps_passed(levels), 1)

    def level(self, scores: tf.Tensor) -> tf.Tensor:
        """The inverse of `quantile`. The outermost lines go on without end."""
        passed = (scores[:, None] - self.quantiles[:, :-1]) / self.gaps
        least, most = np.zeros_like(_GAPS), np.ones_like(_GAPS)
        least[0], most[-1] = -np.inf, np.inf
        return _LEVELS[0] + _SPACING * tf.reduce_sum(tf.minimum(tf.maximum(passed, least), most), 1)


def _gaps_passed(levels: tf.Tensor) -> tf.Tensor:
    """How much of each gap lies between the median and a level. It is negative below."""
    position = (levels[:, None] - _LEVELS[0]) / _SPACING
    return tf.clip_by_value(position - _GAPS, 0, 1) - (_GAPS < _MEDIAN).astype(np.float32)


class QuantileNetwork:
    def __init__(
        self, network: Network, statistics: Statistics, sample: np.ndarray, seed: int
    ) -> None:
        """Fit it to the `sample` of AggregatedRows, around the means that `network` gives."""
        self._statistics, self._scores = statistics, NormalScores(sample[TARGET])
        self._knots_as_means = network.standardize(self._scores.values.astype(np.float64))
        self._categories = [
            category
            for category in statistics.label_counts
            if not category.is_cross and category.size * _ROWS_PER_LABEL <= len(sample)
        ]
        self._stretch = 1.0

        pieces = np.array_split(sample, len(sample) // _ROWS_AT_ONCE + 1)
        columns = [{name: tf.constant(rows[name]) for name in network.names} for rows in pieces]
        means = [network.standardized_mean(piece) for piece in columns]
        self._error = float(np.std(network.standardize(sample[TARGET]) - np.concatenate(means)))
        numbers, labels = map(np.concatenate, zip(*map(self._inputs, columns, means), strict=True))

        random, held_out = np.random.default_rng(seed), sample[HELD_OUT]
        rows = (numbers, labels, self._scores.of_targets(sample[TARGET], random))
        self.model = self._build(numbers.shape[1], len(sample), seed)
        self._fit(rows, random.permutation(np.flatnonzero(~held_out)))
        if held_out.any():
            self._calibrate(*(column[held_out] for column in rows))

    def distributions(
        self, transformed: Mapping[str, tf.Tensor], means: tf.Tensor
    ) -> RowDistributions:
        """`means` is the other network's `standardized_mean`."""
        return self._distributions(*self._inputs(transformed, means))

    def bounds(self, rows: RowDistributions, interval: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """An interval in the target's unit, with equal chances of a value below and above."""
        level = tf.math.ndtri((1 + interval) / 2)
        low, high = (self._scores.to_values(rows.quantile(end)) for end in (-level, level))
        return low, high

    def chance_below(self, rows: RowDistributions, values: tf.Tensor) -> tf.Tensor:
        return normal_cdf(rows.level(self._scores.below(values)))

    def _inputs(
        self, transformed: Mapping[str, tf.Tensor], means: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A matrix of numbers, and one of labels.

        The first two numbers are the guess that the network corrects: the mean as a score, and the
        logarithm of the average error as a distance between scores there.
        """
        around = tf.concat([means - self._error, means, means + self._error], 0)
        under, center, over = tf.split(
            interpolate(around, self._knots_as_means, self._scores.scores), 3
        )
        numbers = [tf.stack([center, tf.math.log((over - under) / 2 + 1e-3)], 1)]
        if self._statistics.numbers:
            values = tf.stack([transformed[name] for name in self._statistics.numbers], 1)
            scores = self._statistics.standardize(values)
            numbers += [
                tf.clip_by_value(scores, -4, 4),
                tf.cast(tf.math.is_nan(values), tf.float32),
            ]
        # The categories share one table. Its first row is for all, so that there is always a label.
        labels, first = [tf.zeros_like(means, tf.int64)], 1
        for category in self._categories:
            labels.append(first + category.indices(transformed))
            first += category.size
        return tf.concat(numbers, 1), tf.stack(labels, 1)

    def _build(self, width: int, rows: int, seed: int) -> keras.Model:
        keras.backend.reset_uids()  # Layers' names are saved, and must not depend on earlier work.
        keras.utils.set_random_seed(seed)
        numbers = keras.Input(width)
        labels = keras.Input(1 + len(self._categories), dtype=tf.int64)
        size = 1 + sum(category.size for category in self._categories)
        on_labels, on_weights = (
            keras.regularizers.L2(penalty / rows) for penalty in (_LABEL_PENALTY, _WEIGHT_PENALTY)
        )
        embedded = keras.layers.Embedding(size, _EMBEDDING_SIZE, "zeros", on_labels)(labels)
        hidden = tf.concat([numbers, keras.layers.Flatten()(embedded)], 1)
        for units in _HIDDEN_UNITS:
            hidden = keras.layers.Dense(units, "relu", kernel_regularizer=on_weights)(hidden)
        last = keras.layers.Dense(
            2 + len(_GAPS), kernel_initializer="zeros", kernel_regularizer=on_weights
        )
        return keras.Model([numbers, labels], last(hidden))

    def _distributions(self, numbers: tf.Tensor, labels: tf.Tensor) -> RowDistributions:
        shift, widening, shape = tf.split(self.model([numbers, labels]), [1, 1, len(_GAPS)], 1)
        center, log_error = numbers[:, 0], numbers[:, 1]
        log_gaps = tf.clip_by_value(log_error[:, None] + widening + shape / 2, -12, 4)
        return RowDistributions(
            median=center + shift[:, 0] * tf.exp(log_error),
            gaps=tf.exp(log_gaps) * (_SPACING * self._stretch),
        )

    def _fit(self, rows: tuple[np.ndarray, ...], order: np.ndarray) -> None:
        epochs = min(len(order) // _ROWS_PER_EPOCH + 1, _MAX_EPOCHS)
        loop = TrainingLoop(
            self._loss, self.model.trainable_variables, _LEARNING_RATE, epochs * _STEPS
        )
        for chosen in np.resize(order, (epochs, _STEPS * _BATCH_SIZE)):
            loop.epoch(rows, _STEPS, chosen)

    def _loss(self, batch: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor]:
        numbers, labels, actual = batch
        quantiles = self._distributions(numbers, labels).quantiles
        errors = actual[:, None] - quantiles
        pinball = tf.reduce_mean(normal_cdf(_LEVELS) * errors + tf.nn.relu(-errors), 1)
        # Relative to each row's own spread, or the widest rows would get all the attention.
        low, high = (quantiles[:, _MEDIAN + side * _ONE_DEVIATION] for side in (-1, 1))
        spread = tf.stop_gradient(high - low) / 2
        loss = tf.reduce_mean(pinball / (spread + 0.05 * tf.exp(numbers[:, 1])))
        return loss + tf.add_n(self.model.losses), loss

    def _calibrate(self, numbers: np.ndarray, labels: np.ndarray, actual: np.ndarray) -> None:
        """Both networks err less on the rows that they were fitted to, so widen the intervals."""
        rows, factors = self._distributions(tf.constant(numbers), tf.constant(labels)), []
        for level in np.array(_CALIBRATED, np.float32)[:, None]:
            low, high = (rows.quantile(end) - rows.median for end in (-level, level))
            needed = np.maximum((actual - rows.median) / low, (actual - rows.median) / high)
            # As in split conformal prediction, a few rows call for a slightly higher quantile.
            share = (2 * float(normal_cdf(level[0])) - 1) * (1 + 1 / len(actual))
            factors.append(np.quantile(needed, min(share, 1)))
        factor = float(np.mean(factors))
        # A factor under 1 is mostly chance, so it counts only beyond two standard errors.
        self._stretch = max(factor, min(factor * (1 + 2 / len(actual) ** 0.5), 1), 1e-3)
