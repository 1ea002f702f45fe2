"""The `babyweight` command."""

import logging
import signal
import sys
from typing import Annotated

import typer

from babyweight.cli import (
    compare_command,
    data_commands,
    feed_commands,
    model_commands,
    monitor_command,
    predict_command,
    release_commands,
    run_commands,
    serve_command,
    transform_command,
)
from babyweight.code_version import code_version
from babyweight.errors import explain_or_raise

_TERMINATED = 128 + signal.SIGTERM

app = typer.Typer(
    help="Retrain a model on a table, and release it safely.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (
    run_commands,
    data_commands,
    model_commands,
    transform_command,
    predict_command,
    serve_command,
    release_commands,
    compare_command,
    monitor_command,
    feed_commands,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(code_version())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Beam logs a traceback for every error that it is about to raise anyway.
    logging.basicConfig(format="%(message)s", level=logging.CRITICAL)
    logging.getLogger("babyweight").setLevel(logging.INFO)
    # As an exception, so that jobs are cancelled and traffic is restored on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        app(prog_name="babyweight")
    except SystemExit as ending:
        if ending.code == _TERMINATED and sys.argv[1:2] != ["serve"]:  # A server's normal end.
            print("Error: Stopped by SIGTERM.", file=sys.stderr)
        raise
    except Exception as error:
        sys.exit(f"Error: {explain_or_raise(error)}")
