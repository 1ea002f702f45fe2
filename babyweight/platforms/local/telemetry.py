"""What the user's own `babyweight serve` has left in the home."""

import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from urllib.parse import urlsplit

from babyweight.errors import BabyweightError
from babyweight.platforms.interface import Ask, Responses
from babyweight.platforms.local.http_client import connect_to
from babyweight.runs.home import Home
from babyweight.runs.records.monitoring import COUNTS, RequestCounts, Servers, time_prefix

_ANSWER_SECONDS = 20


class LocalTelemetry:
    def __init__(self, home: Home, endpoint_url: str | None) -> None:
        self._folder = home.folder
        self._endpoint_url = endpoint_url

    def connect_as_caller(self) -> AbstractContextManager[Ask] | None:
        if self._endpoint_url:
            return _connect(self._endpoint_url)
        urls = (Servers.find_intact(self._folder) or Servers()).urls
        return self._connect_to_latest(urls) if urls else None

    def counts(self, since: datetime) -> list[RequestCounts]:
        recent = (f for f in (self._folder / COUNTS).glob("*") if f.name >= time_prefix(since))
        return [record for folder in recent if (record := RequestCounts.find_intact(folder))]

    def responses(self, since: datetime) -> dict[str, Responses]:
        return {}

    @contextmanager
    def _connect_to_latest(self, urls: list[str]) -> Iterator[Ask]:
        """The latest server that still listens, so that a stopped one does not hide another."""
        url = next(filter(_listens, urls), None)
        if url is None:
            raise BabyweightError(
                f"Nothing listens at {urls[0]}. Start `babyweight serve` again, "
                f"or if none should run, delete {self._folder / Servers.filename}."
            )
        with _connect(url) as ask:
            yield ask


def _connect(url: str) -> AbstractContextManager[Ask]:
    return connect_to(f"{url.rstrip('/').removesuffix('/predict')}/predict", _ANSWER_SECONDS)


def _listens(url: str) -> bool:
    address = urlsplit(url)
    try:
        socket.create_connection((address.hostname, address.port or 80), _ANSWER_SECONDS).close()
    except OSError:
        return False
    return True
