"""Python runs this at start-up in every process that is given `FakeCloud.env`."""

import atexit
import gc
import importlib.util
import os


def _load(name):
    # By path, because the process may have no `tests` package, or another one.
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), f"{name}.py")
    spec = importlib.util.spec_from_file_location(f"_fake_cloud_{name}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


# Collecting garbage among what libraries import would be a large part of each short process.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

_load("loopback").refuse_remote_sockets()
_load("redirect").patch_on_import()
