"""Write a draft as three files. The table's own text appears in them only as quoted strings."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from babyweight.errors import UserError
from babyweight.feature_types import Category, Date, Feature
from babyweight.problem import Problem
from babyweight.settings.toml_text import toml_lines

SETTINGS, DECLARATIONS, MODULE = "babyweight.toml", "features.py", "module.py"
_LINE_LENGTH = 100

_DECLARATIONS = '''\
"""What is predicted, and from what. Cleaning, the checks and the endpoint follow from this."""

from babyweight.feature_types import {kinds}
from babyweight.problem import Problem, Target

FEATURES: tuple[Feature, ...] = (
{features}
)

PROBLEM = Problem(
{target}
    features=FEATURES,
    # Spelled out, not derived from the features: adding a feature must not move any row.
{split}
)
'''

_MODULE = '''\
"""The `preprocessing_fn`. This file is also a TFX Transform module."""

import tensorflow as tf
import tensorflow_transform as tft


def preprocessing_fn(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The network takes every output: floats as numbers, and bounded integers as categories.

    It scales and bins each number itself, and takes NaN as missing. Leave the target unchanged.
    """
    return {{
{outputs}
    }}


def index(labels: tf.Tensor, vocabulary: str) -> tf.Tensor:
    """Each label's place in a vocabulary. Labels unseen in training share one more place."""
    labels = tf.where(labels == "", " ", labels)  # A vocabulary has no place for empty text.
    distinct, _, counts = tf.unique_with_counts(labels, tf.int64)  # Faster than row by row.
    saved = tft.vocabulary(distinct, weights=counts, vocab_filename=vocabulary)
    return tft.apply_vocabulary(labels, saved, num_oov_buckets=1)
'''

_CALENDAR = '''

def calendar(dates: tf.Tensor, name: str, hour: bool = False) -> dict[str, tf.Tensor]:
    """Numbers for a trend and for each cycle, from YYYY-MM-DD and perhaps HH:MM:SS."""
    text = tf.where(dates == "", "1970-01-01", dates) + " 00:00"
    year, month, day, hours, minutes = (
        tf.strings.to_number(tf.strings.substr(text, start, length))
        for start, length in ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2))
    )
    # Counted from March, so that a leap day ends its year.
    year -= tf.cast(month < 3, tf.float32)
    since_march = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    days = 365 * year + year // 4 - year // 100 + year // 400 + since_march - 719_468
    parts = {"days": days, "weekday": (days + 3) % 7, "season": since_march, "day": day}
    if hour:
        parts["hour"] = hours + minutes / 60
    return {f"{name}.{part}": tf.where(dates == "", float("nan"), x) for part, x in parts.items()}
'''


def refuse_overwriting(folder: Path) -> None:
    for name in (SETTINGS, DECLARATIONS, MODULE):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UserError(
                f"{name} is already here, and init overwrites nothing. Use a new folder."
            )


def write_files(folder: Path, problem: Problem, settings: Mapping[str, Any]) -> None:
    named = {"declarations": DECLARATIONS, "module": MODULE}
    texts = {
        DECLARATIONS: _declarations(problem),
        MODULE: _module(problem),
        SETTINGS: "\n".join(toml_lines(named | dict(settings))) + "\n",
    }
    for name, text in texts.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)


def _declarations(problem: Problem) -> str:
    split = [_entry("split_by=", problem.split_by, 1)]
    if problem.identified_by:
        split.append(_entry("identified_by=", problem.identified_by, 1))
    kinds = {"Feature", "Number", "Category", *(type(f).__name__ for f in problem.features)}
    return _DECLARATIONS.format(
        kinds=", ".join(sorted(kinds)),
        features="\n".join(_entry("", feature, 1) for feature in problem.features),
        target=_entry("target=", problem.target, 1),
        split="\n".join(split),
    )


def _module(problem: Problem) -> str:
    outputs = (_output(feature, number) for number, feature in enumerate(problem.columns))
    text = _MODULE.format(outputs=textwrap.indent("\n".join(outputs), " " * 8))
    has_dates = any(isinstance(feature, Date) for feature in problem.features)
    return text + _CALENDAR if has_dates else text


def _output(feature: Feature, number: int) -> str:
    name = _literal(feature.name)
    if isinstance(feature, Date):
        hour = ", hour=True" if feature.with_time else ""
        return f"**calendar(inputs[{name}], {name}{hour}),"
    if isinstance(feature, Category):
        # A vocabulary is a file, and some file systems ignore letter case.
        is_safe = re.fullmatch(r"[a-z][a-z0-9_]{0,99}", feature.name)
        vocabulary = _literal(feature.name if is_safe else f"column-{number}")
        return f"{name}: index(inputs[{name}], {vocabulary}),"
    return f"{name}: inputs[{name}],"


def _entry(prefix: str, value: Any, depth: int) -> str:
    """A value in a list of them: on one line if it fits, or else with a line for each part."""
    indent = "    " * depth
    line = f"{indent}{prefix}{_literal(value)},"
    if len(line) <= _LINE_LENGTH or not isinstance(value, BaseModel | dict | tuple):
        return line
    opening, parts, closing = _parts(value)
    inner = (_entry(label, part, depth + 1) for label, part in parts)
    return "\n".join([f"{indent}{prefix}{opening}", *inner, f"{indent}{closing},"])


def _literal(value: Any) -> str:
    if isinstance(value, BaseModel | dict | tuple):
        opening, parts, closing = _parts(value)
        inner = ", ".join(label + _literal(part) for label, part in parts)
        if isinstance(value, tuple) and len(value) == 1:
            inner += ","
        return f"{opening}{inner}{closing}"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return f"{int(value):_}" if abs(value) >= 10_000 else str(int(value))
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)


def _parts(value: BaseModel | dict | tuple) -> tuple[str, Iterable[tuple[str, Any]], str]:
    if isinstance(value, tuple):
        return "(", (("", item) for item in value), ")"
    if isinstance(value, dict):
        return "{", ((f"{_literal(key)}: ", item) for key, item in value.items()), "}"
    fields = value.model_dump(exclude_defaults=True)
    if fields.get("prediction") == fields["name"]:
        del fields["prediction"]
    return f"{type(value).__name__}(", ((f"{key}=", item) for key, item in fields.items()), ")"
