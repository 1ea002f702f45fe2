"""Import TensorFlow without its noise."""

import atexit
import gc
import logging
import os
import sys

# Importing and building graphs make millions of objects that stay. Looking for garbage among them
# at Python's default rate takes a fifth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def import_tensorflow_quietly() -> None:
    # Its native libraries write to stderr as they load, before any setting can stop them.
    sys.stderr.flush()
    stderr = os.dup(2)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python collects them all once more as it ends.
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import tensorflow
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        gc.freeze()
    tensorflow.get_logger().setLevel(logging.ERROR)
