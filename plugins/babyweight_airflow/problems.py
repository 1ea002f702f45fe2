"""The problems that have DAGs: the default one, and one for each folder in dags/problems."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from babyweight.errors import UserError
from babyweight.settings import Settings
from babyweight.settings.loading import FILENAME, PROBLEMS, SettingsFile
from babyweight.settings.salvage import usable_settings

_FITS_A_DAG_ID = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class ConfiguredProblem:
    file: SettingsFile
    name: str | None = None

    @classmethod
    def of(cls, context: Any) -> "ConfiguredProblem":
        dag = context["dag"]
        return problem_with_dag(dag.dag_id, Path(dag.fileloc).parent)

    def dag_id(self, role: str) -> str:
        return "_".join(filter(None, ("babyweight", self.name, role)))

    @property
    def tags(self) -> list[str]:
        return ["babyweight", *filter(None, [self.name])]

    @property
    def usable_settings(self) -> Settings:
        """For DAGs and alerts, which must be there whatever the settings say."""
        return usable_settings(self.file)


def problems_in(dags_folder: Path) -> list[ConfiguredProblem]:
    named = (
        ConfiguredProblem(SettingsFile(path, problem=path.parent.name), path.parent.name)
        for path in sorted(dags_folder.glob(f"{PROBLEMS}/*/{FILENAME}"))
        if _FITS_A_DAG_ID.fullmatch(path.parent.name)
    )
    return [ConfiguredProblem(SettingsFile.chosen()), *named]


def problem_with_dag(dag_id: str, dags_folder: Path) -> ConfiguredProblem:
    for problem in problems_in(dags_folder):
        if dag_id == problem.dag_id(dag_id.rpartition("_")[2]):
            return problem
    raise UserError(f"{dags_folder / PROBLEMS} has no folder for {dag_id}.")
