"""The records of training and validation, and the declarations stored inside a model."""

from typing import Any

from pydantic import BaseModel, Field

from babyweight.problem import Problem
from babyweight.runs.records.stored import Check, Record, StepRecord, with_default_problem
from babyweight.settings.toml_text import toml_lines


class Epoch(BaseModel):
    training_rmse: float
    holdout_rmse: float


class Trial(BaseModel):
    settings: dict[str, Any]
    """The settings that tuning searches, as they are written in babyweight.toml."""
    holdout_rmse: float | None
    """None if training diverged."""
    epochs: int
    chosen: bool = False

    def as_toml(self) -> str:
        return "\n".join(toml_lines(self.settings))


class Trained(StepRecord):
    filename = "train.json"
    history: list[Epoch]
    best_epoch: int
    parameters: int
    mean_target: float
    probe_predictions: list[float]
    """The trained network's answers for a few transformed rows, which validation repeats raw."""
    probe_chances: list[float] = Field(default_factory=list)
    """For the same rows, the chance of a target under `mean_target`."""
    versions: dict[str, str]
    checksums: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each of `files`. Format 1 has none."""
    trials: list[Trial] = Field(default_factory=list)
    """What tuning tried, in order. The model is that of the `chosen` trial."""

    @property
    def best_trial(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.chosen), None)

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"mean_target": stored["mean_weight"]}


class Validated(StepRecord):
    filename = "validate.json"
    checks: list[Check]
    instances: list[dict[str, Any]]
    predictions: list[float]
    """Invented instances and the model's offline answers, which its canary must repeat."""
    parameters: dict[str, float] | None = None
    outputs: dict[str, list[float]] = Field(default_factory=dict)
    """The same for a request with `parameters`, if the model has intervals."""


class Declarations(Record):
    """Inside a SavedModel: what it takes, and what it predicts."""

    filename = "features.json"
    problem: Problem
    has_intervals: bool = False
    """Whether it has the second signature, which models of earlier versions lack."""

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)
