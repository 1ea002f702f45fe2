"""Read the settings from flags, variables and the file."""

import os
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource

from babyweight.errors import UserError
from babyweight.settings import DECIDING_KEYS, LOCAL_HOME, Settings
from babyweight.settings.data import SAMPLE
from babyweight.settings.scoring import ScoringSettings

FILENAME = "babyweight.toml"
PROBLEMS = "problems"
_PREFIX = "BABYWEIGHT_"


class _Fields(BaseSettings, Settings):  # type: ignore[misc]
    pass


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        try:
            return super().decode_complex_value(field_name, field, value)
        except ValueError:
            return value  # Validation then names this setting, and the others can still be read.


_LOCATIONS = ("source", "home", "score_source", "score_output")
_NOT_SHARED = {*DECIDING_KEYS, *ScoringSettings.model_fields, "home"}


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    required: bool = True
    problem: str | None = None
    """The name of its folder, if it is one of several problems that share an Airflow."""

    @classmethod
    def chosen(cls) -> "SettingsFile":
        named = os.environ.get(f"{_PREFIX}CONFIG")
        path = Path(os.path.abspath(named or FILENAME))
        if path.parts[-4:-2] == ("dags", PROBLEMS):  # So that commands agree with its DAGs.
            return cls(path, problem=path.parent.name)
        return cls(path, required=bool(named))

    def text(self) -> str:
        return self.path.read_text("utf-8-sig") if self.required or self.path.exists() else ""

    def values(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text())
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read the settings file {self.path}: {error}") from None

    def layered(self, values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
        """Overrides win over `BABYWEIGHT_*` variables, which win over the file's `values`."""
        variables = _Variables(_Fields, env_prefix=_PREFIX, env_ignore_empty=True)()
        given = {key: value for key, value in overrides.items() if value is not None}
        values = values | self._beside(values, "declarations", "module")
        if self.problem:
            return self._of_one_problem(values, variables) | given
        if "declarations" not in values:
            return _merged(_merged(values, variables), given)
        # A table's own folder means the same problem and home, from wherever it is named.
        merged = _merged(_merged(values | self._beside(values, *_LOCATIONS), variables), given)
        home = None if merged.get("platform") == "gcp" else str(self.path.parent / LOCAL_HOME)
        return {"home": home} | merged

    def _of_one_problem(self, values: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """Variables are shared by all problems, so they only say where and how jobs run."""
        shared = {k: v for k, v in variables.items() if k not in _NOT_SHARED}
        own = shared | values | self._beside(values, *_LOCATIONS) | {"problem": self.problem}
        home = variables.get("home") or (None if own.get("platform") == "gcp" else LOCAL_HOME)
        return {"home": home and f"{home.rstrip('/')}/{PROBLEMS}/{self.problem}"} | own

    def _beside(self, values: dict[str, Any], *keys: str) -> dict[str, str]:
        """Those of the keys that are paths, as seen from the file's folder."""
        return {
            key: str(self.path.parent / os.path.expanduser(value))
            for key in keys
            if isinstance(value := values.get(key), str)
            and "://" not in value
            and value.partition(":")[0] != SAMPLE
        }


def load_settings(file: SettingsFile | None = None, /, **overrides: Any) -> Settings:
    """Read the settings. An override of None is left out, so flags can be passed as they come."""
    file = file or SettingsFile.chosen()
    try:
        return Settings.model_validate(file.layered(file.values(), overrides))
    except ValidationError as invalid:
        raise UserError(f"Bad settings: {'; '.join(map(_mistake, invalid.errors()))}.") from None


def _mistake(error: Any) -> str:
    message = (
        " ".join([*map(str, error["loc"]), error["msg"].removeprefix("Value error, ")])
        .replace(" Input should", " should")
        .replace(" String should", " should")
        .replace("Extra inputs are not permitted", "is not a setting")
    )
    if error["type"] in ("dict_type", "tuple_type") and isinstance(error["input"], str):
        message += " (in a variable, lists and tables are written as JSON)"
    if error["type"] == "extra_forbidden":
        for name in get_close_matches(str(error["loc"][0]), Settings.model_fields, n=1):
            message += f" (perhaps {name})"
    return message


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A table in both keeps the entries of both."""
    tables = (key for key in over if all(isinstance(d.get(key), dict) for d in (under, over)))
    return under | over | {key: _merged(under[key], over[key]) for key in tables}
