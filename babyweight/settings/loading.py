"""Read the settings from flags, variables and the file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from babyweight.errors import UserError
from babyweight.settings import Settings


class _Layered(BaseSettings, Settings):  # type: ignore[misc]
    """Arguments win over `BABYWEIGHT_*` variables, which win over the file."""

    model_config = SettingsConfigDict(env_prefix="BABYWEIGHT_", env_ignore_empty=True, frozen=True)

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, *_: Any, **sources: Any) -> Any:
        return sources["init_settings"], sources["env_settings"], _read_settings_file


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. An override of None is left out, so flags can be passed as they come."""
    try:
        return _Layered(**{key: value for key, value in overrides.items() if value is not None})
    except ValidationError as invalid:
        problems = [
            " ".join([*map(str, error["loc"]), error["msg"].removeprefix("Value error, ")])
            .replace(" Input should", " should")
            .replace(" String should", " should")
            .replace("Extra inputs are not permitted", "is not a setting")
            for error in invalid.errors()
        ]
        raise UserError(f"Bad settings: {'; '.join(problems)}.") from None
    except SettingsError as error:
        raise UserError(f"Bad settings: {error}. Lists and tables are written as JSON.") from None


def _read_settings_file() -> dict[str, Any]:
    chosen = os.environ.get("BABYWEIGHT_CONFIG")
    path = Path(chosen or "babyweight.toml")
    if not chosen and not path.exists():
        return {}
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings file {path}: {error}") from None
    for key in ("declarations", "module"):  # They are kept beside the file.
        if isinstance(values.get(key), str):
            values[key] = str(path.absolute().parent / values[key])
    return values
