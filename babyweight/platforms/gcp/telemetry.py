"""The endpoint's telemetry on Google Cloud.

The container has no right to anything, so it prints its counts. A log sink, in infra/, copies those
lines to the bucket each hour.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from babyweight.errors import BabyweightError
from babyweight.platforms.gcp.endpoint import VertexEndpoint
from babyweight.platforms.gcp.metrics import count_responses
from babyweight.platforms.interface import Ask, Responses
from babyweight.runs.records.monitoring import LOG_PREFIX, RequestCounts
from babyweight.settings import Settings
from babyweight.storage import file_sizes, locate

ROUTED_LOG = "aiplatform.googleapis.com/prediction_container"
_SINK_DELAY = timedelta(hours=4)
_PROBES_AN_HOUR = 200
"""Far more than the monitor and the canaries send. Vertex AI counts them, and the server not."""


class VertexTelemetry:
    def __init__(self, settings: Settings, credentials: Any, endpoint: VertexEndpoint) -> None:
        self._settings = settings
        self._credentials = credentials
        self._endpoint = endpoint

    def connect_as_caller(self) -> AbstractContextManager[Ask]:
        return self._endpoint.connect(retrying=False)

    def counts(self, since: datetime) -> list[RequestCounts]:
        # The window ends when the sink last delivered, so it begins that much earlier too.
        start, delivered = since - _SINK_DELAY, datetime.now(UTC) - _SINK_DELAY
        reports = []
        for line in set(self._routed_lines(start)):  # A sink may deliver a line twice.
            with suppress(ValueError):  # Or cut it short.
                if (report := RequestCounts.model_validate_json(line)).at >= start:
                    reports.append(report)
        if not reports:
            answered = count_responses(self._settings, self._credentials, start, delivered).total()
            if answered > _PROBES_AN_HOUR * max((delivered - start) / timedelta(hours=1), 5):
                raise BabyweightError(
                    f"Vertex AI answered {answered:,} requests, but no counts have reached the "
                    "bucket. Apply infra/, and release a model with today's serving image."
                )
        return reports

    def responses(self, since: datetime) -> dict[str, Responses]:
        runs = self._endpoint.runs_by_deployment()
        counts = count_responses(self._settings, self._credentials, since, datetime.now(UTC))
        found: dict[str, Responses] = {}
        for (deployment, status), count in counts.items():
            if run := runs.get(deployment):
                so_far = found.get(run, Responses())
                errors = 0 if status.startswith("2") else count
                found[run] = Responses(so_far.total + count, so_far.errors + errors)
        return found

    def _routed_lines(self, start: datetime) -> Iterator[str]:
        log = locate(f"gs://{self._settings.bucket}/{ROUTED_LOG}", self._credentials)
        for days in range((datetime.now(UTC).date() - start.date()).days + 1):
            folder = log / f"{start + timedelta(days):%Y/%m/%d}"
            for name in file_sizes(folder):
                for entry in map(json.loads, (folder / name).read_bytes().splitlines()):
                    ours = entry["resource"]["labels"]["endpoint_id"] == self._settings.deployment
                    text = entry.get("textPayload") or entry["jsonPayload"]["message"]
                    if ours and text.startswith(LOG_PREFIX):
                        yield text.removeprefix(LOG_PREFIX)
