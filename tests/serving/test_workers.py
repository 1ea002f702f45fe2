"""Batches, worker processes, and what they count together."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from babyweight.export.instances import PROBE_PARAMETERS
from babyweight.runs.home import Home
from babyweight.runs.records.monitoring import monitoring_files
from babyweight.serving.app import create_app
from babyweight.serving.counting import RequestCounter
from babyweight.serving.router import Router
from babyweight.serving.sinks import HomeSink
from babyweight.storage import locate
from tests.commands import COMMAND, eventually, in_process, refusal
from tests.rows import INSTANCE


@pytest.fixture(scope="module")
def router(shelf):
    router = Router()
    router.serve_only("v1", shelf.folder / "good")
    return router


def at_once(app, bodies):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await asyncio.gather(*(client.post("http://a/predict", json=b) for b in bodies))

    return asyncio.run(send())


def request(**fields):
    return {"instances": [INSTANCE | fields]}


def test_a_batch_answers_each_request_as_it_would_alone(router, monkeypatch):
    model, sizes = router.choose().model, []
    outputs = model.outputs

    def failing_for_one(columns, parameters):
        sizes.append(len(columns["uid"]))
        if "poison" in columns["uid"]:
            raise RuntimeError("Out of order")
        return outputs(columns, parameters)

    monkeypatch.setattr(model, "outputs", failing_for_one)
    bodies = [request(uid=str(weeks), gestation_weeks=weeks) for weeks in range(25, 45)]
    bodies += [request(mother_age=0), request(mother_race="?"), {"instances": [INSTANCE] * 3}]
    bodies += [request() | {"parameters": {"interval": level}} for level in (0.5, 0.9, 7)]
    app = create_app(router)
    alone = [at_once(app, [body])[0].json() for body in bodies]
    sizes.clear()

    assert_same([reply.json() for reply in at_once(app, bodies)], alone)
    assert sizes == [24, 1, 1]

    poisoned, *others = at_once(app, [request(uid="poison"), *bodies])
    assert (poisoned.status_code, poisoned.json()) == (
        500,
        {"error": "The model failed: Out of order"},
    )
    assert_same([reply.json() for reply in others], alone)


def assert_same(replies, expected):
    for reply, wanted in zip(replies, expected, strict=True):
        assert reply.get("error") == wanted.get("error")
        assert reply.get("predictions", []) == list(
            map(pytest.approx, wanted.get("predictions", []))
        )


@pytest.mark.parametrize("share", [0, 1])
def test_no_row_is_kept_unless_that_is_asked_for(router, shelf, tmp_path, share):
    home = Home(locate(tmp_path))
    counter = RequestCounter(HomeSink(home, "http://127.0.0.1:1", share))
    expired = tmp_path / "requests" / "20200101-000000-1.jsonl"
    expired.parent.mkdir()
    expired.touch()
    app = create_app(router, counter)
    probe = request() | {"parameters": PROBE_PARAMETERS}
    at_once(app, [request(uid="secret", mother_age=47), request(plurality="secret"), probe])

    assert counter.count(stopping=True).shown.values == {}
    assert not expired.exists()
    kept = "".join((tmp_path / name).read_text() for name in monitoring_files(home.folder))
    assert ("secret" in kept, "47.0" in kept) == (share, share)
    if share:
        [sampled] = (tmp_path / "requests").iterdir()
        assert sampled.stat().st_mode & 0o777 == 0o600
        assert json.loads(sampled.read_text())["mother_age"] == 47
        scored = in_process("predict", sampled.parent, "--model", shelf.folder / "good")
        weight = json.loads(sampled.read_text())["<served>"]["weight"]
        assert float(scored.splitlines()[1].split(",")[1]) == pytest.approx(weight)


def test_workers_count_together_are_replaced_and_end_with_their_parent(shelf):
    command = [*COMMAND, "serve", "--port=0", "--workers=2", f"--model={shelf.folder / 'good'}"]
    parent = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        url = parent.stderr.readline().split()[-1]
        client = httpx.Client(
            base_url=url, headers={"Connection": "close"}, timeout=120, trust_env=False
        )

        def metrics():
            families = text_string_to_metric_families(client.get("/metrics").text)
            return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

        def post(bodies):
            with ThreadPoolExecutor(4) as pool:
                return [
                    r.status_code
                    for r in pool.map(lambda b: client.post("/predict", json=b), bodies)
                ]

        post([request(mother_age=0)] * 20 + [request() | {"parameters": PROBE_PARAMETERS}] * 20)
        post([{"instances": [INSTANCE | {"mother_race": "?"}] * 50}] * 20)
        expected = {
            ("babyweight_traffic_ratio", "1"): 1,
            ("babyweight_requests_total", "200", "1"): 20,
            ("babyweight_requests_total", "400", "1"): 20,
            ("babyweight_refusals_total", "mother_age"): 20,
            ("babyweight_instances_total",): 1000,
            ("babyweight_unlisted_values_total", "mother_race"): 1000,
            ("babyweight_values_total", "28", "mother_age"): 1000,
            ("babyweight_request_duration_seconds_count",): 40,
        }
        eventually(lambda: all(expected.items() <= metrics().items() for _ in range(8)), 60)

        first, _ = parent.children()
        first.kill()
        assert post([request() | {"parameters": PROBE_PARAMETERS}] * 20) == [200] * 20
        assert expected.items() <= metrics().items()
        workers = parent.children()
        assert len(workers) == 2
    finally:
        parent.kill()
        parent.communicate(timeout=60)  # Its workers hold the same pipe.
    eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers), 30)


def test_a_model_that_no_worker_can_load_is_named_once(tmp_path):
    message = refusal("serve", "--port=0", "--workers=2", "--model", tmp_path)
    assert message == f"There is no babyweight model at {tmp_path}.\n"
