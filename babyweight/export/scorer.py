"""Anything that gives predictions for clean rows. It is asked once for each distinct row."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct_rows, flat
from babyweight.feature_types import Feature
from babyweight.problem import Problem

_REQUEST_BYTES = 1_000_000  # Well inside the endpoint's limit of 1.5 MB.


class Scorer(ABC):
    problem: Problem

    @property
    def features(self) -> Sequence[Feature]:
        return self.problem.features

    @abstractmethod
    def call(self, columns: Mapping[str, Any]) -> np.ndarray:
        """The predictions for clean columns of equal length."""

    def score_distinct(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The prediction for each distinct clean row, and each row's index among them."""
        columns = {feature.name: flat(rows[feature.name]) for feature in self.features}
        positions, groups = distinct_rows(list(columns.values()))
        chosen = {n: c.take(positions).to_numpy(zero_copy_only=False) for n, c in columns.items()}
        return self.call(chosen), groups

    def score(self, rows: pa.Table) -> np.ndarray:
        predictions, groups = self.score_distinct(rows)
        return predictions.take(groups)


class OnlineModel(Scorer):
    """The model behind an endpoint."""

    def __init__(
        self, problem: Problem, ask: Callable[[list[dict[str, Any]]], list[float]]
    ) -> None:
        self.problem = problem
        self._ask = ask

    def call(self, columns: Mapping[str, Any]) -> np.ndarray:
        # JSON has no NaN.
        lists = ([x if x == x else None for x in column.tolist()] for column in columns.values())
        instances = (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
        return np.array([p for some in _requests(instances) for p in self._ask(some)], np.float32)


def _requests(instances: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    request: list[dict[str, Any]] = []
    size = 0
    for instance in instances:
        length = len(json.dumps(instance))
        if request and size + length > _REQUEST_BYTES:
            yield request
            request, size = [], 0
        request.append(instance)
        size += length
    if request:
        yield request
