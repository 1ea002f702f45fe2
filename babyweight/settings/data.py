"""Which rows are read, and what they mean."""

import re
from datetime import date
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from babyweight.conditions import COLUMN_NAME, parse_filter
from babyweight.dates import read_date
from babyweight.settings.group import Count, Group

SAMPLE = "sample"


class DataSettings(Group, frozen=True):
    source: str | None = Field(default=None, min_length=1)
    declarations: str | None = Field(default=None, min_length=1)
    module: str | None = Field(default=None, min_length=1)
    columns: dict[str, str] = Field(default_factory=dict)
    values: dict[str, dict[str, str | float | bool]] = Field(default_factory=dict)
    constants: dict[str, str | float | bool] = Field(default_factory=dict)
    header: tuple[str, ...] = ()
    separator: str | None = Field(default=None, min_length=1, max_length=4)
    encoding: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    weight_unit: str | None = None
    filter: str | None = None
    date_column: str | None = Field(default=None, pattern=f"^{COLUMN_NAME}$")
    date_format: str | None = Field(default=None, min_length=1)
    window_days: int | None = Field(default=None, gt=0, le=36_500)
    leave_out: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    data_size: Count | None = None
    debug: bool = False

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
