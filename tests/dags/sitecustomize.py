"""Python runs this in each of Airflow's processes. It nearly halves their start-up and exit."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
