"""`babyweight predict`."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from babyweight.cli.model_process import ModelProcess, model_process
from babyweight.cli.options import MODEL_HELP, Config, HomeFolder, platform_for
from babyweight.errors import BabyweightError, NoLiveModelError, UserError

if TYPE_CHECKING:
    from upath import UPath

    from babyweight.platforms.interface import Ask

_TRIES_FOR_ONE_VERSION = 30  # A canary answers at most half of the requests.

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def predict(
    file: Annotated[
        str, typer.Argument(help="A file, folder, glob or bq:// table, or - for standard input.")
    ],
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add the bounds of an interval, such as 0.8."),
    ] = None,
    below: Annotated[
        float | None, typer.Option(metavar="VALUE", help="Add the chance of being below this.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Pass these columns through, as a,b. Repeatable."),
    ] = None,
    run_column: Annotated[
        bool, typer.Option("--run-column", help="Add the model's run as the column model_run.")
    ] = False,
    output: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A .csv, .parquet or .jsonl file, or a bq:// table."),
    ] = None,
    home: HomeFolder = None,
    model: Annotated[str | None, typer.Option(metavar="DIR", help=MODEL_HELP)] = None,
    config: Config = None,
) -> None:
    """Print uid, prediction and error as CSV: one row for each row of FILE, in order."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        process = stack.enter_context(model_process(scratch))  # First, since it takes longest.

        from babyweight.export.declarations import read_declarations
        from babyweight.export.parameters import Parameters
        from babyweight.scoring.outputs import open_output
        from babyweight.scoring.predict import predict_source
        from babyweight.scoring.spec import Format, ScoringSpec
        from babyweight.scoring.writing import warn_of_odd_rows
        from babyweight.settings.loading import load_settings
        from babyweight.sources.catalog import open_source

        settings, parameters = load_settings(home=home), Parameters(interval, below)
        destination = open_output(output, settings.project) if output not in (None, "-") else None
        if file == "-":
            file = stack.enter_context(_standard_input(scratch))
        source = open_source(file, settings.project)
        source.locations()  # A wrong path is reported before a missing model.
        if destination:
            destination.check(source)
        run, location, predictor = _choose_model(model, home, process, stack)
        kept = (name.strip() for names in keep or () for name in names.split(","))
        spec = ScoringSpec(
            read_declarations(location),
            run,
            destination.format if destination else Format.CSV,
            parameters,
            keep=tuple(filter(None, kept)),
            run_column=run_column or str(output).startswith("bq://"),  # It marks a table as ours.
        )
        log.info("Model: %s", run)
        out = stack.enter_context(destination.writing()) if destination else sys.stdout.buffer
        is_loaded = process.is_loaded if predictor is process else lambda: True
        counts = predict_source(predictor, source, spec, settings, out, is_loaded)
    warn_of_odd_rows(counts, spec)


def _choose_model(
    model: str | None, home: str | None, process: ModelProcess, stack: ExitStack
) -> tuple[str, "UPath", Any]:
    """The model's run, its folder, and the object that predicts with it."""
    from babyweight.export.declarations import find_model, read_declarations
    from babyweight.export.scorer import OnlineModel
    from babyweight.release.rollout import live_run
    from babyweight.runs.home import RUN_ID
    from babyweight.storage import is_remote, locate

    if model:
        location = find_model(locate(model))
        # A home keeps a model in runs/RUN/model/1 and in registry/RUN/1.
        run = next(filter(RUN_ID.fullmatch, location.parts[-3:]), str(location))
    elif live := live_run(platform := platform_for(home)):
        run, location = live, platform.home.registered(live)
        if is_remote(location):
            process.stop()
            ask = partial(_ask_one_version, stack.enter_context(platform.endpoint.connect()), run)
            return run, location, OnlineModel(read_declarations(location), ask)
    else:
        raise NoLiveModelError(platform.home.folder)
    process.load(str(location))
    return run, location, process


def _ask_one_version(ask: "Ask", run: str, *request: Any) -> list[dict[str, Any]]:
    for _ in range(_TRIES_FOR_ONE_VERSION):
        if (answer := ask(*request)).run == run:
            return answer.predictions
    raise BabyweightError(f"The endpoint no longer serves run {run}. Start again.")


@contextmanager
def _standard_input(scratch: str) -> Iterator[str]:
    """A copy in a file, which can be read more than once. Its first bytes give its extension."""
    path = Path(scratch, "input")
    with path.open("w+b") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.seek(0)
        head = copy.read(100).lstrip(b"\xef\xbb\xbf \t\r\n")
    extension = ".parquet" if head[:4] == b"PAR1" else ".jsonl" if head[:1] == b"{" else ".csv"
    name = str(path.rename(path.with_suffix(extension)).resolve())
    try:
        yield name
    except UserError as error:
        raise UserError(str(error).replace(name, "standard input")) from None
