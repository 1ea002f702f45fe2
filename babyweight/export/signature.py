"""The tensors that a model takes."""

from collections.abc import Sequence

import tensorflow as tf

from babyweight.feature_types import Feature, Number
from babyweight.problem import UID

SIGNATURE = "serving_default"


def tensor_type(feature: Feature) -> tf.DType:
    return tf.float32 if isinstance(feature, Number) else tf.string


def input_specs(features: Sequence[Feature]) -> dict[str, tf.TensorSpec]:
    types = {feature.name: tensor_type(feature) for feature in features}
    return {n: tf.TensorSpec([None], t, n) for n, t in {UID: tf.string, **types}.items()}
