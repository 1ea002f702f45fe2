"""Turn a source's table into the record batch that tfxio would decode from the same rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from tfx_bsl.public.tfxio import TensorAdapter

from babyweight.data.columns import as_text
from babyweight.errors import UserError
from babyweight.preprocessing.standalone.inputs import Inputs
from babyweight.preprocessing.standalone.values import CODE, lists_by_row, plain, unnest
from babyweight.preprocessing.tensors import as_type


def record_batch(table: pa.Table, inputs: Inputs) -> pa.RecordBatch:
    schema = inputs.layout.config.arrow_schema
    columns: dict[str, pa.Array] = {}
    for name in schema.names:
        with _naming_column(name):
            columns[name] = (
                plain(table[name]) if name in table.schema.names else pa.nulls(len(table))
            )
    required = set(inputs.required)
    for name, tensor in inputs.tensors.items():
        with _naming_column(name):
            columns |= _row_lengths(tensor, columns)
    for field in schema:
        with _naming_column(field.name):
            column = columns[field.name]
            if inputs.from_text and pa.types.is_string(column.type):
                column = _from_text(column, field, field.name in required, inputs.inferred)
            columns[field.name] = _lists(column, field.type)
    batch = pa.record_batch(list(columns.values()), schema=schema)
    _check(batch, inputs)
    return batch


@contextmanager
def _naming_column(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, pa.ArrowException) as error:
        raise UserError(f"Column {name} does not fit the schema: {error}.") from None


def _row_lengths(tensor: Any, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Hold nested lists to the tensor's shape. A ragged one needs their lengths as columns."""
    if tensor.HasField("ragged_tensor"):
        name = tensor.ragged_tensor.feature_path.step[0]
        inner = [p.row_length or p.uniform_row_length for p in tensor.ragged_tensor.partition]
    else:
        name = tensor.dense_tensor.column_name or tensor.varlen_sparse_tensor.column_name
        inner = [dimension.size for dimension in tensor.dense_tensor.shape.dim[1:]]
    lengths = unnest(columns[name])[0] if name else []
    if len(lengths) < 2:
        return {}
    if len(lengths) > len(inner) + 1:
        raise ValueError(f"its lists are nested {len(lengths)} deep")
    found = {}
    for depth, (size, level) in enumerate(zip(inner, lengths[1:], strict=False), 1):
        if isinstance(size, str):
            found[size] = lists_by_row(columns[name], lengths[:depth], pa.array(level))
        elif (level != size).any():
            raise ValueError(f"its inner lists must have {size} values")
    return found


def _from_text(cells: pa.Array, field: pa.Field, required: bool, inferred: bool) -> pa.Array:
    if field.type == pa.large_list(pa.large_binary()):
        return cells if required else pc.if_else(pc.equal(cells, ""), None, cells)
    if inferred and len(codes := cells.filter(pc.match_substring_regex(cells, CODE))):
        raise ValueError(f"its first rows are numbers, but {codes[0]} is a code. Give a schema")
    return cells


def _lists(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if pa.types.is_struct(kind):  # The feature lists of a SequenceExample.
        if not pa.types.is_struct(column.type):
            raise ValueError("it must hold records")
        found = dict(zip(column.type.names, column.flatten(), strict=True))
        fields = [_lists(found.get(f.name, pa.nulls(len(column))), f.type) for f in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind))
    lengths, values = unnest(column)
    if lengths and pa.types.is_nested(kind.value_type):
        return lists_by_row(column, lengths[:1], _lists(column.flatten(), kind.value_type))
    values = _values(values, kind.value_type)
    if not lengths:
        present = values.is_valid().to_numpy(zero_copy_only=False)
        return lists_by_row(values, [present], values.drop_null())
    if values.null_count:
        raise ValueError("a list has an empty value")
    return lists_by_row(column, lengths, values)


def _values(values: pa.Array, kind: pa.DataType) -> pa.Array:
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if is_text and not pa.types.is_large_binary(kind):
        encoded = values.dictionary_encode()
        words = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string())))
        text = as_text(words)
        for word, number in {"true": "1", "false": "0"}.items():
            text = pc.if_else(pc.equal(words, word), number, text)
        if pa.types.is_floating(kind):
            text = pc.if_else(pc.equal(words, "nan"), words, text)
        return as_type(text, kind).take(encoded.indices)
    return as_type(values, kind)


def _check(batch: pa.RecordBatch, inputs: Inputs) -> None:
    for name in inputs.required:
        if batch[name].null_count:
            raise UserError(
                f"Column {name} has empty values. "
                "Give a schema in which it has a default, or is a VarLenFeature."
            )
    for tensor in inputs.tensors.values():
        if name := tensor.dense_tensor.column_name:
            size = math.prod(dimension.size for dimension in tensor.dense_tensor.shape.dim)
            if pc.not_equal(pc.list_value_length(batch[name]), size).true_count:
                raise UserError(f"Column {name} must have {size} values in every row.")
    if any(
        t.WhichOneof("kind") in ("ragged_tensor", "sparse_tensor") for t in inputs.tensors.values()
    ):
        try:  # The columns that make up one tensor must agree with each other.
            TensorAdapter(inputs.layout.config).ToBatchTensors(batch, produce_eager_tensors=False)
        except ValueError as error:
            raise UserError(f"The rows do not fit the schema: {error.__cause__}") from None
