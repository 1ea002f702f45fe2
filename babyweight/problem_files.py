"""The two files that a data scientist edits: the declarations, and the `preprocessing_fn`."""

import runpy
from dataclasses import dataclass
from pathlib import Path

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
        problem = runpy.run_path(str(self.declarations)).get("PROBLEM")
        if not isinstance(problem, Problem):
            raise UserError(f"{self.declarations} does not define PROBLEM = Problem(...).")
        return problem
