"""Infer a feature spec from the first rows, without changing what may be an identifier."""

import logging
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from babyweight.data.columns import as_text
from babyweight.preprocessing.schema import FeatureSpec
from babyweight.preprocessing.standalone.values import CODE, plain, unnest

_MAX_RANK = 8
_FRACTION = r"\.|e[-+]|^-?inf"  # Not 12E3, which is more often a code than a number.
_EXACT_IN_FLOAT32 = 2**24

log = logging.getLogger(__name__)


def infer_feature_spec(rows: pa.Table, from_text: bool) -> FeatureSpec:
    spec = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        try:
            spec[name] = _feature(name, plain(column), from_text)
        except ValueError as error:
            log.warning("Column %s is left out: %s.", name, error)
    return spec


def _feature(name: str, column: pa.Array, from_text: bool) -> Any:
    lengths, values = unnest(column)
    if pa.types.is_nested(values.type) or len(lengths) > _MAX_RANK:
        raise ValueError("it holds records, which are not tensors")
    dtype = _text_type(values) if from_text else _type(values)
    shape = [set(level.tolist()) for level in lengths]
    if all(len(sizes) == 1 and 0 not in sizes for sizes in shape):
        return tf.io.FixedLenFeature([sizes.pop() for sizes in shape], dtype)
    if len(shape) == 1:
        return tf.io.VarLenFeature(dtype)
    keys = (f"{name}$row_lengths_{level}" for level in range(1, len(shape)))
    return tf.io.RaggedFeature(
        dtype, name, list(map(tf.io.RaggedFeature.RowLengths, keys)), tf.int64
    )


def _type(values: pa.Array) -> tf.DType:
    kind = values.type
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale):
        return tf.float32
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            values.cast(pa.int64())
            return tf.int64
    return tf.string


def _text_type(cells: pa.Array) -> tf.DType:
    text = as_text(cells).drop_null()
    if not len(text) or pc.match_substring_regex(text, CODE).true_count:
        return tf.string
    if pc.is_in(text, pa.array(["true", "false"])).false_count == 0:
        return tf.int64
    with suppress(pa.ArrowInvalid):
        if pc.match_substring_regex(text, _FRACTION).true_count:
            text.cast(pa.float64())
            return tf.float32
        largest = pc.max(pc.abs(text.cast(pa.int64()))).as_py()
        has_nan = pc.match_substring(cells, "nan", ignore_case=True).true_count
        return tf.float32 if has_nan and largest <= _EXACT_IN_FLOAT32 else tf.int64
    return tf.string
