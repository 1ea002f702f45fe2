"""Load a user's `preprocessing_fn`, and point at their line when it fails."""

import re
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from babyweight.errors import UserError
from babyweight.export.saved_model import cause_of

_FAILED_ON_ROWS = re.compile(r'apply the transformation: "(.*)"\.\s+Batch instances', re.DOTALL)


def load_module(path: Path) -> dict[str, Any]:
    """Run the file without importing it, so that Beam sends its code to the workers by value."""
    if not path.is_file():
        raise UserError(f"There is no module at {path}.")
    with blaming(str(path)):
        names = runpy.run_path(str(path))
    if not callable(names.get("preprocessing_fn")):
        raise UserError(f"{path} does not define preprocessing_fn(inputs).")
    return names


def file_of(function: Callable[..., Any]) -> str:
    return function.__code__.co_filename if hasattr(function, "__code__") else ""


@contextmanager
def blaming(file: str, advice: str = "") -> Iterator[None]:
    """Turn an error that passed through `file` into a message with its line."""
    try:
        yield
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        if not lines:
            raise
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        raise UserError(f"{file}, line {lines[-1]}: {cause}\n{advice}".strip()) from error


@contextmanager
def blaming_the_rows() -> Iterator[None]:
    """A function that traces well can still fail on real rows. By then it has no lines."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        failure = _FAILED_ON_ROWS.search(str(error))
        if not failure:
            raise
        raise UserError(f"preprocessing_fn failed on a row: {cause_of(failure[1])}") from error
