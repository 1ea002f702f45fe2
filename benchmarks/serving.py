"""Scoring: the signature, a file, and HTTP."""

import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from babyweight.serving.model import Model
from babyweight.sources.sample import synthetic_births
from benchmarks import tutorial
from benchmarks.inputs import WORK
from benchmarks.measure import BABYWEIGHT, median_seconds
from benchmarks.pipeline import our_train, their_train

_ROWS = 100_000
_CLIENTS = 64
_WORKERS = os.cpu_count()
_BODIES = 10_000
_WRK_SCRIPT = """
local requests, sent = {}, 0
function init()
  for body in io.lines("bodies.jsonl") do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent % #requests + 1
  return requests[sent]
end
"""
_WITHOUT_COUNTING = """
from babyweight.cli.main import main
from babyweight.serving.counting import RequestCounter
RequestCounter.add = lambda *_: None
main()
"""


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms"


def _instances(count: int) -> list[dict[str, Any]]:
    rows = map(tutorial.clean_row, synthetic_births(count, seed=99).to_pylist())
    return [{"uid": str(n)} | {k: row[k] for k in tutorial.RAW_TYPES} for n, row in enumerate(rows)]


def _call_seconds(signature: Any, count: int, repeats: int) -> float:
    import tensorflow as tf

    instances = _instances(count)
    tensors = {name: tf.constant([row[name] for row in instances]) for name in instances[0]}
    return median_seconds(lambda: signature(**tensors)["weight"].numpy(), repeats)


def scoring() -> Iterator[str]:
    our_train(10)
    their_train(1)
    baseline, model = tutorial.signature(WORK / "theirs-1"), Model(WORK / "ours-10")
    theirs = _call_seconds(baseline.signatures["serving_default"], _ROWS, 15)
    ours = _call_seconds(model.signature, _ROWS, 50)
    yield f"signature, 100,000 rows: {theirs / ours:.1f}x. {_ms(ours)} against {_ms(theirs)}."


@dataclass(frozen=True)
class _Server:
    port: int
    process: psutil.Process

    def cpu_seconds(self) -> float:
        family = (self.process, *self.process.children(recursive=True))
        return sum(sum(member.cpu_times()[:2]) for member in family)


@contextmanager
def _serving(*command: object, **environment: str) -> Iterator[_Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [*map(str, command), "--host=127.0.0.1", f"--port={port}", f"--workers={_WORKERS}"]
    process = psutil.Popen(arguments, stderr=subprocess.DEVNULL, env=os.environ | environment)
    try:
        for _ in range(600):
            with suppress(ConnectionError):
                _request_seconds(port, 1, 1)
                break
            time.sleep(0.1)
        yield _Server(port, process)
    finally:
        process.terminate()
        process.wait()


def _request_seconds(port: int, instances: int, repeats: int) -> float:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    body = json.dumps({"instances": _instances(instances)}).encode()

    def post() -> None:
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        assert connection.getresponse().read().startswith(b'{"predictions"')

    return median_seconds(post, repeats)


def _wrk_script() -> Path:
    bodies = (json.dumps({"instances": [instance]}) for instance in _instances(_BODIES))
    (WORK / "bodies.jsonl").write_text("\n".join(bodies))
    (script := WORK / "varied.lua").write_text(_WRK_SCRIPT)
    return script


def _load(server: _Server, script: Path, seconds: int) -> tuple[float, float]:
    """Requests a second, and the server's CPU seconds for each."""
    before = server.cpu_seconds()
    url = f"http://127.0.0.1:{server.port}/predict"
    command = ["wrk", "-t1", f"-c{_CLIENTS}", f"-d{seconds}s", f"-s{script}", url]
    said = subprocess.run(command, capture_output=True, text=True, check=True, cwd=WORK).stdout
    assert "Non-2xx" not in said, said
    [(requests, rate)] = re.findall(r"(\d+) requests in.*Requests/sec: *([\d.]+)", said, re.DOTALL)
    return float(rate), (server.cpu_seconds() - before) / int(requests)


def seconds_per_request(model: Path, environment: dict[str, str]) -> float:
    script = _wrk_script()
    with _serving(*BABYWEIGHT, "serve", f"--model={model}", **environment) as server:
        return 1 / max(_load(server, script, seconds=2)[0] for _ in range(2))


def throughput(model: Path | None = None, turns: int = 15, seconds: int = 2) -> Iterator[str]:
    if model is None:
        our_train(1)
    WORK.mkdir(parents=True, exist_ok=True)
    script, serve = _wrk_script(), ("serve", f"--model={model or WORK / 'ours-1'}")
    peer = ("-m", "uvicorn", "benchmarks.serving_peer:create_app", "--factory", "--no-access-log")
    with (
        _serving(*BABYWEIGHT, *serve) as ours,
        _serving(sys.executable, "-c", _WITHOUT_COUNTING, *serve) as uncounted,
        _serving(sys.executable, *peer) as theirs,
    ):
        servers = (ours, uncounted, theirs)
        # In turns, so that a slow spell of the machine falls on all. The first turn warms them up.
        loads = [[_load(server, script, seconds) for server in servers] for _ in range(turns + 1)]
        (rate, cpu), _, (their_rate, their_cpu) = np.median(loads[1:], axis=0)
        counting = np.median([1 - off[1] / on[1] for on, off, _ in loads[1:]])
        alone, their_alone = (_request_seconds(s.port, 1, 1000) for s in (ours, theirs))
    yield (
        f"HTTP, {_CLIENTS} clients: {rate / their_rate:.2f}x FastAPI and LightGBM. "
        f"{rate:,.0f} requests/s against {their_rate:,.0f}, "
        f"and {cpu * 1e6:.0f} CPU microseconds each against {their_cpu * 1e6:.0f}."
    )
    yield f"HTTP, one client: {_ms(alone)} against {_ms(their_alone)}."
    yield f"HTTP, counting: {counting:.1%} of the CPU time."


def endpoint() -> Iterator[str]:
    our_train(1)
    model = Model(WORK / "ours-1")
    with _serving(*BABYWEIGHT, "serve", f"--model={WORK / 'ours-1'}") as server:
        turns = [
            (_call_seconds(model.signature, 1, 300), _request_seconds(server.port, 1, 300))
            for _ in range(20)
        ]
        bare, served = (statistics.median(times) for times in zip(*turns, strict=True))
        yield f"HTTP, one instance: {served / bare:.2f}x a bare call of {_ms(bare)}."
        yield f"HTTP, 10,000 instances: {_ms(_request_seconds(server.port, 10_000, 20))}."
    yield from throughput()
