"""Options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from babyweight.platforms.interface import Platform


def _use_config(path: Path | None) -> None:
    if path:
        os.environ["BABYWEIGHT_CONFIG"] = str(path.absolute())


Config = Annotated[
    Path | None,
    typer.Option(callback=_use_config, help="Settings file.", show_default="babyweight.toml"),
]
HomeFolder = Annotated[
    str | None,
    typer.Option("--home", metavar="DIR", help="Where runs are kept.", show_default=".babyweight"),
]
Source = Annotated[
    str | None,
    typer.Option(metavar="SRC", help="A file, folder, glob or bq://PROJECT.DATASET.TABLE."),
]
Output = Annotated[str, typer.Option(metavar="DIR", help="The folder to write into.")]
DataSize = Annotated[int | None, typer.Option(help="Use a repeatable sample of this many rows.")]
Epochs = Annotated[int | None, typer.Option(help="Train for at most this many epochs.")]
Trials = Annotated[int | None, typer.Option(help="Try this many training settings.")]
MODEL_HELP = "A SavedModel to use instead of the live one."
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", help="Really delete.")]
Reason = Annotated[str, typer.Option(help="Why, for the record.")]

TAKES_BEAM_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


def platform_for(home: str | None, **overrides: Any) -> "Platform":
    from babyweight.platforms.choose import open_platform
    from babyweight.settings.loading import load_settings

    return open_platform(load_settings(home=home, **overrides))


def platform_despite_mistakes(home: str | None) -> "Platform":
    """Open the platform even if some settings are bad, so that a rollback is still possible."""
    from babyweight.platforms.choose import open_platform
    from babyweight.settings.salvage import salvage_settings

    return open_platform(salvage_settings(home=home))
