"""The last step of a job, which a runner may kill at any request, or run twice at once."""

import contextlib
import itertools
import threading

import pytest
from google.api_core.exceptions import Forbidden

from babyweight.runs.outputs import owned_files, publish
from babyweight.storage import file_sizes, locate, remove, write_atomically

REPLACES = ("step.json", "data")
EARLIER = {"step.json": b"old", "data/both": b"old", "data/old": b"old"}
LATER = {"step.json": b"new", "data/both": b"new", "data/new": b"new"}


def drafted(output, job, files):
    """Write a job's draft. Returns a function that publishes it."""
    scratch = output / f".scratch-{job}"
    for name, content in files.items():
        write_atomically(scratch / "draft" / name, content)

    def publish_draft():
        publish(scratch / "draft", output, REPLACES)
        remove(scratch)

    return publish_draft


def contents(output):
    return {n: (output / n).read_bytes() for n in file_sizes(output) if n != "outputs.json"}


def interfering(cloud, number, action):
    """Call `action` before the Nth write request from now. Returns an event that is then set."""
    requests, acted = itertools.count(), threading.Event()

    def count(method, request):
        if request.verb != "GET" and method != "batch" and next(requests) == number:
            acted.set()
            action()

    cloud.router.before[:] = [count]
    return acted


def refuse():
    raise Forbidden("No client tries this again.")


def test_a_second_attempt_finishes_one_that_stopped_at_any_request(cloud):
    for number in itertools.count():
        cloud.router.before.clear()
        output = locate(f"gs://demo-bucket/{number}")
        drafted(output, "earlier", EARLIER)()
        publish_draft = drafted(output, "later", LATER)
        stopped = interfering(cloud, number, refuse)
        with contextlib.suppress(OSError):
            publish_draft()
        if not stopped.is_set():
            break
        held = contents(output)
        described = {b"old": EARLIER, b"new": LATER, None: {}}[held.get("step.json")]
        assert described.items() <= held.items(), "a record is there only with its files"
        publish_draft()
        assert contents(output) == LATER
        assert owned_files(output) == LATER.keys()
    assert number > len(LATER)


@pytest.mark.parametrize("earlier", [{}, EARLIER], ids=["empty", "replacing"])
def test_an_attempt_that_another_overtakes_at_any_request_does_no_harm(cloud, earlier):
    for number in itertools.count():
        cloud.router.before.clear()
        output = locate(f"gs://demo-bucket/{number}")
        drafted(output, "earlier", earlier)()
        publish_draft = drafted(output, "later", LATER)
        overtaken = interfering(cloud, number, publish_draft)
        publish_draft()
        assert contents(output) == LATER
        assert owned_files(output) == LATER.keys()
        if not overtaken.is_set():
            break
    assert number > len(LATER)
