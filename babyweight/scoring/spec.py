"""What is to be computed for each row, and the columns of the output."""

from dataclasses import dataclass
from enum import Enum, auto

from babyweight.errors import UserError
from babyweight.export.parameters import PREDICTION_ONLY, Parameters
from babyweight.export.scorer import output_names
from babyweight.problem import ERROR, UID, Problem
from babyweight.runs.records.model import Declarations
from babyweight.sources.part import plain_name

MODEL_RUN = "model_run"


class Format(Enum):
    CSV = auto()
    JSON_LINES = auto()
    PARQUET = auto()


@dataclass(frozen=True)
class ScoringSpec:
    declarations: Declarations
    model_run: str
    """The run that trained the model, or else where the model is."""
    format: Format = Format.CSV
    parameters: Parameters = PREDICTION_ONLY
    keep: tuple[str, ...] = ()
    run_column: bool = False

    def __post_init__(self) -> None:
        if MODEL_RUN in self.outputs and self.run_column:
            raise UserError(f"The run cannot be a column: the prediction is named {MODEL_RUN}.")

    @property
    def problem(self) -> Problem:
        return self.declarations.problem

    @property
    def outputs(self) -> list[str]:
        """Raises if the model cannot give them."""
        return output_names(self.declarations, self.parameters)

    @property
    def answer_columns(self) -> list[str]:
        return [*self.outputs, ERROR, MODEL_RUN] if self.run_column else [*self.outputs, ERROR]

    @property
    def kept_columns(self) -> dict[str, str]:
        """For each kept column, its name in the output and the name that it is read by."""
        taken = {plain_name(name) for name in (UID, *self.answer_columns)}
        kept = {}
        for theirs, name in {plain_name(name): name for name in self.keep}.items():
            while plain_name(name) in taken:  # Such as the target, kept to compare.
                name = f"input_{name}"
            taken.add(plain_name(name))
            kept[name] = theirs
        return kept

    @property
    def columns(self) -> list[str]:
        return [UID, *self.kept_columns, *self.answer_columns]
