"""How far a span may stray: a tolerance, plus what noise and the feed's own variation explain."""

from dataclasses import dataclass

import numpy as np

DEVIATIONS = 4.5
"""Chance passes this once in 150,000 tries, and a day has about a hundred measures."""
_DEVIATIONS_BETWEEN = 6
"""More for a feed's own variation, whose tails are heavy: think of storms and holidays."""
_DEVIATION_PER_MAD = 1.4826


@dataclass(frozen=True)
class Band:
    usual: float
    low: np.ndarray
    high: np.ndarray
    """For each span, since smaller ones are noisier."""


def band(
    values: np.ndarray, noise: np.ndarray, trusted: np.ndarray, tolerance: float, robust: bool
) -> Band | None:
    """The usual range, from each span's value and standard error. NaN values are left out.

    With `robust`, the trusted spans may hide bad ones, so medians stand in for means.
    """
    known = trusted & np.isfinite(values) & np.isfinite(noise) & (noise > 0)
    if not known.any():
        return None
    history, variances = values[known], noise[known] ** 2
    if robust:
        usual = np.median(history)
        spread = _DEVIATION_PER_MAD * np.median(np.abs(history - usual))
        between = max(spread**2 - np.median(variances), 0)
    else:
        between = _variance_between(history, 1 / variances)
        usual = np.average(history, weights=1 / (variances + between))
    variance_of_usual = 1 / np.sum(1 / (variances + between))
    margin = tolerance + np.sqrt(
        DEVIATIONS**2 * (noise**2 + variance_of_usual) + _DEVIATIONS_BETWEEN**2 * between
    )
    return Band(float(usual), usual - margin, usual + margin)


def _variance_between(values: np.ndarray, weights: np.ndarray) -> float:
    """DerSimonian and Laird's estimate, less what chance adds to it in one history out of six."""
    degrees_of_freedom = len(values) - 1
    scatter = np.sum(weights * (values - np.average(values, weights=weights)) ** 2)
    excess = scatter - degrees_of_freedom - np.sqrt(2 * degrees_of_freedom)
    return excess / (weights.sum() - np.sum(weights**2) / weights.sum()) if excess > 1e-9 else 0.0
