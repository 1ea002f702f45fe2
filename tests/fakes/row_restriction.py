"""A strict corner of GoogleSQL: comparisons of a column with a literal, joined by AND.

Each may be written `(comparison OR column IS NULL)`.
"""

import datetime
import re

import pyarrow as pa
import pyarrow.compute as pc
from google.api_core.exceptions import InvalidArgument

from .rules import require

COMPARISON = re.compile(
    r"""\s* (?P<open> \( )? (?: `(?P<quoted>[^`]+)` | (?P<bare>[a-z_]\w*) )
        \s* (?P<sign> <= | >= | != | <> | = | < | > ) \s*
        (?: (?P<number> [-+]? (?:\d+\.?\d*|\.\d+) (?:e[-+]?\d+)? ) (?!\w)
          | (?P<boolean> true | false ) \b
          | (?P<string> '(?:[^'\\\n]|\\.)*' | "(?:[^"\\\n]|\\.)*" ) )
        (?(open) \s+ or \s+ `(?P<nullable>[^`]+)` \s+ is \s+ null \) )
        \s* (?: (?P<more> and\b ) | \Z )""",
    re.VERBOSE | re.IGNORECASE,
)
SIGNS = {
    "=": pc.equal,
    "!=": pc.not_equal,
    "<>": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}
ESCAPES = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
RESERVED = {"all", "and", "at", "by", "end", "from", "group", "hash", "in", "order", "select", "to"}


def restrict(table, restriction):
    """The rows for which the restriction is true; a comparison with NULL is not."""
    position, more = 0, bool(restriction)
    while more:
        match = COMPARISON.match(restriction, position)
        require(match, f"Syntax error in the row restriction at {restriction[position:]!r}")
        require((match["bare"] or "").lower() not in RESERVED, f"Unexpected keyword in {match[0]}")
        column = table[column_name(table, match["quoted"] or match["bare"])]
        literal = _literal(match, column.type)
        if isinstance(literal, float):
            column = column.cast(pa.float64(), safe=False)
        met = SIGNS[match["sign"]](column, literal)
        if match["nullable"]:
            met = pc.or_kleene(met, table[column_name(table, match["nullable"])].is_null())
        table = table.filter(met)
        position, more = match.end(), match["more"]
    return table


def column_name(table, name):
    """BigQuery ignores the case of a column's name."""
    names = {column.lower(): column for column in table.column_names}
    require(name.lower() in names, f"Unrecognized name: {name}")
    return names[name.lower()]


def _literal(match, kind):
    if (number := match["number"]) and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return int(number) if number.lstrip("+-").isdigit() else float(number)
    if match["boolean"] and pa.types.is_boolean(kind):
        return match["boolean"].lower() == "true"
    if match["string"]:
        text = re.sub(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)", _unescape, match["string"][1:-1])
        if pa.types.is_string(kind):
            return text
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            return _moment(text, kind)
    raise InvalidArgument(f"No matching signature for {match[0].strip()}: the column is {kind}.")


def _unescape(match):
    if len(match[1]) > 1:
        return chr(int(match[1][1:], 16))
    require(match[1] in ESCAPES, f"Illegal escape sequence: {match[0]}")
    return ESCAPES[match[1]]


def _moment(text, kind):
    problem = f"Could not cast literal {text!r} to type {kind}"
    day = re.match(r"(\d{4})-(\d\d?)-(\d\d?)", text)
    require(day, problem)
    try:
        if pa.types.is_date(kind):
            require(day[0] == text, problem)
            return datetime.date(*map(int, day.groups()))
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise InvalidArgument(problem) from None
    require(kind.tz or not moment.tzinfo, problem)
    return pa.scalar(moment, kind)
