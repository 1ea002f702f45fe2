"""Write CSV and JSON Lines. Each distinct answer is formatted once."""

from collections.abc import Callable, Iterable, Sequence
from typing import IO

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data.columns import flat, is_numeric, joined
from babyweight.scoring.batches import ScoredBatch
from babyweight.scoring.spec import ScoringSpec

_NEEDS_QUOTES = r'[",;\t\r\n]'
_FORMULA = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NEEDS_ESCAPES = r'["\\\x00-\x1f]'


def write_csv(batches: Iterable[ScoredBatch], spec: ScoringSpec, out: IO[bytes]) -> None:
    out.write(f"{','.join(_csv_cells(pa.array(spec.columns)).to_pylist())}\n".encode())
    separators = ["", *[","] * (len(spec.columns) - 1), "\n"]
    for batch in batches:
        out.write(_lines(batch, _csv_cells, separators))


def write_json_lines(batches: Iterable[ScoredBatch], spec: ScoringSpec, out: IO[bytes]) -> None:
    first, *others = _json_values(pa.array(spec.columns)).to_pylist()
    separators = [f"{{{first}:", *(f",{key}:" for key in others), "}\n"]
    for batch in batches:
        out.write(_lines(batch, _json_values, separators))


def _lines(
    batch: ScoredBatch, cells: Callable[[pa.Array], pa.Array], separators: Sequence[str]
) -> pa.Buffer:
    """`separators` holds the text before each column, and then that after the last."""
    pieces: list[str | pa.Array] = []
    for text, column in zip(separators, batch.given.columns + batch.answers.columns, strict=False):
        pieces += [text, cells(flat(column))]
    given, answers = (pieces[: 2 * batch.given.num_columns], pieces[2 * batch.given.num_columns :])
    endings = pc.binary_join_element_wise(*answers, separators[-1], "")
    return joined(pc.binary_join_element_wise(*given, endings.take(batch.groups), ""))


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pc.if_else(column.is_valid(), _json_values(column), None)
    cells = column.cast(pa.string()).fill_null("")
    if is_numeric(column) or not _any_match(cells, f"{_FORMULA}|{_NEEDS_QUOTES}"):
        return cells
    # A leading apostrophe keeps a spreadsheet from running a cell.
    formula = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _SIGNED_NUMBER)))
    cells = pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
    # Arrow's CSV writer quotes every string or none.
    quoted = _in_quotes(pc.replace_substring(cells, '"', '""'))
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)


def _json_values(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_finite(column), column, None)  # JSON has no NaN.
    is_literal = is_numeric(column) or pa.types.is_decimal(kind) or kind in (pa.bool_(), pa.json_())
    if is_literal:
        return column.cast(pa.string()).fill_null("null")
    if not pa.types.is_nested(kind):
        column = column.cast(pa.string())
        if not _any_match(column, _NEEDS_ESCAPES):
            return _in_quotes(column).fill_null("null")
    return pa.array([orjson.dumps(value, str) for value in column.to_pylist()], pa.string())


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count)


def _in_quotes(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise('"', texts, '"', "")
