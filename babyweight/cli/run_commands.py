"""The commands of a whole run."""

from datetime import UTC, datetime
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
    platform_for,
)
from babyweight.cli.tensorflow_import import import_tensorflow_quietly

app = typer.Typer()


@app.command()
def run(
    source: Source = None,
    home: HomeFolder = None,
    data_size: DataSize = None,
    epochs: Epochs = None,
    deploy: Annotated[bool | None, typer.Option(help="Deploy if the gate allows.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run even if nothing changed.")] = False,
    date: Annotated[datetime | None, typer.Option(help="Run as of this date, in UTC.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Do everything that the DAG does, without Airflow."""
    from babyweight.cli.display import show
    from babyweight.report.facts import summary
    from babyweight.workflow.whole_run import run_all

    platform = platform_for(
        home, source=source, data_size=data_size, epochs=epochs, deploy=deploy, force=force or None
    )
    finished = run_all(platform, date and date.replace(tzinfo=UTC))
    show(summary(platform.home, finished.id), as_json)


@app.command(context_settings=TAKES_BEAM_OPTIONS, hidden=True)
def step(
    context: typer.Context,
    name: str,
    # Spelled as Dataflow's launcher passes a template's parameters.
    run_location: Annotated[str, typer.Option("--run_location")],
) -> None:
    """Do one job of a planned run. This is what the platforms start."""
    from babyweight.platforms.interface import JobStep
    from babyweight.storage import locate
    from babyweight.workflow.jobs import do_job

    import_tensorflow_quietly()
    do_job(JobStep(name), locate(run_location), context.args)
