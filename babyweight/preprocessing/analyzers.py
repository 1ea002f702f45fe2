"""Two changes to tf.Transform's analyzers, made only while a `preprocessing_fn` is traced.

Neither has an option or a hook, so each stands in for a public function, and calls it.
"""

import math
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

import tensorflow as tf
import tensorflow_transform as tft

_TRACING = threading.RLock()


def with_adjusted_analyzers(preprocessing_fn: Callable[..., Any]) -> Callable[[Any], Any]:
    return partial(_trace, preprocessing_fn)


def _trace(preprocessing_fn: Callable[..., Any], inputs: Any) -> Any:
    with _TRACING, ExitStack() as patches:
        for module, name, adjust in (
            (tf, "reduce_max", _ignoring_nan_in_ranges),
            (tft, "vocabulary", _counting_within_batches),
            (tft, "compute_and_apply_vocabulary", _counting_within_batches),
        ):
            patches.enter_context(patch.object(module, name, adjust(getattr(module, name))))
        return preprocessing_fn(inputs)


def _ignoring_nan_in_ranges(reduce_max: Callable[..., Any]) -> Callable[..., Any]:
    """Make tft.min and tft.max pass over NaN, as tft.mean does.

    Otherwise one NaN becomes the range, and tft.scale_to_0_1 silently gives a sigmoid.
    """

    @wraps(reduce_max)
    def reduce(input_tensor: Any, *arguments: Any, **options: Any) -> Any:
        x = input_tensor
        in_range = "min_and_max" in tf.get_current_name_scope()
        if in_range and isinstance(x, tf.Tensor) and x.dtype.is_floating:
            x = tf.where(tf.math.is_nan(x), tf.constant(-math.inf, x.dtype), x)
        return reduce_max(x, *arguments, **options)

    return reduce


def _counting_within_batches(vocabulary: Callable[..., Any]) -> Callable[..., Any]:
    """Without `weights`, tf.Transform sends Beam every row's label, which is half of a job's time.

    With a weight of 1 for each, it sends each batch's counts, and the vocabulary is the same.
    """

    @wraps(vocabulary)
    def with_weights(x: Any, **options: Any) -> Any:
        is_plain = options.get("weights") is None and options.get("labels") is None
        if is_plain and isinstance(x, tf.Tensor):
            options["weights"] = tf.ones_like(x, tf.int64)
        return vocabulary(x, **options)

    return with_weights
