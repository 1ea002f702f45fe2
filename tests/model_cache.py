"""Loading a SavedModel takes most of a test's release, and the tests load the same few."""

import hashlib
from pathlib import Path
from unittest import mock

_loaded = {}


def cached_loading(module, class_name):
    """Within this context, the module loads each distinct model once, damaged or not.

    Models are told apart by the names and bytes of all their files. A failure is never cached.
    """
    load = getattr(module, class_name)

    def load_once(location):
        key = load, _checksums(Path(str(location)))
        if key not in _loaded:
            _loaded[key] = load(location)
        return _loaded[key]

    return mock.patch.object(module, class_name, load_once)


def _checksums(folder):
    return frozenset(
        (path.relative_to(folder), hashlib.sha256(path.read_bytes()).digest())
        for path in folder.rglob("*")
        if path.is_file()
    )
