"""One worker: load the model, and answer on a socket."""

import gc
import socket
from collections.abc import Callable

import tensorflow as tf
import uvicorn

from babyweight.serving.app import create_app
from babyweight.serving.counting import RequestCounter
from babyweight.serving.router import Router

_DRAIN_SECONDS = 5
"""How long requests in flight may take once the server is told to stop."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()  # Only from here on does SIGTERM let requests finish.


def serve(
    load: Callable[[Router], None],
    counter: RequestCounter,
    listener: socket.socket,
    ready: Callable[[], None],
) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)  # The cores go to the workers.
    router = Router()
    load(router)
    config = uvicorn.Config(
        create_app(router, counter),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    gc.freeze()
    counter.start()
    try:
        _Server(config, ready).run([listener])
    finally:
        counter.count(stopping=True)
