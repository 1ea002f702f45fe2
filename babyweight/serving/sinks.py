"""Where a server leaves its counts for the monitor: in the home, or in Vertex AI's log."""

import json
import os
import random
import time
import uuid
from datetime import UTC, datetime, timedelta

from babyweight.runs.home import Home
from babyweight.runs.records.monitoring import (
    COUNTS,
    LOG_PREFIX,
    SAMPLES,
    Counts,
    RequestCounts,
    Servers,
    time_prefix,
)
from babyweight.serving.counting import Exchange
from babyweight.settings.monitoring import MAX_TRAFFIC_HOURS
from babyweight.storage import make_folder, remove

_KEPT_URLS = 5
_UPKEEP_SECONDS = 60


class StdoutSink:
    """Vertex AI keeps what a container prints, so this needs no right to anything."""

    def write(self, counts: Counts | None, exchanges: list[Exchange]) -> None:
        if counts:
            line = f"{LOG_PREFIX}{RequestCounts(counts=counts).model_dump_json()}\n"
            print(line, end="", flush=True)


class HomeSink:
    def __init__(self, home: Home, url: str, sampled_share: float) -> None:
        self._folder = home.folder
        self._url = url
        self._sampled_share = sampled_share
        self._next_upkeep = 0.0

    def write(self, counts: Counts | None, exchanges: list[Exchange]) -> None:
        if not self._folder.exists():  # Serving must not create a home.
            return
        if time.monotonic() >= self._next_upkeep:
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
            self._announce()
            self._remove_expired()
        if counts:
            record = RequestCounts(counts=counts)
            record.save(self._folder / COUNTS / f"{time_prefix(record.at)}-{uuid.uuid4().hex[:8]}")
        if self._sampled_share:
            answered = (exchange for exchange in exchanges if exchange.answers)
            self._log([one for one in answered if random.random() < self._sampled_share])

    def _announce(self) -> None:
        """Record this server's address. It is repeated, since a teardown deletes the record."""
        known = (Servers.find_intact(self._folder) or Servers()).urls
        if self._url not in known:
            Servers(urls=[self._url, *known][:_KEPT_URLS]).save(self._folder)

    def _log(self, exchanges: list[Exchange]) -> None:
        now = datetime.now(UTC)
        lines = "".join(
            f"{json.dumps(row)}\n" for exchange in exchanges for row in _logged(exchange, now)
        )
        if lines:
            make_folder(self._folder / SAMPLES)
            hour = time_prefix(now.replace(minute=0, second=0))
            path = self._folder / SAMPLES / f"{hour}-{os.getpid()}.jsonl"
            with open(str(path), "a", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
                file.write(lines)

    def _remove_expired(self) -> None:
        oldest = time_prefix(datetime.now(UTC) - timedelta(hours=MAX_TRAFFIC_HOURS))
        for folder in (COUNTS, SAMPLES):
            for path in (self._folder / folder).glob("????????-??????-*"):
                if path.name < oldest:
                    remove(path)


def _logged(exchange: Exchange, now: datetime) -> list[dict[str, object]]:
    """An instance's clean fields, and its answer apart, so that the file is also a source."""
    assert exchange.version
    names = [feature.name for feature in exchange.version.model.features]
    columns = exchange.version.reader.columns(exchange.rows)
    served = {"at": now.isoformat(timespec="seconds"), "version": exchange.version.name}
    return [
        {name: value if value == value else None for name, value in zip(names, row, strict=True)}
        | {"<served>": served | answer}
        for answer, *row in zip(exchange.answers, *(columns[name] for name in names), strict=True)
    ]
