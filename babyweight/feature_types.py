"""The kinds of raw feature, and what a raw value of each means."""

import math
import re
import string
import struct
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from dateutil import parser
from pydantic import BaseModel, Field, model_validator

from babyweight.dates import AmbiguousDateError, read_date

MISSING_SPELLINGS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
NOT_A_NUMBER = "is not a number"
LARGEST_NUMBER = 1e38
"""About the most that a float32 holds."""
COMMA_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
LABEL_REWRITES = ((r"^(-?[0-9]+)\.0$", r"\1"), (r"[\r\n]+", " "))
"""For an open category. A column of floats writes 7 as 7.0, and a vocabulary has a label a line."""

_OTHER_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3})+(,\d+)?|([ ']\d{3})+([.,]\d+)?)")
_NAMED_COUNT = re.compile(r"[a-z]+ ?\((\d+)\+?\)")  # Twins(2), Multiple(2+)
_LABELLED_COUNT = re.compile(r"(\d+) (- )?[a-z][a-z ]+")  # 2 Twin
_LONGEST_DATE = 100
_SMALL_COUNT = 100
"""Only a count this small may have a label, which therefore is no multiplier such as "million"."""

Bound = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]


class UnusableValueError(ValueError):
    """A raw value that its feature cannot take. The message is the reason."""


class _Column(BaseModel, frozen=True, extra="forbid"):
    blank: ClassVar[Any] = ""
    """A missing value, once it is clean."""

    name: str = Field(min_length=1)
    default: Any = None
    """What a missing value means."""
    nullable: bool = False
    """Whether a missing value stays missing. With neither this nor a default, it is refused."""
    required: bool = True
    """Whether files must have the column, and requests the field."""

    @property
    def accepts_missing(self) -> bool:
        return self.nullable or self.default is not None

    def _missing(self) -> Any:
        if not self.accepts_missing:
            raise UnusableValueError("is missing")
        return self.blank if self.default is None else self.default


class Number(_Column, frozen=True):
    """A float32 feature."""

    blank: ClassVar[Any] = math.nan

    default: float | None = None
    minimum: Bound
    maximum: Bound
    whole: bool = False
    comma: Literal["decimal", "thousands"] | None = None
    """What the comma in 1,234 is, if both readings are within the range."""
    bands: tuple[float, ...] = ()
    """Where the slices that the gate checks begin, after the first."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError("minimum is above maximum")
        return self

    @property
    def rule(self) -> str:
        kind = "a whole number " if self.whole else ""
        return f"must be {kind}from {self.minimum:.10g} to {self.maximum:.10g}"

    @cached_property
    def _limits(self) -> tuple[float, float]:
        """The range, and what its ends become as float32."""
        low, high = struct.unpack("ff", struct.pack("ff", self.minimum, self.maximum))
        return min(low, self.minimum), max(high, self.maximum)

    def accepts(self, values: Any) -> Any:
        """Apply the rule to a float, a NumPy array or a tensor alike. NaN fails it."""
        low, high = self._limits
        inside = (values >= low) & (values <= high)
        return inside & (values // 1 == values) if self.whole else inside

    def parse(self, raw: object, scale: float = 1.0) -> float:
        readings = [raw] if type(raw) is float else list(self._readings(_plain_text(raw)))
        if not readings:
            raise UnusableValueError(NOT_A_NUMBER)
        if math.isnan(readings[0]):
            return self._missing()
        accepted = [number * scale for number in readings if self.accepts(number * scale)]
        if len(accepted) > 1:
            raise UnusableValueError('has an unclear comma: declare comma="decimal" or "thousands"')
        if not accepted:
            raise UnusableValueError(self.rule)
        return accepted[0]

    def _readings(self, text: str) -> Iterator[float]:
        if text in MISSING_SPELLINGS:
            yield math.nan
        elif (plain := _number(text)) is not None:
            yield plain
        elif count := _NAMED_COUNT.fullmatch(text) or (
            self.whole and self.maximum <= _SMALL_COUNT and _LABELLED_COUNT.fullmatch(text)
        ):
            yield float(count[1])
        elif _OTHER_THOUSANDS.fullmatch(text):
            separator = re.split(r"\d+", text)[1]
            yield float(text.replace(separator, "").replace(",", "."))
        else:
            decimal = _number(text.replace(",", "."))
            grouped = re.fullmatch(COMMA_THOUSANDS, text)
            if grouped and (decimal is None or self.comma != "decimal"):
                yield float(text.replace(",", ""))
            if decimal is not None and not (grouped and self.comma == "thousands"):
                yield decimal


class Category(_Column, frozen=True):
    """A string feature. Without `labels` it is open: any text is a label, as it is written."""

    default: str | None = None
    labels: dict[str, tuple[str | int, ...]] = Field(default_factory=dict)
    """Each label, with its other spellings and its codes. Letter case need not match."""
    lenient: bool = False
    """Whether a value that is not listed means the default. Otherwise it is refused."""

    @model_validator(mode="after")
    def _missing_has_a_label(self) -> Self:
        if self.labels and self.accepts_missing and self.default not in self.labels:
            raise ValueError("a missing value needs one of the labels as its default")
        return self

    @property
    def rule(self) -> str:
        return f"must be one of {', '.join(self.labels)}" if self.labels else "is missing"

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The label for each accepted text, in lower case."""
        spellings = dict.fromkeys(MISSING_SPELLINGS, self.default) if self.default else {}
        for label, others in self.labels.items():
            for other in (label, *others):
                spellings[_plain_text(other)] = label
                if isinstance(other, int):
                    spellings[f"{other}.0"] = label
        return spellings

    def lookup(self, raw: object) -> str | None:
        """The label that `raw` spells, if it is listed."""
        if (exact := _text(raw)) in self.labels:
            return exact
        text = _plain_text(raw)
        if text not in self.spellings and (code := _number(text.replace(",", "."))) is not None:
            text = f"{code:.15g}"
        return self.spellings.get(text)

    def parse(self, raw: object) -> str:
        if not self.labels:
            text = _text(raw)
            for pattern, replacement in LABEL_REWRITES:
                text = re.sub(pattern, replacement, text)
            return text or self._missing()
        if label := self.lookup(raw):
            return label
        if _plain_text(raw) in MISSING_SPELLINGS or (self.lenient and not isinstance(raw, bool)):
            return self._missing()
        raise UnusableValueError(self.rule)


class Date(_Column, frozen=True):
    """A string feature: YYYY-MM-DD, followed by HH:MM:SS if it is `with_time`."""

    default: None = None
    format: str | None = None
    """For `strptime`, where day and month could be confused. ISO dates are always understood."""
    with_time: bool = False

    @property
    def rule(self) -> str:
        return f"must be a date such as 2025-12-31{' 23:59:00' if self.with_time else ''}"

    def parse(self, raw: object) -> str:
        text = _text(raw)
        if text.lower() in (*MISSING_SPELLINGS, "nat"):
            return self._missing()
        try:
            if len(text) <= _LONGEST_DATE and (day := read_date(text, self.format)):
                return f"{day} {self._moment(text):%H:%M:%S}" if self.with_time else str(day)
        except AmbiguousDateError:
            raise UnusableValueError("has day and month in an unclear order") from None
        except (ValueError, OverflowError):
            pass
        raise UnusableValueError(self.rule)

    def _moment(self, text: str) -> datetime:
        if self.format and not re.match(r"\d{4}-\d\d-\d\d", text):
            return datetime.strptime(text, self.format)  # noqa: DTZ007
        return parser.parse(text, ignoretz=True)


Feature = Annotated[Number | Category | Date, Field(union_mode="left_to_right")]


def _text(raw: object) -> str:
    if isinstance(raw, list | dict):
        raise UnusableValueError("must be a single value")
    if raw is None or raw != raw:
        return ""
    # Through bytes, because JSON can hold half a character, and a tensor cannot.
    content = raw if isinstance(raw, bytes) else str(raw).encode(errors="replace")
    return content.decode(errors="replace").strip(string.whitespace)


def _plain_text(raw: object) -> str:
    return unicodedata.normalize("NFKC", _text(raw)).strip().lower()


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
