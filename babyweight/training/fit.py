"""Fit a network to aggregated rows, and stop when the held-out training rows say it overfits."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from babyweight.errors import UserError
from babyweight.runs.records.model import Epoch
from babyweight.settings.training import TrainingSettings
from babyweight.training.aggregation import FIT, HOLDOUT, AggregatedRows
from babyweight.training.network import Network

_HOLDOUT_NOISE = 1.0025
"""A holdout RMSE within this ratio of the best is as good, and a later epoch is more settled."""

log = logging.getLogger(__name__)


class DivergedError(UserError):
    pass


@dataclass(frozen=True)
class Weighted:
    """Aggregated rows as a network takes them, with the target in its scale."""

    inputs: dict[str, tf.Tensor]
    means: tf.Tensor
    weights: tf.Tensor
    """How many records each row stands for, relative to the average row."""
    within: float
    """The mean squared error that no model can remove: that among rows with equal features."""

    @classmethod
    def of(cls, rows: np.ndarray, use: str, network: Network) -> "Weighted":
        rows = rows[rows[use]["count"] > 0]
        if not len(rows):
            raise UserError("Too few training rows to hold some out for early stopping.")
        counts, totals, squares = (rows[use][name] for name in ("count", "total", "squares"))
        within = max((squares - totals**2 / counts).sum() / counts.sum(), 0)
        return cls(
            inputs={name: tf.constant(rows[name]) for name in network.names},
            means=tf.constant((totals / counts - network.mean) / network.scale, tf.float32),
            weights=tf.constant(counts / counts.mean(), tf.float32),
            within=float(within / network.scale**2),
        )


@dataclass(frozen=True)
class Fitted:
    network: Network
    """As it was after the best epoch."""
    history: list[Epoch]
    best_epoch: int

    @property
    def holdout_rmse(self) -> float:
        return self.history[self.best_epoch - 1].holdout_rmse


def weighted_errors(
    network: Network, inputs: Mapping[str, tf.Tensor], means: tf.Tensor, weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The average member's mean squared error, and that of their mean. Both lack `within`."""
    errors = network.members(inputs) - means[:, None]
    return (
        tf.reduce_mean(weights[:, None] * tf.square(errors)),
        tf.reduce_mean(weights * tf.square(tf.reduce_mean(errors, 1))),
    )


def fit(network: Network, rows: AggregatedRows, settings: TrainingSettings) -> Fitted:
    model, first = network.model, rows.epoch(0)
    training, holdout = (Weighted.of(first, use, network) for use in (FIT, HOLDOUT))
    steps = max(network.min_steps, math.ceil(len(training.means) / settings.batch_size))
    schedule = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, settings.epochs * steps
    )
    # The legacy optimizer updates a variable in one fused operation instead of a dozen.
    optimizer = keras.optimizers.legacy.Adam(schedule)
    row_specs = tf.nest.map_structure(_vector, (training.inputs, training.means, training.weights))

    @tf.function(input_signature=[row_specs, tf.TensorSpec([None], tf.int64)], autograph=False)
    def step(data: tuple, batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            chosen = tf.nest.map_structure(lambda x: tf.gather(x, batch), data)
            apart, together = weighted_errors(network, *chosen)
            loss = apart + tf.add_n(model.losses)
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_variables))
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
        return together

    measure = tf.function(
        lambda: weighted_errors(network, holdout.inputs, holdout.means, holdout.weights)[1],
        autograph=False,
    )
    random = np.random.default_rng(settings.seed)
    history: list[Epoch] = []
    best_epoch, best_weights = 0, model.get_weights()
    for epoch in range(1, settings.epochs + 1):
        if rows.spilled:
            training = Weighted.of(rows.epoch(epoch), FIT, network)
        data = (training.inputs, training.means, training.weights)
        order = np.resize(random.permutation(len(training.means)), max(len(training.means), steps))
        error = np.mean([step(data, batch).numpy() for batch in np.array_split(order, steps)])
        error, holdout_error = error + training.within, float(measure()) + holdout.within
        if not np.isfinite(error + holdout_error):
            raise DivergedError(
                "Training diverged. Lower learning_rate, or check preprocessing_fn."
            )
        latest = Epoch(
            training_rmse=math.sqrt(error) * network.scale,
            holdout_rmse=math.sqrt(holdout_error) * network.scale,
        )
        history.append(latest)
        if epoch % 10 == 0:
            rmse = network.target.amount(latest.holdout_rmse)
            log.info("Epoch %d of %d: holdout RMSE %s", epoch, settings.epochs, rmse)
        if latest.holdout_rmse <= _HOLDOUT_NOISE * min(past.holdout_rmse for past in history):
            best_epoch, best_weights = epoch, model.get_weights()
        elif epoch - best_epoch >= settings.patience:
            break
        network.update_priors(error)
    model.set_weights(best_weights)
    return Fitted(network, history, best_epoch)


def _vector(like: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None], like.dtype)
