"""Gradient descent with Adam, an epoch in each call of TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras


class TrainingLoop:
    def __init__(
        self,
        objective: Callable[[Any], tuple[tf.Tensor, tf.Tensor]],
        variables: Sequence[tf.Variable],
        learning_rate: float,
        total_steps: int,
    ) -> None:
        """For a batch of rows, `objective` gives the loss to minimize and a metric to report."""
        self._objective, self._variables = objective, variables
        schedule = keras.optimizers.schedules.CosineDecay(learning_rate, total_steps)
        self._optimizer = keras.optimizers.Adam(schedule, jit_compile=False)
        self._optimizer.build(variables)  # Or tf.function would trace everything twice.
        self._steps: Any = None

    def epoch(self, rows: Any, steps: int, order: np.ndarray) -> float:
        """`rows` is a nest of arrays, taken in `order`. Gives the batches' mean metric."""
        shuffled = tf.nest.map_structure(lambda column: column.take(order, 0), rows)
        if self._steps is None:
            specs = tf.nest.map_structure(_any_length, rows)
            function = tf.function(self._run, autograph=False)
            self._steps = function.get_concrete_function(specs, tf.TensorSpec([None], tf.int64))
        return float(self._steps(shuffled, np.arange(steps + 1) * len(order) // steps))

    def _run(self, rows: Any, edges: tf.Tensor) -> tf.Tensor:
        def step(number: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            start, end = edges[number], edges[number + 1]
            batch = tf.nest.map_structure(lambda column: column[start:end], rows)
            with tf.GradientTape() as tape:
                loss, metric = self._objective(batch)
            gradients = map(tf.convert_to_tensor, tape.gradient(loss, self._variables))
            self._optimizer.apply_gradients(zip(gradients, self._variables, strict=True))
            return number + 1, total + metric

        steps = tf.size(edges) - 1
        _, total = tf.while_loop(lambda n, _: n < steps, step, (0, 0.0), parallel_iterations=1)
        return total / tf.cast(steps, tf.float32)


def _any_length(column: np.ndarray) -> tf.TensorSpec:
    return tf.TensorSpec([None, *column.shape[1:]], column.dtype)
