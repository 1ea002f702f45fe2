"""The two files that a data scientist edits: the declarations, and the `preprocessing_fn`."""

import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from babyweight import features
from babyweight.errors import UserError
from babyweight.problem import Problem
from babyweight.settings.data import DataSettings

_PACKAGE = Path(__file__).parent


@dataclass(frozen=True)
class ProblemFiles:
    declarations: Path
    module: Path

    @classmethod
    def of(cls, settings: DataSettings) -> "ProblemFiles":
        return cls(
            Path(settings.declarations or features.__file__),
            Path(settings.module or _PACKAGE / "preprocessing" / "module.py"),
        )

    def problem(self) -> Problem:
        """Run the declarations. They import no TensorFlow, so Airflow can."""
        if not self.declarations.is_file():
            raise UserError(f"There are no declarations at {self.declarations}.")
        try:
            problem = runpy.run_path(str(self.declarations)).get("PROBLEM")
        except Exception as error:
            raise UserError(_explain(error, str(self.declarations))) from None
        if not isinstance(problem, Problem):
            raise UserError(f"{self.declarations} does not define PROBLEM = Problem(...).")
        if not problem.features:
            raise UserError(f"{self.declarations} declares no features.")
        if not any(column.name in problem.split_by for column in problem.columns):
            raise UserError(f"{self.declarations}: split_by names none of the declared columns.")
        return problem


def _explain(error: Exception, file: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and not lines:
        lines, cause = [error.lineno], error.msg
    elif isinstance(error, ValidationError):
        first = error.errors()[0]
        where = " ".join([error.title, *map(str, first["loc"][:2])])
        cause = f"{where}: {first['msg'].removeprefix('Value error, ')}"
    return f"{file}, line {lines[-1] if lines else 1}: {cause.splitlines()[0]}"
