"""The HTTP server. It follows Vertex AI's contract for prediction containers."""

import asyncio
import json
import os
import socket
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from babyweight.errors import UserError
from babyweight.export.instances import WARNINGS, clean_columns, read_instances
from babyweight.problem import UID, WARNING
from babyweight.serving.router import Router

MAX_BODY_BYTES = 1536 * 1024  # Vertex AI's limit of 1.5 MB.
_DRAIN_SECONDS = 5
"""How long requests in flight may take once the server is told to stop."""
_NO_MODEL = "No model is live yet."


def create_app(router: Router) -> Starlette:
    async def health(_: Request) -> Response:
        if not router.traffic:
            return _json({"error": _NO_MODEL}, 503)
        return _json({"traffic": router.traffic})

    async def predict(request: Request) -> Response:
        try:
            body = await _limited_body(request)
        except ClientDisconnect:
            return Response(status_code=400)
        except asyncio.CancelledError:
            return _json({"error": "The server is stopping."}, 503)
        if body is None:
            return _json({"error": "The body is over 1.5 MB. Send fewer instances."}, 413)
        chosen = router.choose()
        if chosen is None:
            return _json({"error": _NO_MODEL}, 503)
        version, model = chosen
        try:
            columns = clean_columns(read_instances(body), model.features)
        except UserError as error:
            return _json({"error": str(error)}, 400)
        # On the event loop: handing a call to a thread costs as much as the call.
        answers = zip(columns[UID], model.call(columns), columns[WARNINGS], strict=True)
        name = model.problem.target.prediction
        # Through text, so that a prediction has the digits of its float32 and no more.
        predictions = [
            {UID: uid, name: float(str(value))} | ({WARNING: warning} if warning else {})
            for uid, value, warning in answers
        ]
        return _json({"predictions": predictions, "deployedModelId": version})

    return Starlette(
        routes=[
            Route(os.environ.get("AIP_PREDICT_ROUTE", "/predict"), predict, methods=["POST"]),
            Route(os.environ.get("AIP_HEALTH_ROUTE", "/health"), health),
        ]
    )


def serve(router: Router, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_app(router),
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run([listener])


async def _limited_body(request: Request) -> bytes | None:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return body


def _json(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")
