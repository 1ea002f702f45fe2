"""Load a user's `preprocessing_fn`, and point at their line when it fails."""

import inspect
import runpy
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from babyweight.errors import UserError

_IMPORTING = threading.RLock()


def load_module(path: Path, custom_config: Any = None) -> dict[str, Any]:
    """Run the file without importing it, so that Beam sends its code to the workers by value."""
    if not path.is_file():
        raise UserError(f"There is no module at {path}.")
    siblings = _Siblings(path.absolute().parent)
    with pointing_at_line(str(path)), siblings.importable():
        names = runpy.run_path(str(path))
    if not callable(function := names.get("preprocessing_fn")):
        raise UserError(f"{path} does not define preprocessing_fn(inputs).")
    function = with_custom_config(function, custom_config)
    return names | {"preprocessing_fn": _ModuleFunction(function, siblings)}


def with_custom_config(function: Callable[..., Any], custom_config: Any) -> Callable[..., Any]:
    """As in TFX, a function that has this parameter is given it, even if only None."""
    parameter = inspect.signature(function).parameters.get("custom_config")
    if parameter and (custom_config is not None or parameter.default is parameter.empty):
        return partial(function, custom_config=custom_config)
    if custom_config is not None:
        raise UserError("preprocessing_fn has no parameter custom_config.")
    return function


@dataclass(frozen=True)
class _Siblings:
    """What a module imports from its own folder.

    These are kept out of `sys.modules` between calls, so Beam sends them by value too.
    """

    folder: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)

    @contextmanager
    def importable(self) -> Iterator[None]:
        with _IMPORTING:
            before = {name.partition(".")[0] for name in list(sys.modules)}
            sys.modules.update(self.modules)
            sys.path.append(str(self.folder))  # Last, so that it cannot hide a library.
            try:
                yield
            finally:
                new = [name for name in list(sys.modules) if name.partition(".")[0] not in before]
                for name in list(filter(self._holds, new)):
                    self.modules[name] = sys.modules.pop(name)
                sys.path.remove(str(self.folder))

    def _holds(self, name: str) -> bool:
        top = sys.modules.get(name.partition(".")[0])
        places = getattr(top, "__path__", None) or [getattr(top, "__file__", None) or ""]
        return name in self.modules or any(Path(place).parent == self.folder for place in places)


@dataclass(frozen=True, eq=False)
class _ModuleFunction:
    func: Callable[..., Any]
    siblings: _Siblings

    def __call__(self, inputs: Any) -> Any:
        with self.siblings.importable():
            return self.func(inputs)


def file_of(function: Any) -> str:
    if hasattr(function, "func"):
        return file_of(function.func)
    return function.__code__.co_filename if hasattr(function, "__code__") else ""


@contextmanager
def pointing_at_line(file: str, advice: str = "") -> Iterator[None]:
    """Turn an error that passed through `file` into a message with its line."""
    try:
        yield
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        if not lines:
            raise
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise UserError(f"{file}, line {lines[-1]}: {cause} {advice}".strip()) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
