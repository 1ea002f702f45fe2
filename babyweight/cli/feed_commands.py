"""Commands that look after the feed."""

import getpass
from typing import Annotated

import typer

from babyweight.cli.options import Config, HomeFolder, Reason, platform_for

app = typer.Typer()


@app.command()
def accept(
    reason: Reason,
    names: Annotated[
        list[str] | None, typer.Argument(help="Days or files.", show_default="all")
    ] = None,
    home: HomeFolder = None,
    config: Config = None,
) -> None:
    """Declare the odd data that stopped the last run real, on record."""
    from babyweight.release.acceptance import accept_stop

    accepted = accept_stop(platform_for(home).home, names or (), reason, getpass.getuser())
    print(f"Accepted {', '.join(map(repr, accepted))}. The next run will train on it.")
