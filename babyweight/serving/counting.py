"""Count requests. Each is only queued, and they are counted together once a second."""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np

from babyweight.data.bins import count_values
from babyweight.export.instances import UNLISTED
from babyweight.runs.records.monitoring import Counts
from babyweight.serving.router import Version
from babyweight.serving.totals import SharedTotals, Totals

LATENCY_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_COUNT_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Exchange:
    """One request, and how it was answered."""

    status: int = 200
    seconds: float = 0
    version: Version | None = None
    field: str = "<request>"
    """What a refusal is blamed on."""
    rows: Sequence[list[Any]] = ()
    answers: Sequence[dict[str, Any]] = ()
    is_probe: bool = False


class Sink(Protocol):
    def write(self, counts: Counts | None, exchanges: list[Exchange]) -> None:
        """Called each second with this worker's requests, and now and then with all new counts."""


class RequestCounter:
    def __init__(self, sink: Sink | None = None) -> None:
        self._sink = sink
        self._totals = SharedTotals()
        self._exchanges: deque[Exchange] = deque()

    def add(self, exchange: Exchange) -> None:
        self._exchanges.append(exchange)

    def start(self) -> None:
        """Start counting. Call it in each worker, after the fork."""
        threading.Thread(target=self._keep_counting, daemon=True).start()

    def count(self, stopping: bool = False) -> Totals:
        """Add this worker's exchanges to the totals of all workers, and report if it is time."""
        with self._totals.locked() as totals:
            exchanges = [self._exchanges.popleft() for _ in range(len(self._exchanges))]
            traffic = [exchange for exchange in exchanges if not exchange.is_probe]
            _add(traffic, totals)
            report = totals.take_report(early=stopping)
        if self._sink:
            try:
                self._sink.write(report, traffic)
            except OSError as error:
                log.warning("The monitor will miss some requests: %s", error)
        return totals

    def _keep_counting(self) -> None:
        while True:
            time.sleep(_COUNT_SECONDS)
            try:
                self.count()
            except Exception as error:  # If this thread ended, the exchanges would fill the memory.
                log.warning("Some requests were not counted: %r", error)


def _add(exchanges: list[Exchange], totals: Totals) -> None:
    seconds = [exchange.seconds for exchange in exchanges]
    totals.seconds += sum(seconds)
    totals.latencies.update(np.searchsorted(LATENCY_BOUNDS, seconds).tolist())
    groups: dict[tuple[Version | None, int], list[Exchange]] = defaultdict(list)
    for exchange in exchanges:
        groups[exchange.version, exchange.status].append(exchange)
    for (version, status), group in groups.items():
        totals.requests[version.name if version else "", status] += len(group)
        counts = Counts(attempts=len(group))
        if status >= 500:
            counts.failed = len(group) if version else 0  # Having no model yet is no failure.
        elif status >= 400:
            counts.refused.update(exchange.field for exchange in group)
        elif version:
            counts.add(_count_rows(version, group))
        totals.add(counts)


def _count_rows(version: Version, exchanges: list[Exchange]) -> Counts:
    problem = version.model.problem
    rows = [row for exchange in exchanges for row in exchange.rows]
    columns = version.reader.columns(rows)
    output = problem.target.prediction
    columns[problem.target.name] = [
        answer[output] for exchange in exchanges for answer in exchange.answers
    ]
    return Counts(
        rows=len(rows),
        unlisted=Counter(chain.from_iterable(columns[UNLISTED])),
        values=count_values(columns, problem.columns),
    )
