"""Hand Arrow tables to tf.Transform, which wants every column as lists of a TensorFlow type."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from tensorflow_transform.tf_metadata.schema_utils import schema_from_feature_spec
from tfx_bsl.public.tfxio import TensorAdapterConfig, TFExampleBeamRecord

from babyweight.data.columns import as_text, flat
from babyweight.errors import UserError
from babyweight.export.signature import tensor_type
from babyweight.feature_types import Feature

FeatureSpec = dict[str, Any]


def raw_feature_spec(features: Sequence[Feature]) -> FeatureSpec:
    return {feature.name: tf.io.FixedLenFeature([], tensor_type(feature)) for feature in features}


def schema_of(spec: FeatureSpec) -> Any:
    # tf.Transform refuses a feature's default. A schema holds it in a tensor representation.
    defaults = {n: f for n, f in spec.items() if getattr(f, "default_value", None) is not None}
    plain = {name: feature._replace(default_value=None) for name, feature in defaults.items()}
    schema = schema_from_feature_spec(spec | plain)
    for name, feature in defaults.items():
        tensor = schema.tensor_representation_group[""].tensor_representation[name].dense_tensor
        tensor.column_name = name
        for size in feature.shape:
            tensor.shape.dim.add(size=size)
        field = {tf.float32: "float_value", tf.int64: "int_value"}.get(feature.dtype, "bytes_value")
        value = tf.constant(feature.default_value, feature.dtype).numpy()
        if len(set(np.ravel(value).tolist())) > 1:  # A schema has room for only one.
            raise UserError(f"The default of {name} must be the same value throughout.")
        setattr(tensor.default_value, field, np.ravel(value)[0])
    for feature in schema.feature:
        if feature.name in defaults:
            feature.ClearField("presence")
            feature.ClearField("shape")
    return schema


@dataclass(frozen=True)
class TensorLayout:
    spec: FeatureSpec
    config: TensorAdapterConfig

    @classmethod
    def of(cls, spec: FeatureSpec) -> "TensorLayout":
        schema = schema_of(spec)
        records = TFExampleBeamRecord("inmem", telemetry_descriptors=["babyweight"], schema=schema)
        return cls(spec, records.TensorAdapterConfig())

    def arrange(self, table: pa.Table) -> pa.RecordBatch:
        schema = self.config.arrow_schema
        return pa.record_batch([self._column(table, field) for field in schema], schema=schema)

    def _column(self, table: pa.Table, field: pa.Field) -> pa.Array:
        name = field.name
        column = flat(table[name]) if name in table.column_names else pa.nulls(len(table))
        try:
            lists = _lists(column, field.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UserError(f"Column {name} does not fit the schema: {error}.") from None
        feature = self.spec.get(name)
        if isinstance(feature, tf.io.FixedLenFeature):
            size = math.prod(feature.shape)
            if lists.null_count and feature.default_value is None:
                raise UserError(
                    f"Column {name} has empty values. "
                    "Give a schema in which it has a default, or is a VarLenFeature."
                )
            if pc.any(pc.not_equal(pc.list_value_length(lists), size)).as_py():
                raise UserError(f"Column {name} must have {size} values in every row.")
        return lists


def one_value_each(values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.arange(len(values) + 1), values)


def _lists(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_nested(column.type):
        return column.cast(pa.large_list(column.type.value_type)).cast(kind, _safe(kind.value_type))
    if pa.types.is_string(column.type) and not pa.types.is_large_binary(kind.value_type):
        column = as_text(column)
    values = _as_type(column.drop_null(), kind.value_type)
    if not column.null_count:
        return one_value_each(values)
    present = column.is_valid().to_numpy(zero_copy_only=False)
    offsets = np.concatenate([[0], np.cumsum(present)])
    return pa.LargeListArray.from_arrays(offsets, values, mask=pa.array(~present))


def _as_type(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _as_type(values.dictionary, kind).take(values.indices)
    if pa.types.is_large_binary(kind) and "binary" not in str(values.type):
        values = values.cast(pa.large_string())
    return values.cast(kind, _safe(kind))


def _safe(kind: pa.DataType) -> bool:
    """Rounding to float32 is expected. Dropping a fraction to fit an integer is not."""
    return not pa.types.is_floating(kind)
