"""Means by slice, with standard errors that hold when rows come in clusters.

Rows with one hash are in one split together, so each such cluster is one draw, not many.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct_rows
from babyweight.runs.records.scores import Estimate


@dataclass(frozen=True)
class Moments:
    """The moments of one measure on one slice. All but the first two are sums over clusters."""

    rows: float
    total: float
    clusters: float = 0
    rows_squared: float = 0
    rows_times_total: float = 0
    total_squared: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.rows

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size, as if the rows of a cluster always agreed."""
        return self.rows**2 / self.rows_squared

    def estimate(self) -> Estimate:
        mean = self.mean
        scatter = (
            self.total_squared - 2 * mean * self.rows_times_total + mean**2 * self.rows_squared
        )
        variance = max(scatter, 0) * self.clusters / max(self.clusters - 1, 1) / self.rows**2
        return Estimate(mean=mean, standard_error=np.sqrt(variance))


class SlicedMoments:
    """The moments of several measures, for several ways to slice the same rows."""

    def __init__(self, sizes: Sequence[int], estimated: Sequence[str] = ()) -> None:
        """`sizes` counts each slicing's slices. Only `estimated` measures get a standard error."""
        self._sizes, self._estimated = sizes, estimated
        self._sums: list[dict[str, np.ndarray]] = [{} for _ in sizes]

    def add(
        self,
        slicings: Sequence[np.ndarray],
        clusters: np.ndarray,
        measures: Mapping[str, np.ndarray],
    ) -> None:
        """Each array has an entry for each row. NaN is no value. A cluster ends with its batch."""
        for together in _summed_together(slicings, clusters):
            # Summed once for each combination of slices, and from those for each slicing.
            firsts, combination = distinct_rows([pa.array(slicings[number]) for number in together])
            in_cell, cell = distinct_rows([pa.array(clusters), pa.array(combination)])
            for name, values in measures.items():
                if name in self._estimated:
                    rows, totals = _rows_and_totals(cell, values)
                    terms = (rows, totals, rows > 0, rows**2, rows * totals, totals**2)
                    sums = [np.bincount(combination.take(in_cell), term) for term in terms]
                else:
                    sums = _rows_and_totals(combination, values)
                for number in together:
                    slices, size = slicings[number].take(firsts), self._sizes[number]
                    added = np.array([np.bincount(slices, term, size) for term in sums])
                    self._sums[number][name] = self._sums[number].get(name, 0) + added

    def of(self, slicing: int, index: int) -> dict[str, Moments]:
        """The measures that have any value on one slice."""
        found = self._sums[slicing].items()
        return {name: Moments(*sums[:, index]) for name, sums in found if sums[0, index]}


def _summed_together(slicings: Sequence[np.ndarray], clusters: np.ndarray) -> Iterator[list[int]]:
    """The slicings that divide no cluster can be summed together. Any other goes alone."""
    firsts, cluster = distinct_rows([pa.array(clusters)])
    peer = firsts.take(cluster)
    divides = np.array([(slices.take(peer) != slices).any() for slices in slicings])
    yield from ([number] for number in np.flatnonzero(divides).tolist())
    if not divides.all():
        yield np.flatnonzero(~divides).tolist()


def _rows_and_totals(groups: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    known = ~np.isnan(values)
    if known.all():
        return [np.bincount(groups), np.bincount(groups, values)]
    return [np.bincount(groups, known), np.bincount(groups, np.where(known, values, 0))]
