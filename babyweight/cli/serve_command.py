"""`babyweight serve`."""

import logging
import os
import socket
from functools import partial
from typing import Annotated

import typer

from babyweight.cli.options import MODEL_HELP, Config, HomeFolder
from babyweight.cli.tensorflow_import import import_tensorflow_quietly
from babyweight.errors import UserError

_MAX_DEFAULT_WORKERS = 8

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def serve(
    home: HomeFolder = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", envvar="AIP_STORAGE_URI", help=MODEL_HELP)
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="AIP_HTTP_PORT", min=0, max=65535)] = 8080,
    workers: Annotated[
        int | None,
        typer.Option(envvar="WEB_CONCURRENCY", min=1, max=256, show_default="one a core, up to 8"),
    ] = None,
    inherited: Annotated[int | None, typer.Option("--socket", hidden=True)] = None,
    config: Config = None,
) -> None:
    """Answer POST /predict, GET /health and GET /metrics, following the live model."""
    from babyweight.runs.home import Home
    from babyweight.serving.listeners import listen, url_of
    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    # A canary's server reads no settings, so that a mistake in them cannot stop a rollback.
    settings = None if model or inherited is not None else load_settings(home=home)
    folder = settings.home_or_default if settings else str(home)
    if settings and "://" in folder:
        raise UserError("Vertex AI serves the live model. To serve one here, give --model.")
    followed = Home(locate(folder))
    # Before TensorFlow loads, because Vertex AI restarts a container that is slow to listen.
    if inherited is None:
        listeners = listen(host, port, workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS))
    else:
        listeners = [socket.socket(fileno=inherited)]
    url = url_of(listeners[0])
    import_tensorflow_quietly()
    from babyweight.serving import server
    from babyweight.serving.counting import RequestCounter
    from babyweight.serving.router import Router
    from babyweight.serving.sinks import HomeSink, StdoutSink
    from babyweight.serving.workers import run_workers

    deployment = os.environ.get("AIP_DEPLOYED_MODEL_ID")
    if model:
        load = partial(Router.serve_only, name=deployment or "1", location=model)
        counter = RequestCounter(StdoutSink() if deployment else None)
    else:
        load = partial(Router.follow, home=followed)
        counter = RequestCounter(
            HomeSink(followed, url, settings.request_log_share) if settings else None
        )
    announce = partial(log.info, "Listening on http://%s:%d", *listeners[0].getsockname()[:2])
    run_workers(partial(server.serve, load, counter), listeners, announce)
