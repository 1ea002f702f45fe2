"""Which rows are read, and what they mean."""

import re
from datetime import date
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from babyweight.conditions import COLUMN_NAME, parse_filter
from babyweight.dates import read_date
from babyweight.settings.group import Count, Group

SAMPLE = "sample"
_NO_EFFECT_ON_READING = {"data_size", "debug", "leave_out", "window_days", "declarations", "module"}


class DataSettings(Group, frozen=True):
    source: str | None = Field(default=None, min_length=1)
    declarations: str | None = Field(default=None, min_length=1)
    module: str | None = Field(default=None, min_length=1)
    columns: dict[str, str] = Field(default_factory=dict)
    values: dict[str, dict[str, str | float | bool]] = Field(default_factory=dict)
    constants: dict[str, str | float | bool] = Field(default_factory=dict)
    header: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    weight_unit: str | None = None
    filter: str | None = None
    date_column: str | None = Field(default=None, pattern=f"^{COLUMN_NAME}$")
    date_format: str | None = Field(default=None, min_length=1)
    window_days: int | None = Field(default=None, gt=0, le=36_500)
    leave_out: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    data_size: Count | None = None
    debug: bool = False

    @field_validator("separator")
    @classmethod
    def _separate_cells(cls, mark: str | None) -> str | None:
        if mark is not None and not re.fullmatch(r'[^\w"\r\n\x80-\U0010ffff]', mark):
            raise ValueError('must be one ASCII mark or space, like ";" or "\\t"')
        return mark

    @field_validator("encoding")
    @classmethod
    def _encode_text(cls, name: str | None) -> str | None:
        try:
            "\n".encode(name or "utf-8")
        except LookupError:
            raise ValueError("is not a text encoding") from None
        return name

    @field_validator("leave_out", mode="before")
    @classmethod
    def _take_bare_dates(cls, names: Any) -> Any:
        return list(map(str, names)) if isinstance(names, list | tuple) else names

    @property
    def days_left_out(self) -> list[date]:
        days = (name for name in self.leave_out if re.fullmatch(r"\d{4}-\d\d-\d\d", name))
        return list(filter(None, map(read_date, days)))

    @field_validator("filter")
    @classmethod
    def _follow_the_grammar(cls, text: str | None) -> str | None:
        parse_filter(text or "")
        return text

    @model_validator(mode="after")
    def _window_has_a_column(self) -> Self:
        if self.window_days and not self.date_column:
            raise ValueError("window_days needs date_column")
        return self


def read_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two runs' settings read a source in the same way, and so continue one feed."""
    keys = DataSettings.model_fields.keys() - _NO_EFFECT_ON_READING
    return all(one.get(key) == other.get(key) for key in keys)
