"""What a column is, judged by its name and its values."""

import math
import re
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data.cleaning import clean
from babyweight.data.columns import as_numbers, as_text
from babyweight.drafting.survey import Column
from babyweight.feature_types import (
    COMMA_THOUSANDS,
    LARGEST_NUMBER,
    Category,
    Date,
    Feature,
    Number,
)

OTHER = "(other)"
"""The label of a value that a short list of labels lacks."""

_MAX_LISTED_LABELS = 12
_MAX_LABEL_LENGTH = 60
_HEADROOM = 10
"""A range reaches this many times further than the largest value seen."""
_NEARLY_ALL = 0.98
_MAX_PLACEHOLDERS = 3
"""How many words, such as `?`, may stand for a missing value among numbers."""
_FIRST_VALUES = 200
"""So many are tried before the rest, because values that do not parse are slow."""
_DATES_TO_TRY = 2000
_DAY_OR_MONTH_FIRST = r"^\s*\d\d?[-/.]\d\d?[-/.]"
_NAME_OF_A_CODE = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|code|zip|zipcode|postcode|sku)$)|[a-z](Id|ID|Key|Code)$"
)
_HAS_DAY = r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{2,4}|\w{3,9}\.? \d\d?,? \d{4}"
_DATE_FORMATS = [
    f"{day}{time}"
    for day, time in product(
        (
            f"{a}{s}{b}{s}{y}"
            for a, b in (("%m", "%d"), ("%d", "%m"))
            for s in "/.-"
            for y in ("%Y", "%y")
        ),
        ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"),
    )
]


@dataclass(frozen=True)
class Guess:
    column: str
    feature: Feature | None
    """None if the column is left out."""
    remark: str
    identifies_rows: bool = False
    placeholders: tuple[str, ...] = ()
    """Words that stand for a missing number."""


def guess(column: Column) -> Guess:
    present = _present(column.sample)
    if len(column.seen) < 2 or not len(present):
        return Guess(column.name, None, "left out: it is empty, or always the same")
    distinct = len(pc.unique(present))
    unique = distinct >= _NEARLY_ALL * len(present) and distinct > _MAX_LISTED_LABELS
    if number := as_number(column):
        whole = _share_matching(present, r"^\s*-?\d+(\.0)?\s*$") >= _NEARLY_ALL
        is_code = _share_matching(present, r"^0\d+$") or _NAME_OF_A_CODE.search(column.name)
        if not (whole and (is_code or (unique and _counts_rows(column, distinct)))):
            return number
    elif date := _as_date(column):
        return date
    if unique:
        return Guess(column.name, None, "left out: it looks like a row id", identifies_rows=True)
    return _as_category(column)


def _counts_rows(column: Column, distinct: int) -> bool:
    """Whether whole numbers lie closer together than they could by chance without repeating."""
    values = as_numbers(column.sample)
    # In a small share of the rows, even an ordinary number seldom repeats.
    conclusive = distinct == len(column.sample) or len(column.sample) == column.rows
    return conclusive and np.nanmax(values) - np.nanmin(values) < 2 * column.rows


def as_number(column: Column) -> Guess | None:
    """None unless all but a few of its values are numbers."""
    texts, present = _present(column.seen), _present(column.sample)
    widest = Number(
        name=column.name, minimum=-LARGEST_NUMBER, maximum=LARGEST_NUMBER, comma=_comma(texts)
    )
    # A number is also read from "Twins(2)", but a column of those holds labels.
    if _share_usable(texts[:_FIRST_VALUES], widest) < 0.5 or _share_matching(texts, r"\(") > 0.5:
        return None
    values, usable = _usable(texts, widest)
    words = tuple(sorted(set(pc.utf8_trim_whitespace(texts.filter(~usable)).to_pylist())))
    are_placeholders = len(words) <= _MAX_PLACEHOLDERS and usable.sum() > _MAX_LISTED_LABELS
    if words and not are_placeholders and _share_usable(present, widest) < _NEARLY_ALL:
        return None
    placeholders = words if are_placeholders else ()
    lowest, highest = (float(end(values.to_numpy()[usable])) for end in (np.min, np.max))
    reach = _round_up(max(abs(lowest), abs(highest)) * _HEADROOM)
    nullable = len(texts) < len(column.seen) or bool(placeholders)
    feature = widest.model_copy(
        update={"minimum": -reach if lowest < 0 else 0.0, "maximum": reach, "nullable": nullable}
    )
    remarks = {
        f"a number, seen from {lowest:.7g} to {highest:.7g}": True,
        f"with a {feature.comma} comma": feature.comma,
        "sometimes missing": nullable,
        f"written as {' or '.join(map(repr, placeholders))}": placeholders,
        "rows with other text are dropped": words and not placeholders,
    }
    remark = ", ".join(remark for remark, applies in remarks.items() if applies)
    return Guess(column.name, feature, remark, placeholders=placeholders)


def numbers_of(column: Column, number: Guess) -> np.ndarray:
    """The sample, with NaN where a value is not a number."""
    assert number.feature
    values, usable = _usable(column.sample, number.feature)
    return np.where(usable, values.to_numpy(), np.nan).astype(np.float64)


def _comma(texts: pa.Array) -> Literal["decimal", "thousands"] | None:
    with_comma = pc.utf8_trim_whitespace(texts.filter(pc.match_substring(texts, ",")))
    if not len(with_comma):
        return None
    grouped = pc.all(pc.match_substring_regex(with_comma, f"^{COMMA_THOUSANDS}$")).as_py()
    return "thousands" if grouped else "decimal"


def _round_up(value: float) -> float:
    """Round up to one significant digit."""
    step = 10.0 ** math.floor(math.log10(value or 1.0))
    return min(float(f"{math.ceil(value / step) * step:.1g}") or 1.0, LARGEST_NUMBER)


def _as_date(column: Column) -> Guess | None:
    texts = _present(column.sample)[:_DATES_TO_TRY]
    if _share_matching(texts, _HAS_DAY) < _NEARLY_ALL:
        return None
    nullable = len(_present(column.seen)) < len(column.seen)
    formats = _DATE_FORMATS if _share_matching(texts, _DAY_OR_MONTH_FIRST) else [None]
    candidates = (
        Date(name=column.name, nullable=nullable, with_time=_has_times(texts), format=pattern)
        for pattern in formats
    )
    found = [
        date
        for date in candidates
        if _share_usable(texts[:_FIRST_VALUES], date) and _share_usable(texts, date) >= _NEARLY_ALL
    ]
    if len(found) > 1:
        return Guess(column.name, None, "left out: a date whose day and month could be swapped")
    if not found:
        return None
    [date] = found
    remark = "a date and time" if date.with_time else "a date"
    return Guess(column.name, date, f"{remark}, as {date.format}" if date.format else remark)


def _has_times(texts: pa.Array) -> bool:
    times = pc.extract_regex(texts, r"(?P<time>\d\d?:\d\d(?::\d\d)?(?: ?[AaPp])?)")
    return len(pc.unique(pc.struct_field(times, "time").drop_null())) > 1


def _as_category(column: Column) -> Guess:
    labels = sorted(set(pc.ascii_trim_whitespace(column.seen.fill_null("")).to_pylist()) - {""})
    counts = pc.value_counts(column.sample).field("counts").to_numpy()
    # Where a label is rare, others are likely to follow.
    settled = counts.min() > 1 and len(counts) == len(column.seen)
    short = len(labels) <= _MAX_LISTED_LABELS and max(map(len, labels)) <= _MAX_LABEL_LENGTH
    if not (settled and short):
        remark = f"a category, open to any label ({len(labels):,} in a sample)"
        return Guess(column.name, Category(name=column.name, nullable=True), remark)
    listed: dict[str, tuple[str | int, ...]] = {
        label: (int(label),) if re.fullmatch(r"-?[1-9][0-9]*|0", label) else () for label in labels
    }
    feature = Category(name=column.name, labels=listed | {OTHER: ()}, default=OTHER, lenient=True)
    remark = f"a category of {len(labels)} labels; others count as {OTHER}"
    return Guess(column.name, feature, remark)


def _present(texts: pa.Array) -> pa.Array:
    return texts.filter(as_text(texts).is_valid())


def _usable(texts: pa.Array, feature: Feature) -> tuple[pa.ChunkedArray, np.ndarray]:
    cleaned = clean(pa.table({feature.name: texts}), [feature])
    return cleaned.rows[feature.name], cleaned.problems < 0


def _share_usable(texts: pa.Array, feature: Feature) -> float:
    return float(_usable(texts, feature)[1].mean()) if len(texts) else 0.0


def _share_matching(texts: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0.0
