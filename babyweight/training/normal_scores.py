"""The target's histogram, as a rising curve between its values and their normal scores.

A value's normal score is the standard normal quantile of its rank. Quantiles that are learned as
scores map back to values that fit the target, be it skewed, bounded or full of ties.
"""

import numpy as np
import tensorflow as tf

_KNOTS = 64
_TIED_SHARE = 0.04
"""A value of so many rows spans a range of scores, so that a quantile can be exactly that value."""
_FAR = 1e9
"""A score beyond any quantile."""


class NormalScores:
    def __init__(self, targets: np.ndarray) -> None:
        ordered = np.sort(targets)
        rows = len(ordered)
        reach = float(_score_of_rank(np.array(rows - 0.5), rows))
        shares = normal_cdf(tf.linspace(-reach, reach, _KNOTS)).numpy()
        ranks = np.append(shares, np.arange(0, 1, _TIED_SHARE)) * rows
        self.values = np.unique(ordered[ranks.astype(int).clip(0, rows - 1)])
        """The knots of the curve. Each tied value is among them, as are the least and the most."""
        first, last = (np.searchsorted(ordered, self.values, side) for side in ("left", "right"))
        self.scores = _score_of_rank((first + last) / 2, rows)
        tied = last - first >= _TIED_SHARE * rows
        tied[[0, -1]] = True
        starts = np.where(tied, _score_of_rank(first, rows), self.scores)
        ends = np.where(tied, _score_of_rank(last, rows), self.scores)
        self._knot_values = self.values.repeat(2)
        self._knot_scores = np.stack([starts, ends], 1).ravel()

    def of_targets(self, targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Rows that tie are spread over their value's range of scores, in a random order."""
        ranks = np.empty(len(targets))
        ranks[np.lexsort([random.random(len(targets)), targets])] = np.arange(len(targets)) + 0.5
        lowest, highest = (
            interpolate(targets, self._knot_values, self._knot_scores, side).numpy()
            for side in ("left", "right")
        )
        return _score_of_rank(ranks, len(targets)).clip(lowest, highest)

    def to_values(self, scores: tf.Tensor) -> tf.Tensor:
        return interpolate(scores, self._knot_scores, self._knot_values)

    def below(self, values: tf.Tensor) -> tf.Tensor:
        """The score under which a target is less than each value."""
        scores = interpolate(values, self._knot_values, self._knot_scores, "left")
        scores = tf.where(values <= self.values[0], -_FAR, scores)
        return tf.where(values > self.values[-1], _FAR, scores)


def interpolate(x: tf.Tensor, xs: np.ndarray, ys: np.ndarray, side: str = "left") -> tf.Tensor:
    """As `np.interp`. At a value that `xs` repeats, `side` chooses among its `ys`."""
    xs, ys = (np.pad(knots.astype(np.float32), 1, "edge") for knots in (xs, ys))
    widths = np.where(np.diff(xs) > 0, np.diff(xs), np.inf)
    pieces = np.stack([xs[:-1], widths, ys[:-1], ys[1:]], 1)
    x = tf.clip_by_value(x, xs[0], xs[-1])
    start, width, low, high = tf.unstack(
        tf.gather(pieces, tf.searchsorted(xs[1:-1], x, side)), axis=1
    )
    return tf.minimum(low + (x - start) / width * (high - low), high)


def normal_cdf(scores: tf.Tensor) -> tf.Tensor:
    """The standard normal distribution function."""
    return 0.5 * tf.math.erfc(scores * -(0.5**0.5))


def _score_of_rank(ranks: np.ndarray, rows: int) -> np.ndarray:
    return tf.math.ndtri(ranks.clip(0.25, rows - 0.25) / rows).numpy().astype(np.float32)
