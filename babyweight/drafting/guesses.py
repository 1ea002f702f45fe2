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
from babyweight.data.columns import as_text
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
_DATES_TO_TRY = 200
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
    distinct = len(pc.unique(present))
    if (len(_present(column.seen)) < 2 and len(column.seen) < 2) or not len(present):
        return Guess(column.name, None, "left out: it is empty, or always the same")
    unique = distinct >= _NEARLY_ALL * len(present) and distinct > _MAX_LISTED_LABELS
    row_id = Guess(column.name, None, "left out: it looks like a row id", identifies_rows=True)
    if number := as_number(column):
        values = numbers_of(column, number)
        values = values[~np.isnan(values)]
        whole = len(values) and bool((values // 1 == values).all())
        padded = pc.any(pc.match_substring_regex(present, r"^0\d+$")).as_py()
        is_code = whole and (padded or _NAME_OF_A_CODE.search(column.name))
        counts_rows = whole and np.ptp(values) < 2 * column.rows
        if unique and (is_code or counts_rows):
            return row_id
        if not is_code:
            return number
    elif date := _as_date(column):
        return date
    return row_id if unique else _as_category(column)


def as_number(column: Column) -> Guess | None:
    """None unless all but a few of its values are numbers."""
    texts = _present(column.seen)
    widest = Number(
        name=column.name, minimum=-LARGEST_NUMBER, maximum=LARGEST_NUMBER, comma=_comma(texts)
    )
    if _usable(texts[:_DATES_TO_TRY], widest)[1].mean() < 0.5 if len(texts) else True:
        return None
    values, usable = _usable(texts, widest)
    # A number is also read from "Twins(2)", but a column of those holds labels.
    if pc.all(pc.match_substring(texts.filter(usable), "(")).as_py():
        return None
    words = sorted(set(pc.utf8_trim_whitespace(texts.filter(~usable)).to_pylist()))
    are_placeholders = len(words) <= _MAX_PLACEHOLDERS and usable.sum() > _MAX_LISTED_LABELS
    if (
        not are_placeholders
        and words
        and _usable(_present(column.sample), widest)[1].mean() < _NEARLY_ALL
    ):
        return None
    placeholders = tuple(words) if are_placeholders else ()
    lowest, highest = (float(end(values.to_numpy()[usable])) for end in (np.min, np.max))
    reach = _round_up(max(abs(lowest), abs(highest)) * _HEADROOM)
    nullable = len(texts) < len(column.seen) or bool(placeholders)
    feature = widest.model_copy(
        update={"minimum": -reach if lowest < 0 else 0.0, "maximum": reach, "nullable": nullable}
    )
    remarks = [f"a number, seen from {lowest:.7g} to {highest:.7g}"]
    remarks += ["sometimes missing"] * nullable
    remarks += [f"written as {' or '.join(map(repr, placeholders))}"] * bool(placeholders)
    remarks += ["rows with other text are dropped"] * (len(words) > len(placeholders))
    remarks += [f"with a {feature.comma} comma"] * bool(feature.comma)
    return Guess(column.name, feature, ", ".join(remarks), placeholders=placeholders)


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
    """To one significant digit."""
    step = 10.0 ** math.floor(math.log10(value or 1.0))
    return min(float(f"{math.ceil(value / step) * step:.1g}") or 1.0, LARGEST_NUMBER)


def _as_date(column: Column) -> Guess | None:
    texts = _present(column.sample)[: _DATES_TO_TRY * 10]
    if np.mean(pc.match_substring_regex(texts, _HAS_DAY).to_pylist()) < _NEARLY_ALL:
        return None
    plain = Date(
        name=column.name,
        nullable=len(_present(column.seen)) < len(column.seen),
        with_time=_has_times(texts),
    )

    def fits(feature: Date) -> bool:
        return all(
            _usable(some, feature)[1].mean() >= _NEARLY_ALL
            for some in (texts[:_DATES_TO_TRY], texts)
        )

    remark = "a date and time" if plain.with_time else "a date"
    if not pc.match_substring_regex(texts, r"^\s*\d\d?[-/.]\d\d?[-/.]")[0].as_py():
        return Guess(column.name, plain, remark) if fits(plain) else None
    found = list(filter(fits, (plain.model_copy(update={"format": f}) for f in _DATE_FORMATS)))
    if len(found) > 1:
        return Guess(column.name, None, "left out: a date whose day and month could be swapped")
    return Guess(column.name, found[0], f"{remark}, as {found[0].format}") if found else None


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
