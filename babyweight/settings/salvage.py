"""As much of faulty settings as a rollback needs. It never guesses at another home."""

import logging
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from babyweight.errors import UserError
from babyweight.settings import DECIDING_KEYS, Settings
from babyweight.settings.loading import SettingsFile, load_settings

_LOCATING = {"platform", "home"}
_LOCATING_IN_THE_CLOUD = {*_LOCATING, "project", "region", "bucket", "name", "problem"}

log = logging.getLogger(__name__)


def salvage_settings(
    file: SettingsFile | None = None, /, home: str | None = None, quiet: bool = False
) -> Settings:
    """The settings, or else those that say where things run, with defaults for the faulty ones."""
    file = file or SettingsFile.chosen()
    try:
        return load_settings(file, home=home)
    except UserError as error:
        mistake = str(error).removesuffix(".")
    values, doubtful = _readable_part(file)
    for key in values.keys() - Settings.model_fields.keys():
        doubtful |= _settings_like(key) - values.keys()
    if "declarations" in doubtful and not file.problem and file.path.parent != Path.cwd():
        doubtful.add("home")  # With declarations it is beside the file, and otherwise here.
    # What wins over the file is not in doubt. A problem's own file wins over the variables.
    doubtful -= {"problem"} if file.problem else file.layered({}, {}).keys()
    if home:
        doubtful.discard("home")
    settings, faulty = _valid_part(file.layered(values, {"home": home}))
    doubtful |= faulty
    if home and "://" not in home:  # Only the local platform can have such a home.
        doubtful.discard("platform")
    in_the_cloud = not settings or settings.platform == "gcp"
    unclear = doubtful & (_LOCATING_IN_THE_CLOUD if in_the_cloud else _LOCATING)
    if unclear or not settings:
        advice = f" So {' and '.join(sorted(unclear))} cannot be told: mend that first."
        raise UserError(f"{mistake}.{advice if unclear else ''}")
    if not quiet:
        log.warning("%s. Going on, since that does not affect which home is used.", mistake)
    return settings


def usable_settings(file: SettingsFile) -> Settings:
    """Never raises, and so says nothing reliable about where the home is."""
    values = file.layered(_readable_part(file)[0], {})
    settings, _ = _valid_part({key: values[key] for key in values.keys() - _LOCATING})
    return settings or Settings()


def _readable_part(file: SettingsFile) -> tuple[dict[str, Any], set[str]]:
    """The file's values, and the settings that its unreadable lines may be about."""
    try:
        return file.values(), set()
    except UserError:
        pass
    try:
        lines = file.text().splitlines()
    except (OSError, ValueError):
        return {}, set(_LOCATING_IN_THE_CLOUD)
    values: dict[str, Any] = {}
    doubtful: set[str] = set()
    readable, after_a_bad_header = "", False
    for line in lines:
        try:
            if after_a_bad_header and not line.lstrip().startswith("["):
                raise ValueError("It is not known which table this line is in.")
            values = tomllib.loads(f"{readable}{line}\n")
            readable, after_a_bad_header = f"{readable}{line}\n", False
        except ValueError:
            after_a_bad_header |= line.lstrip().startswith("[")
            for key in re.findall(r"^\W*(\w+)|(\w+)\s*=", line):
                doubtful |= _settings_like("".join(key))
    return values, doubtful


def _settings_like(key: str) -> set[str]:
    key = key.lower()
    if key in Settings.model_fields:
        return {key}
    within = {name for name in _LOCATING_IN_THE_CLOUD if name in key}
    return within | set(get_close_matches(key, Settings.model_fields, n=2, cutoff=0.7))


def _valid_part(values: dict[str, Any]) -> tuple[Settings | None, set[str]]:
    """The settings without the faulty ones, and which those are."""
    kept = {k: values[k] for k in values.keys() & Settings.model_fields.keys() - DECIDING_KEYS}
    faulty: set[str] = set()
    while True:
        try:
            return Settings.model_validate({k: kept[k] for k in kept.keys() - faulty}), faulty
        except ValidationError as invalid:
            named = {str(error["loc"][0]) for error in invalid.errors() if error["loc"]}
        if not named:
            return None, faulty
        faulty |= named
