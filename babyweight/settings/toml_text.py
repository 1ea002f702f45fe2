"""Settings as they are written in babyweight.toml. The standard library only reads TOML."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml_lines(settings: Mapping[str, Any]) -> list[str]:
    """One line a setting. Tables are inline, so that more lines can follow."""
    return [f"{toml_key(name)} = {toml_value(value)}" for name, value in settings.items()]


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(toml_lines(value))} }}"
    # TOML writes strings, numbers and lists as JSON does, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
