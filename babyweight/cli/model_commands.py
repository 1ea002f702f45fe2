"""Commands that make a model."""

from typing import Annotated

import typer

from babyweight.cli.options import (
    Config,
    Epochs,
    Output,
)
from babyweight.cli.tensorflow_import import import_tensorflow_quietly

app = typer.Typer()


@app.command()
def train(
    input_folder: Annotated[
        str, typer.Option("--input", metavar="DIR", help="What `preprocess` wrote.")
    ],
    output: Output,
    epochs: Epochs = None,
    config: Config = None,
) -> None:
    """Train on preprocessed data, and write DIR/model/1."""
    from babyweight.runs.home import MODEL
    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    settings = load_settings(epochs=epochs)
    import_tensorflow_quietly()
    from babyweight.training import train as training

    trained = training.train(settings, locate(input_folder), locate(output))
    rmse = trained.history[trained.best_epoch - 1].holdout_rmse
    print(
        f"Wrote {locate(output) / MODEL}: holdout RMSE {rmse:.4f} lb at epoch {trained.best_epoch}."
    )
