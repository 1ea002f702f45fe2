"""What the evaluation found."""

from pydantic import BaseModel

from babyweight.runs.records.stored import StepRecord


class Estimate(BaseModel):
    """A mean over rows, with its standard error."""

    mean: float
    standard_error: float


class SliceErrors(BaseModel):
    """Squared errors on one slice of the evaluation rows."""

    name: str
    rows: int
    challenger: Estimate
    over_baseline: Estimate
    live: Estimate | None = None
    over_live: Estimate | None = None
    """`over_` is the challenger's squared error minus the other's, row by row."""


class CalibrationBin(BaseModel):
    rows: int
    predicted: float
    actual: float
    spread: float


class Evaluated(StepRecord):
    filename = "evaluate.json"
    compared_with: str | None
    overall: SliceErrors
    slices: list[SliceErrors]
    calibration: list[CalibrationBin]
    incompatibilities: list[str]
    """What the live model takes from its callers that the challenger would refuse."""

    @property
    def rmse(self) -> float:
        return self.overall.challenger.mean**0.5
