"""Anything that gives predictions for clean rows. It is asked once for each distinct row."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from babyweight.data.columns import deduplicated, flat
from babyweight.errors import UserError
from babyweight.export.parameters import PREDICTION_ONLY, Parameters
from babyweight.feature_types import Feature
from babyweight.runs.records.model import Declarations

_REQUEST_BYTES = 1_000_000  # Well inside the endpoint's limit of 1.5 MB.

Outputs = dict[str, np.ndarray]
"""Columns of float32, in the order of `Scorer.output_names`."""


def output_names(declarations: Declarations, parameters: Parameters) -> list[str]:
    """What a model gives for these parameters. Raises UserError if it cannot."""
    if parameters and not declarations.has_intervals:
        raise UserError(
            "This model has no intervals or chances, because an earlier version of babyweight "
            "trained it. Ask without `interval` and `below`, or train and release a new model."
        )
    return parameters.output_names(declarations.problem.target)


class Scorer(ABC):
    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self.problem = declarations.problem
        self.has_intervals = declarations.has_intervals

    @property
    def features(self) -> Sequence[Feature]:
        return self.problem.features

    def output_names(self, parameters: Parameters) -> list[str]:
        return output_names(self._declarations, parameters)

    def outputs(self, columns: Mapping[str, Any], parameters: Parameters) -> Outputs:
        """The named outputs for clean columns of equal length."""
        names = self.output_names(parameters)
        return dict(zip(names, self._compute(columns, parameters), strict=True))

    def distinct_outputs(
        self, rows: pa.Table, parameters: Parameters
    ) -> tuple[Outputs, np.ndarray]:
        """The outputs for each distinct clean row, and each row's index among them."""
        columns = {feature.name: flat(rows[feature.name]) for feature in self.features}
        positions, groups = deduplicated(list(columns.values()))
        chosen = {n: c.take(positions).to_numpy(zero_copy_only=False) for n, c in columns.items()}
        return self.outputs(chosen, parameters), groups

    def outputs_by_row(self, rows: pa.Table, parameters: Parameters) -> Outputs:
        outputs, groups = self.distinct_outputs(rows, parameters)
        return {name: values.take(groups) for name, values in outputs.items()}

    def call(self, columns: Mapping[str, Any]) -> np.ndarray:
        """The predictions for clean columns of equal length."""
        return self._compute(columns, PREDICTION_ONLY)[0]

    def score(self, rows: pa.Table) -> np.ndarray:
        """The prediction for each clean row."""
        return self.outputs_by_row(rows, PREDICTION_ONLY)[self.problem.target.prediction]

    @abstractmethod
    def _compute(self, columns: Mapping[str, Any], parameters: Parameters) -> Sequence[np.ndarray]:
        """A column for each of `output_names`."""


class OnlineModel(Scorer):
    """The model behind an endpoint."""

    def __init__(
        self,
        declarations: Declarations,
        ask: Callable[[list[dict[str, Any]], dict[str, float] | None], list[dict[str, Any]]],
    ) -> None:
        """`ask` takes a request's instances and parameters, and gives the reply's predictions."""
        super().__init__(declarations)
        self._ask = ask

    def _compute(self, columns: Mapping[str, Any], parameters: Parameters) -> Sequence[np.ndarray]:
        # JSON has no NaN.
        lists = ([x if x == x else None for x in column.tolist()] for column in columns.values())
        instances = (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
        answers = [
            a for some in _requests(instances) for a in self._ask(some, parameters.as_json())
        ]
        names = self.output_names(parameters)
        return [np.array([answer[name] for answer in answers], np.float32) for name in names]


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
