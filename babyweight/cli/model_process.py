"""A model in a process of its own, which imports TensorFlow while `predict` reads its input.

A thread would not do: importing holds the interpreter's lock.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from multiprocessing.connection import Connection, Pipe
from typing import Any

from babyweight.cli.tensorflow_import import import_tensorflow_quietly
from babyweight.errors import BabyweightError, explain_or_raise

# TensorFlow imports these if it finds them, in a quarter of its time. The serving image has none.
_HIDDEN_MODULES = ("pandas", "scipy", "tf_keras")


class ModelProcess:
    def __init__(self, process: subprocess.Popen[bytes], connection: Connection) -> None:
        self._process = process
        self._connection = connection
        self._is_loaded = False

    def load(self, location: str) -> None:
        """Ask for the model to be loaded, without waiting."""
        self._connection.send(location)

    def is_loaded(self) -> bool:
        return self._is_loaded or self._connection.poll()

    def distinct_outputs(self, rows: Any, parameters: Any) -> Any:
        """Like `Scorer.distinct_outputs`."""
        try:
            self._is_loaded = self._is_loaded or self._reply()
            self._connection.send((rows, parameters))
            return self._reply()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            raise BabyweightError(f"The model's process ended with status {status}.") from None

    def stop(self) -> None:
        self._process.kill()  # Unloading TensorFlow takes half a second.

    def _reply(self) -> Any:
        if isinstance(reply := self._connection.recv(), Exception):
            raise reply
        return reply


@contextmanager
def model_process(scratch: str) -> Iterator[ModelProcess]:
    ours, theirs = Pipe()
    with ours:
        with theirs:
            process = subprocess.Popen(
                # -P: a folder named babyweight must not stand in for the package.
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"TMPDIR": scratch},
                start_new_session=True,  # Ctrl-C is for the caller.
            )
        with process:
            model = ModelProcess(process, ours)
            try:
                yield model
            finally:
                model.stop()


class _HidingFinder(PathFinder):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if name in _HIDDEN_MODULES else super().find_spec(name, path, target)


def _answer(caller: Connection) -> None:
    """Load the model and answer the caller's batches, until it hangs up."""
    sys.meta_path[sys.meta_path.index(PathFinder)] = _HidingFinder
    import_tensorflow_quietly()
    from babyweight.export.saved_model import SavedModel

    location = caller.recv()
    try:
        model = SavedModel(location)
        caller.send(True)
        while True:
            caller.send(model.distinct_outputs(*caller.recv()))
    except Exception as error:
        caller.send(explain_or_raise(error))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _answer(Connection(sys.stdin.fileno()))
