"""What training and validation found, and what a model says of itself."""

from typing import Any

from pydantic import BaseModel

from babyweight.problem import Problem
from babyweight.runs.records.stored import Check, Record, StepRecord, with_default_problem


class Epoch(BaseModel):
    training_rmse: float
    holdout_rmse: float


class Trained(StepRecord):
    filename = "train.json"
    history: list[Epoch]
    best_epoch: int
    parameters: int
    mean_target: float
    probe_predictions: list[float]
    """The trained network's answers on the probe's transformed rows."""
    versions: dict[str, str]

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"mean_target": stored["mean_weight"]}


class Validated(StepRecord):
    filename = "validate.json"
    checks: list[Check]
    instances: list[dict[str, Any]]
    predictions: list[float]
    """Invented instances and the model's offline answers, which its canary must repeat."""


class Declarations(Record):
    """Inside a SavedModel: what it takes, and what it predicts."""

    filename = "features.json"
    problem: Problem

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)
