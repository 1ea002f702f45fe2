"""Kill a release after each of its changes."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from babyweight.release.decisions import resume, roll_back
from babyweight.runs.ledger import Ledger
from tests.commands import server
from tests.rows import INSTANCE

CHANGES = 5
"""A release notes what to restore, deploys, routes the canary, routes all traffic and records.
A rollback has no canary, and undeploys at its end."""


def killed(site, what, change):
    command = [sys.executable, Path(__file__).with_name("killed.py"), what, str(change)]
    status = subprocess.run(command, env=os.environ | site.env).returncode
    assert status in (0, -signal.SIGKILL)
    return status != 0


@contextlib.contextmanager
def steady_requests(site):
    """Yields the replies of a server that is asked all along."""
    replies, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.01):
            try:
                replies.append(client.post("/predict", json={"instances": [INSTANCE]}))
            except Exception as error:
                replies.append(error)

    with server("--home", site.platform.home.folder) as client:
        asker = threading.Thread(target=keep_asking)
        asker.start()
        try:
            yield replies
        finally:
            done.set()
            asker.join()


def test_locally_no_kill_and_no_switch_costs_a_request(local_site):
    site = local_site
    rough = site.finished("rough")
    with steady_requests(site) as replies:
        for change in range(1, CHANGES + 1):
            good = site.evaluated("good", seed=change)
            assert killed(site, good.id, change)
            assert site.status.live in (rough.id, good.id)
            assert good.deploy().outcome == "released"
            site.assert_only_live(good)

            assert killed(site, "rollback", change)
            assert site.status.hold
            roll_back(site.platform, None, "", "a test")
            site.assert_only_live(rough)
            resume(site.platform, "", "a test")
        assert not killed(site, site.evaluated("good").id, CHANGES + 1), "every change was covered"

    assert len(Ledger.of(site.platform.home).events) == 1 + 3 * CHANGES + 1
    assert {getattr(reply, "status_code", reply) for reply in replies} == {200}
    assert len({reply.json()["deployedModelId"] for reply in replies}) > CHANGES


def test_on_google_cloud_every_kill_is_recovered_from(cloud_site, cloud):
    site = cloud_site
    rough, good = site.finished("rough"), site.evaluated("good")
    for change in itertools.count(1):
        assert killed(site, good.id, change)
        recorded = site.status.live == good.id
        good.finish()
        site.assert_only_live(good if recorded else rough)
        if recorded:
            break

    assert change == CHANGES
    assert good.decision.outcome == "released"
    assert len(cloud.vertex.models) == len(Ledger.of(site.platform.home).events) == 2


def test_the_next_run_recovers_even_if_it_is_skipped(local_site):
    local_site.finished("rough")
    good = local_site.finished("good")
    assert killed(local_site, "rollback", 3)
    assert "interrupted" in local_site.command("status").stdout

    assert local_site.plan().decision.outcome == "skipped"

    local_site.assert_only_live(good)
