"""Anything that gives weights for clean rows. It is asked once for each distinct row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct_rows, flat
from babyweight.feature_types import Feature
from babyweight.problem import Problem

_INSTANCES_PER_REQUEST = 2000  # Well inside the endpoint's limit of 1.5 MB.


class Scorer(ABC):
    problem: Problem

    @property
    def features(self) -> Sequence[Feature]:
        return self.problem.features

    @abstractmethod
    def call(self, columns: Mapping[str, Any]) -> np.ndarray:
        """The weights for clean columns of equal length."""

    def score_distinct(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each distinct row of a clean table, and each row's index among them."""
        columns = {feature.name: flat(rows[feature.name]) for feature in self.features}
        positions, groups = distinct_rows(list(columns.values()))
        chosen = {n: c.take(positions).to_numpy(zero_copy_only=False) for n, c in columns.items()}
        return self.call(chosen), groups

    def score(self, rows: pa.Table) -> np.ndarray:
        weights, groups = self.score_distinct(rows)
        return weights.take(groups)


class OnlineModel(Scorer):
    """The model behind an endpoint."""

    def __init__(
        self, problem: Problem, ask: Callable[[list[dict[str, Any]]], list[float]]
    ) -> None:
        self.problem = problem
        self._ask = ask

    def call(self, columns: Mapping[str, Any]) -> np.ndarray:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        instances = (dict(zip(columns, row, strict=True)) for row in rows)
        weights: list[float] = []
        while request := list(islice(instances, _INSTANCES_PER_REQUEST)):
            weights += self._ask(request)
        return np.array(weights, np.float32)
