"""What a function needs and gives, found by tracing it before the job reads its rows."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
from upath import UPath

from babyweight.errors import UserError
from babyweight.preprocessing.standalone.inputs import Inputs
from babyweight.preprocessing.user_module import file_of, first_line, pointing_at_line
from babyweight.sources.part import plain_name

PreprocessingFn = Callable[..., dict[str, Any]]

_NARROW = (tf.int32, tf.int16, tf.int8, tf.uint8)


@dataclass(frozen=True)
class Trace:
    function: PreprocessingFn
    """The same, with outputs that tf.Transform can store."""
    used: list[str]


class _ByPlainName(dict[str, Any]):
    """Gives the input `Unit Price` for `unit_price`, as a source does for a schema."""

    def __missing__(self, key: str) -> Any:
        names = [name for name in self if plain_name(name) == plain_name(str(key))]
        if len(names) != 1:
            raise KeyError(key)
        return self[names[0]]


def first_input(function: PreprocessingFn) -> tuple[str, ...]:
    with suppress(Exception):  # `trace` reports any other mistake.
        try:
            function({})
        except KeyError as error:
            return (str(error.args[0]),)
    return ()


def trace(function: PreprocessingFn, inputs: Inputs) -> Trace:
    types, file, advice = inputs.types(), file_of(function), f"(its inputs are {inputs})"

    def checked(tensors: Any) -> dict[str, Any]:
        with pointing_at_line(file, advice):
            return _storable(function(_ByPlainName(tensors)))

    def inspected(tensors: Any) -> dict[str, Any]:
        # A lookup table is named after its scope, and would clash with an earlier function's.
        with tf.name_scope(f"inspect_{uuid.uuid4().hex}"):
            return checked(tensors)

    try:
        used = {
            *tft.get_analyze_input_columns(inspected, types),
            *tft.get_transform_input_columns(inspected, types),
        }
    except (TypeError, ValueError) as error:
        raise UserError(f"{file}: {first_line(error)}") from error
    return Trace(checked, sorted(used or types))


def _storable(outputs: Any) -> dict[str, Any]:
    if not isinstance(outputs, Mapping) or not outputs:
        raise ValueError("preprocessing_fn must return a dictionary of tensors.")
    for name, tensor in outputs.items():
        if not isinstance(name, str) or not tf.is_tensor(tensor):
            raise ValueError(f"Output {name!r} must be a tensor, under a name.")
        if tensor.dtype not in (tf.int64, tf.float32, tf.string, *_NARROW):
            raise ValueError(
                f"Output {name} is {tensor.dtype.name}. tf.cast it to tf.int64 or tf.float32."
            )
        if isinstance(tensor, tf.Tensor) and tensor.shape.rank == 0:
            raise ValueError(f"Output {name} is one value, but each row needs its own.")
    return {n: tf.cast(t, tf.int64) if t.dtype in _NARROW else t for n, t in outputs.items()}


def outputs_lacking_inputs(transform: UPath, inputs: Inputs) -> tuple[list[str], list[str]]:
    """The outputs of a saved transform that need more than `inputs`, and the others."""
    saved = tft.TFTransformOutput(str(transform))
    function = tf.function(saved.transform_features_layer(), autograph=False)
    given = function.get_concrete_function(inputs.types()).structured_outputs
    return sorted(saved.transformed_feature_spec().keys() - given.keys()), sorted(given)
