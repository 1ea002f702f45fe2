"""The canary's error rate, and the other uses of Vertex AI's own metrics."""

import threading
from datetime import timedelta

import numpy as np
import pytest

from babyweight.errors import UserError
from babyweight.monitoring.monitor import monitor_requests
from babyweight.platforms.interface import Responses
from babyweight.release.error_rate import fails_more
from tests.site import Site


def test_chance_alone_fails_no_canary():
    random = np.random.default_rng(0)
    for total in (20, 200, 20_000):
        for rate in (0.001, 0.05, 0.5):
            for _ in range(200):
                ours, theirs = (Responses(n, random.binomial(n, rate)) for n in (total, 9 * total))
                assert not fails_more(ours, theirs)
    assert fails_more(Responses(100, 10), Responses(900, 2))


def test_a_candidate_that_fails_real_callers_is_not_released(shelf, tmp_path, cloud, monkeypatch):
    monkeypatch.setenv("BABYWEIGHT_CANARY_MINUTES", "0.05")
    site, metrics = Site(shelf, tmp_path, cloud), cloud.vertex.monitoring
    metrics.delay = timedelta()
    live = site.finished("rough")
    [endpoint] = cloud.vertex.endpoints
    [live_id] = endpoint.traffic_split
    metrics.record("babyweight", live_id, 200, count=9000, ago=timedelta(hours=5))
    [lost] = monitor_requests(site.platform).failures
    assert "no counts have reached the bucket" in lost.value

    def callers():
        while not over.wait(0.1):
            with cloud.lock:
                for deployed, share in endpoint.traffic_split.items():
                    metrics.record("babyweight", deployed, 200, count=share)
                    if share and deployed != live_id:
                        metrics.record("babyweight", deployed, 500, count=2)

    candidate, over = site.evaluated("good"), threading.Event()
    metrics.record("babyweight", live_id, 200, count=1000)
    threading.Thread(target=callers).start()
    try:
        with pytest.raises(UserError, match=f"The canary of {candidate.id} failed .* requests"):
            candidate.deploy()
    finally:
        over.set()
    site.assert_only_live(live)
