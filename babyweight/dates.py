"""What a date in a table means."""

import re
from datetime import UTC, date, datetime

from dateutil import parser

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"\d{4}")
_TWO_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)


class AmbiguousDateError(ValueError):
    """Day and month could stand in either order."""


def read_date(text: str, date_format: str | None = None) -> date | None:
    """The day as it is written, whatever time follows it. None if it is not a whole date."""
    text = text.strip()
    try:
        if _ISO.match(text):
            return date.fromisoformat(text[:10])
        if date_format:
            return datetime.strptime(text, date_format).date()  # noqa: DTZ007
        # A part that the text lacks would be taken from the default, so two defaults show it.
        first, again = (_parsed(text, default, False) for default in _TWO_DEFAULTS)
        other = first if _YEAR_FIRST.match(text) else _parsed(text, _TWO_DEFAULTS[0], True)
    except (ValueError, OverflowError):
        return None
    if first != again:
        return None
    if first != other:
        raise AmbiguousDateError(f"{text[:40]}, which could be {first} or {other}")
    return first


def _parsed(text: str, default: datetime, day_first: bool) -> date:
    return parser.parse(text.upper(), default=default, dayfirst=day_first, ignoretz=True).date()
