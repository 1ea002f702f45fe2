"""The server's totals in Prometheus's format.

The client's own mode for several processes takes a lock for each value of each request, and cannot
withhold the values of a small group.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from babyweight.serving.counting import LATENCY_BOUNDS
from babyweight.serving.totals import Totals


def exposition(totals: Totals, traffic: dict[str, int]) -> bytes:
    return generate_latest(_Snapshot(totals, traffic))


class _Snapshot(Collector):
    def __init__(self, totals: Totals, traffic: dict[str, int]) -> None:
        self._totals, self._traffic = totals, traffic

    def collect(self) -> Iterator[Metric]:
        totals, counts = self._totals, self._totals.shown
        serving = GaugeMetricFamily(
            "babyweight_traffic_ratio", "Each serving version's share.", labels=["version"]
        )
        for version, percent in self._traffic.items():
            serving.add_metric([version], percent / 100)
        yield serving
        yield _counter("requests", "Requests.", ["version", "status"], totals.requests)
        yield _counter("refusals", "Refused requests.", ["field"], counts.refused)
        yield _counter("instances", "Instances that got a prediction.", [], {(): counts.rows})
        yield _counter("unlisted_values", "Values that are not listed.", ["field"], counts.unlisted)
        bins = {(name, b): n for name, bins in counts.values.items() for b, n in bins.items()}
        yield _counter(
            "values", "Instances by label, or by a bin's start.", ["column", "bin"], bins
        )
        bounds = [*map(str, map(float, LATENCY_BOUNDS)), "+Inf"]
        requests = accumulate(totals.latencies[bucket] for bucket in range(len(bounds)))
        yield HistogramMetricFamily(
            "babyweight_request_duration_seconds",
            "From a request's headers to its answer.",
            buckets=list(zip(bounds, requests, strict=True)),
            sum_value=totals.seconds,
        )


def _counter(name: str, meaning: str, labels: list[str], counts: Mapping[Any, int]) -> Metric:
    family = CounterMetricFamily(f"babyweight_{name}", meaning, labels=labels)
    for key, count in counts.items():
        family.add_metric([key] if isinstance(key, str) else list(map(str, key)), count)
    return family
