"""Fit the network to folded rows, and stop if the held-out training rows say it is overfitting."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from babyweight.errors import UserError
from babyweight.runs.records.model import Epoch
from babyweight.settings.training import TrainingSettings
from babyweight.training.folding import FIT, HOLDOUT, FoldedRows

_MIN_STEPS = 16
"""Batches shrink so that even a small data set gets this many steps an epoch."""
_HOLDOUT_NOISE = 1.0025
"""A holdout RMSE within this ratio of the best is as good, and a later epoch is more settled."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weighted:
    """Folded rows as the network takes them."""

    inputs: dict[str, tf.Tensor]
    means: tf.Tensor
    weights: tf.Tensor
    """Each row's births, relative to the average row's."""
    within: float
    """The mean squared error that no model can remove: that of births with equal features."""

    @classmethod
    def of(cls, rows: np.ndarray, use: str, names: list[str]) -> "Weighted":
        rows = rows[rows[use]["count"] > 0]
        if not len(rows):
            raise UserError("Too few training rows to hold some out for early stopping.")
        counts, totals, squares = (rows[use][name] for name in ("count", "total", "squares"))
        return cls(
            inputs={name: tf.constant(rows[name]) for name in names},
            means=tf.constant(totals / counts, tf.float32),
            weights=tf.constant(counts / counts.mean(), tf.float32),
            within=float((squares - totals**2 / counts).sum() / counts.sum()),
        )


def folded_error(
    network: keras.Model, inputs: dict[str, tf.Tensor], means: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    """With `Weighted.within` added, this is the mean squared error over every birth."""
    return tf.reduce_mean(weights * tf.square(network(inputs) - means))


def fit(
    network: keras.Model, rows: FoldedRows, settings: TrainingSettings
) -> tuple[list[Epoch], int]:
    """Leave the network as it was after the best epoch. Gives the history and that epoch."""
    first = rows.epoch(0)
    training = Weighted.of(first, FIT, rows.feature_names)
    holdout = Weighted.of(first, HOLDOUT, rows.feature_names)
    steps = max(_MIN_STEPS, math.ceil(len(training.means) / settings.batch_size))
    schedule = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, settings.epochs * steps
    )
    # The legacy optimizer updates a variable in one fused operation instead of a dozen.
    optimizer = keras.optimizers.legacy.Adam(schedule)
    row_specs = (
        {n: _vector(x) for n, x in training.inputs.items()},
        *[_vector(training.means)] * 2,
    )

    @tf.function(input_signature=[row_specs, tf.TensorSpec([None], tf.int64)], autograph=False)
    def step(data: tuple, batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            error = folded_error(
                network, *tf.nest.map_structure(lambda x: tf.gather(x, batch), data)
            )
            loss = error + tf.add_n(network.losses)
        optimizer.minimize(loss, network.trainable_variables, tape=tape)
        return error

    measure = tf.function(
        lambda: folded_error(network, holdout.inputs, holdout.means, holdout.weights),
        autograph=False,
    )
    random = np.random.default_rng(settings.seed)
    history: list[Epoch] = []
    best_epoch, best_weights = 0, network.get_weights()
    for epoch in range(1, settings.epochs + 1):
        if rows.spilled:
            training = Weighted.of(rows.epoch(epoch), FIT, rows.feature_names)
        data = (training.inputs, training.means, training.weights)
        order = np.resize(random.permutation(len(training.means)), max(len(training.means), steps))
        error = np.mean([step(data, batch).numpy() for batch in np.array_split(order, steps)])
        if not np.isfinite(error):
            raise UserError("Training diverged. Lower learning_rate, or check preprocessing_fn.")
        latest = Epoch(
            training_rmse=math.sqrt(error + training.within),
            holdout_rmse=math.sqrt(float(measure()) + holdout.within),
        )
        history.append(latest)
        if epoch % 10 == 0:
            log.info(
                "Epoch %d of %d: holdout RMSE %.4f", epoch, settings.epochs, latest.holdout_rmse
            )
        if latest.holdout_rmse <= _HOLDOUT_NOISE * min(past.holdout_rmse for past in history):
            best_epoch, best_weights = epoch, network.get_weights()
        elif epoch - best_epoch >= settings.patience:
            break
    network.set_weights(best_weights)
    return history, best_epoch


def _vector(like: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None], like.dtype)
