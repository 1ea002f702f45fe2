"""The commands of a whole run."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from babyweight.cli.options import (
    TAKES_BEAM_OPTIONS,
    Config,
    DataSize,
    Epochs,
    HomeFolder,
    Json,
    Source,
    Trials,
)
from babyweight.cli.tensorflow_import import import_tensorflow_quietly

app = typer.Typer()


@app.command()
def run(
    source: Source = None,
    home: HomeFolder = None,
    data_size: DataSize = None,
    epochs: Epochs = None,
    trials: Trials = None,
    deploy: Annotated[bool | None, typer.Option(help="Deploy if the gate allows.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run even if nothing changed.")] = False,
    date: Annotated[datetime | None, typer.Option(help="Run as of this date, in UTC.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Do everything that the DAG does, without Airflow."""
    from babyweight.cli.display import show
    from babyweight.platforms.choose import open_platform
    from babyweight.report.facts import summary
    from babyweight.settings.loading import load_settings
    from babyweight.settings.salvage import salvage_settings
    from babyweight.workflow.whole_run import run_all

    flags = {"source": source, "data_size": data_size, "epochs": epochs, "trials": trials}
    read_settings = partial(load_settings, home=home, deploy=deploy, force=force or None, **flags)
    # A mistake in the settings is a failed run, and goes on record if the home is clear.
    platform = open_platform(salvage_settings(home=home, quiet=True))
    finished = run_all(platform, date and date.replace(tzinfo=UTC), read_settings)
    show(summary(platform.home, finished.id), as_json)


@app.command(context_settings=TAKES_BEAM_OPTIONS, hidden=True)
def step(
    context: typer.Context,
    name: str,
    # Spelled as Dataflow's launcher passes a template's parameters.
    run_location: Annotated[str, typer.Option("--run_location")],
    quiet_errors: Annotated[bool, typer.Option("--quiet_errors")] = False,
) -> None:
    """Do one job of a planned run. This is what the platforms start."""
    from babyweight.platforms.interface import JobStep
    from babyweight.runs.records.run import JobError
    from babyweight.storage import locate
    from babyweight.workflow.jobs import do_job

    import_tensorflow_quietly()
    folder = locate(run_location)
    try:
        do_job(JobStep(name), folder, context.args)
    except Exception:
        if quiet_errors and JobError.is_in(folder):
            raise typer.Exit(1) from None  # The caller shares this terminal, and will say why.
        raise


@app.command(hidden=True)
def launcher() -> None:
    """Start the local platform's commands, for as long as standard input is open."""
    from babyweight.cli.main import main
    from babyweight.platforms.local.launcher import take_requests

    import_tensorflow_quietly()
    take_requests(main)
