"""The HTTP server. It follows Vertex AI's contract for prediction containers."""

import asyncio
import json
import logging
import os
import time
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from babyweight.errors import UserError
from babyweight.export.instances import FieldError, is_probe, read_request
from babyweight.export.parameters import PREDICTION_ONLY, Parameters
from babyweight.export.saved_model import cause_of
from babyweight.serving.batcher import Batcher
from babyweight.serving.counting import Exchange, RequestCounter
from babyweight.serving.prometheus import exposition
from babyweight.serving.router import Router

MAX_BODY_BYTES = 1536 * 1024  # Vertex AI's limit of 1.5 MB.
_NO_MODEL = "No model is live yet."
_JSON = (b"content-type", b"application/json")

log = logging.getLogger(__name__)


class _StatusError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def create_app(router: Router, counter: RequestCounter | None = None) -> ASGIApp:
    counter = counter or RequestCounter()
    predict = _Predict(router, counter)
    predict_route = os.environ.get("AIP_PREDICT_ROUTE", "/predict")

    async def health(_: Request) -> Response:
        if not router.traffic:
            return JSONResponse({"error": _NO_MODEL}, 503)
        return JSONResponse({"traffic": router.traffic})

    def metrics(_: Request) -> Response:
        return Response(exposition(counter.count(), router.traffic), media_type=CONTENT_TYPE_LATEST)

    routes = Starlette(
        routes=[
            Route(predict_route, predict, methods=["POST"]),
            Route(os.environ.get("AIP_HEALTH_ROUTE", "/health"), health),
            Route("/metrics", metrics),
        ]
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_prediction = scope.get("path") == predict_route and scope.get("method") == "POST"
        await (predict if is_prediction else routes)(scope, receive, send)

    return app


class _Predict:
    """Plain ASGI, since a framework's routing and objects cost as much as the prediction."""

    def __init__(self, router: Router, counter: RequestCounter) -> None:
        self._router, self._counter, self._batcher = router, counter, Batcher()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, exchange = time.perf_counter(), Exchange()
        try:
            reply = await self._answer(await _limited_body(scope, receive), exchange)
        except (Exception, asyncio.CancelledError) as error:
            reply = {"error": _explain(error, exchange)}
        body = json.dumps(reply).encode()
        headers = (_JSON, (b"content-length", b"%d" % len(body)))
        exchange.seconds = time.perf_counter() - started
        self._counter.add(exchange)
        await send({"type": "http.response.start", "status": exchange.status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, body: bytes, exchange: Exchange) -> dict[str, Any]:
        exchange.version = version = self._router.choose()
        request, parameters = read_request(body), PREDICTION_ONLY
        exchange.is_probe = is_probe(request)
        if version is None:
            raise _StatusError(503, _NO_MODEL)
        if "parameters" in request:
            parameters = Parameters.from_json(request["parameters"])
            version.model.output_names(parameters)  # Raises if this model cannot give them.
        exchange.rows = version.reader.rows(request["instances"])
        exchange.answers = await self._batcher.ask(version, parameters, exchange.rows)
        return {"predictions": exchange.answers, "deployedModelId": version.name}


def _explain(error: BaseException, exchange: Exchange) -> str:
    if isinstance(error, asyncio.CancelledError):
        exchange.status = 503
        return "The server is stopping."
    if isinstance(error, FieldError):
        exchange.field = error.field
    if isinstance(error, UserError | _StatusError):
        exchange.status = getattr(error, "status", 400)
        return str(error)
    exchange.status = 500
    # TensorFlow's message may quote the instance, so only its sender gets it.
    log.error("A request failed with %s", type(error).__name__)
    return f"The model failed: {cause_of(str(error))}"


async def _limited_body(scope: Scope, receive: Receive) -> bytes:
    size = int(dict(scope["headers"]).get(b"content-length", 0))
    body = bytearray()
    while max(size, len(body)) <= MAX_BODY_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= MAX_BODY_BYTES:
            return bytes(body)
    raise _StatusError(413, "The body is over 1.5 MB. Send fewer instances.")
