"""Commands that describe a table, and make a model of it."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from babyweight.cli.options import Config, Epochs, HomeFolder, Output, Trials, platform_for
from babyweight.cli.tensorflow_import import import_tensorflow_quietly
from babyweight.errors import UserError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def init(
    source: Annotated[str, typer.Argument(help="A file, folder, glob or bq:// table.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The number to predict.")],
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this out. Repeat it, or use commas."),
    ] = None,
    unit: Annotated[str, typer.Option(help="The target's unit, for reports.")] = "",
    separator: Annotated[str | None, typer.Option(help="Of delimited text.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of text that is not UTF-8.")] = None,
) -> None:
    """Draft babyweight.toml, features.py and module.py here, for a table of your own."""
    from babyweight.drafting.initialize import initialize
    from babyweight.settings.loading import load_settings

    settings = load_settings(source=source, separator=separator, encoding=encoding)
    print(initialize(Path.cwd(), settings, target, exclude or [], unit))


@app.command()
def train(
    input_folder: Annotated[
        str, typer.Option("--input", metavar="DIR", help="What `preprocess` wrote.")
    ],
    output: Output,
    epochs: Epochs = None,
    trials: Trials = None,
    config: Config = None,
) -> None:
    """Train on preprocessed data, and write DIR/model/1."""
    from babyweight.export.declarations import read_problem
    from babyweight.runs.home import MODEL
    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    settings = load_settings(epochs=epochs, trials=trials)
    import_tensorflow_quietly()
    from babyweight.training import train as training

    model = locate(output) / MODEL
    trained = training.train(settings, locate(input_folder), locate(output))
    rmse = read_problem(model).target.amount(trained.history[trained.best_epoch - 1].holdout_rmse)
    print(f"Wrote {model}: holdout RMSE {rmse} at epoch {trained.best_epoch}.")
    if winner := trained.best_trial:
        print(f"The best trial, as lines for babyweight.toml:\n{winner.as_toml()}")


@app.command()
def tuned(
    run: Annotated[str | None, typer.Argument(help="By default, the latest with trials.")] = None,
    home: HomeFolder = None,
    config: Config = None,
) -> None:
    """Print the settings that won a run's trials, as lines for babyweight.toml."""
    from babyweight.runs.records.model import Trained

    runs = platform_for(home).home
    for name in [run] if run else runs.runs():
        trained = Trained.find(runs.run(name))
        if trained and (winner := trained.best_trial):
            log.info("The best trial of %s:", name)
            print(winner.as_toml())
            return
    raise UserError(f"{run or runs.folder} has no trials. Set trials = 20, and run.")
