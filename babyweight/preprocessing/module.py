"""The birth-weight `preprocessing_fn`. This file is also a TFX Transform module."""

import tensorflow as tf
import tensorflow_transform as tft

AGE_BUCKETS = 5
MAX_LABELS = 200_000


def preprocessing_fn(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """The network takes every output: floats as numbers, and bounded integers as categories."""
    age, plurality = inputs["mother_age"], inputs["plurality"]
    return {
        "weight_pounds": inputs["weight_pounds"],
        "mother_age_normalized": tft.scale_to_z_score(age),
        "mother_age_bucketized": tft.bucketize(age, AGE_BUCKETS),
        "mother_age_log": tf.math.log(age),
        "gestation_weeks_scaled": tft.scale_to_0_1(inputs["gestation_weeks"]),
        "plurality_log": tf.math.log(plurality),
        "is_male_index": index(inputs["is_male"], "is_male"),
        "mother_race_index": index(inputs["mother_race"], "mother_race"),
        "is_multiple_index": index(tf.where(plurality > 1, "True", "False"), "is_multiple"),
    }


def index(labels: tf.Tensor, vocabulary: str) -> tf.Tensor:
    """Each label's place in a vocabulary. Labels unseen in training share one more place."""
    # Counted within each batch, which spares tf.Transform a look at every row.
    distinct, _, counts = tf.unique_with_counts(labels, tf.int64)
    # Exact below MAX_LABELS labels, and training refuses it once it is full.
    saved = tft.experimental.approximate_vocabulary(
        distinct, MAX_LABELS, weights=counts, vocab_filename=vocabulary
    )
    return tft.apply_vocabulary(labels, saved, num_oov_buckets=1)
