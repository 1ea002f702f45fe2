"""Retrain a regression model every day, and release it safely."""

import os

__version__ = "0.2.0"

# TensorFlow reads these once, when it is imported. tf.Transform works with Keras 2 only, and
# oneDNN makes a row's prediction depend on the batch it is in.
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Keeps gcsfs on the plain JSON API, which needs no permission to inspect the bucket's type.
os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
