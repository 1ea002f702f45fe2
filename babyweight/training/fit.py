"""Fit a network to aggregated rows, and stop when the held-out training rows say it overfits."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from babyweight.errors import UserError
from babyweight.runs.records.model import Epoch
from babyweight.settings.training import TrainingSettings
from babyweight.training.aggregation import FIT, HOLDOUT, AggregatedRows
from babyweight.training.loop import TrainingLoop
from babyweight.training.network import Network

_HOLDOUT_NOISE = 1.0025
"""The last epoch whose holdout RMSE is within this ratio of the best is kept."""

log = logging.getLogger(__name__)


class DivergedError(UserError):
    pass


@dataclass(frozen=True)
class WeightedRows:
    """Aggregated rows as a network takes them, with the target in its scale."""

    inputs: dict[str, np.ndarray]
    means: np.ndarray
    weights: np.ndarray
    """How many records each row stands for, relative to the average row."""
    irreducible: float
    """The mean squared error that no model can remove: that among rows with equal features."""

    @classmethod
    def of(cls, rows: np.ndarray, use: str, network: Network) -> "WeightedRows":
        chosen = np.flatnonzero(rows[use]["count"])
        if not len(chosen):
            raise UserError("Too few training rows to hold some out for early stopping.")
        counts, totals, squares = (rows[use][n][chosen] for n in ("count", "total", "squares"))
        irreducible = max((squares - totals**2 / counts).sum() / counts.sum(), 0)
        return cls(
            inputs={name: rows[name][chosen] for name in network.names},
            means=network.standardize(totals / counts),
            weights=(counts / counts.mean()).astype(np.float32),
            irreducible=float(irreducible / network.scale**2),
        )

    @property
    def columns(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        return self.inputs, self.means, self.weights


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
    """The average member's mean squared error, and that of their mean. Both lack `irreducible`."""
    errors = network.members(inputs) - means[:, None]
    return (
        tf.reduce_mean(weights[:, None] * tf.square(errors)),
        tf.reduce_mean(weights * tf.square(tf.reduce_mean(errors, 1))),
    )


def fit(network: Network, rows: AggregatedRows, settings: TrainingSettings) -> Fitted:
    # With more rows than an epoch needs, each epoch takes the next shard of them.
    shards = max(rows.chunk_count, min(rows.size // network.epoch_rows, settings.epochs))
    model, training = network.model, WeightedRows.of(rows.shard(0, shards), FIT, network)
    holdout = WeightedRows.of(rows.shard(0, rows.chunk_count), HOLDOUT, network)
    steps = max(network.min_steps, math.ceil(len(training.means) / settings.batch_size))

    def objective(batch: tuple) -> tuple[tf.Tensor, tf.Tensor]:
        of_members, of_mean = weighted_errors(network, *batch)
        return of_members + tf.add_n(model.losses), of_mean

    loop = TrainingLoop(
        objective, model.trainable_variables, settings.learning_rate, settings.epochs * steps
    )
    held_out = tf.nest.map_structure(tf.constant, holdout.columns)
    evaluate = tf.function(lambda: weighted_errors(network, *held_out)[1], autograph=False)
    random = np.random.default_rng(settings.seed)
    history: list[Epoch] = []
    best_epoch, best_weights = 0, model.get_weights()
    for epoch in range(1, settings.epochs + 1):
        if shards > 1:
            training = WeightedRows.of(rows.shard(epoch, shards), FIT, network)
        order = np.resize(random.permutation(len(training.means)), max(len(training.means), steps))
        error = loop.epoch(training.columns, steps, order) + training.irreducible
        holdout_error = float(evaluate()) + holdout.irreducible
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
