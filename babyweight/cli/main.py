"""The `babyweight` command."""

import gc
import logging
import signal
import sys

import typer

from babyweight.cli import (
    data_commands,
    model_commands,
    release_commands,
    run_commands,
    serving_commands,
    transform_command,
)
from babyweight.errors import BabyweightError

app = typer.Typer(
    help="Retrain a birth-weight model, and release it safely.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (
    run_commands,
    data_commands,
    model_commands,
    transform_command,
    serving_commands,
    release_commands,
):
    app.add_typer(commands.app)


def main() -> None:
    # Beam logs a traceback for every error that it is about to raise anyway.
    logging.basicConfig(format="%(message)s", level=logging.CRITICAL)
    logging.getLogger("babyweight").setLevel(logging.INFO)
    # As an exception, so that jobs are cancelled and traffic is restored on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="babyweight")
    except Exception as error:
        from_google = type(error).__module__.startswith(("google.api_core", "google.auth", "gcsfs"))
        if not (isinstance(error, BabyweightError | OSError) or from_google):
            raise
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # Collecting TensorFlow's objects at exit takes a second.
