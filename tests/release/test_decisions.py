"""Each decision, with really trained models, on both platforms."""

import threading

import grpc
import pytest

from babyweight.errors import UserError
from babyweight.release.decisions import promote, resume, roll_back
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.model import Validated


def test_only_a_model_that_is_better_overall_and_by_slice_is_released(site):
    useless = site.finished("useless")
    assert useless.decision.outcome == "rejected"
    assert "always predicting the mean" in useless.decision.reason
    assert site.status.live is None

    rough = site.finished("rough")
    site.assert_only_live(rough)

    lopsided = site.finished("lopsided")
    assert lopsided.decision.outcome == "rejected"
    failed, uncovered = (check for check in lopsided.decision.checks if not check.passed)
    assert uncovered.name == "Coverage of the 80% interval for mother_race American Indian"
    assert failed.name.endswith("for mother_race American Indian")
    overall = site.json("explain")["evaluation"]["overall"]
    assert overall["challenger"]["mean"] < overall["live"]["mean"], "yet better overall"

    good = site.finished("good")
    assert "clearly better" in good.decision.reason
    site.assert_only_live(good)

    assert site.finished("good").decision.outcome == "tied"
    worse = site.finished("rough")
    assert worse.decision.outcome == "rejected"
    site.assert_only_live(good)

    site.command("promote", worse.id, "--reason", "The auditors asked")
    site.assert_only_live(worse)
    history = site.json("history")
    assert (history["events"][0]["action"], history["events"][0]["replaced"]) == (
        "promoted",
        good.id,
    )
    assert history["events"][0]["reason"] == "The auditors asked"
    assert [run["outcome"] for run in history["runs"]] == [
        *("rejected", "tied", "released", "rejected", "released", "rejected")
    ]


def test_a_rollback_holds_until_it_is_lifted(site):
    rough = site.finished("rough")
    with pytest.raises(UserError, match="no earlier release"):
        roll_back(site.platform, None, "", "a test")
    site.finished("good")

    site.command("rollback", "--reason", "Odd answers")

    site.assert_only_live(rough)
    assert "Odd answers" in site.command("status").stdout
    assert "Already" in roll_back(site.platform, None, "", "a test")
    held = site.finished("good", seed=1)
    assert held.decision.outcome == "held"
    assert (held.folder / "report.html").exists()
    assert site.plan(seed=1).decision.outcome == "skipped"
    site.assert_only_live(rough)

    resume(site.platform, "", "a test")

    assert site.plan(seed=1).decision is None, "what was held is worth another run"
    site.assert_only_live(site.finished("good", seed=1))
    assert site.status.rollback_target == rough.id, "not the release that was rolled back"


def test_a_passing_model_still_waits_for_the_right_circumstances(site):
    compared_with_nothing = site.evaluated("good", day=30)
    rough = site.finished("rough", day=20)

    assert "has changed since" in compared_with_nothing.deploy().reason
    assert site.finished("good", day=19).decision.outcome == "superseded"
    assert site.finished("good", day=21, deploy=False).decision.outcome == "not deployed"
    assert "synthetic" in site.finished("good", day=22, source="sample").decision.reason
    site.assert_only_live(rough)


def test_a_canary_that_answers_differently_is_removed(site):
    def disagreeing(run):
        expected = Validated.load(run.folder)
        expected.predictions[-1] += 0.01
        expected.save(run.folder)
        return run

    with pytest.raises(UserError, match="off its offline answers"):
        disagreeing(site.evaluated("rough")).deploy()
    assert site.status.traffic == {}

    if site.cloud:  # As while a first split takes effect.
        site.cloud.faults.fail("Predict", grpc.StatusCode.FAILED_PRECONDITION)
    rough = site.finished("rough")
    good = disagreeing(site.evaluated("good"))
    with pytest.raises(UserError, match="off its offline answers"):
        good.deploy()
    site.assert_only_live(rough)
    assert good.finish().outcome == "failed"


def test_the_canary_gets_a_small_share_and_a_rollback_waits_for_it(site, monkeypatch):
    rough, good = site.finished("rough"), site.evaluated("good")
    rollback = threading.Thread(target=roll_back, args=(site.platform, None, "", "a test"))
    connect, splits = site.platform.endpoint.connect, []

    def connect_during_a_rollback(retrying=True):
        if not splits:
            rollback.start()
            rollback.join(1)
        splits.append(site.status.traffic)
        return connect(retrying)

    monkeypatch.setattr(site.platform.endpoint, "connect", connect_during_a_rollback)
    good.deploy()
    rollback.join()

    assert splits == [{rough.id: 90, good.id: 10}, {good.id: 0, rough.id: 100}]
    events = Ledger.of(site.platform.home).events
    assert [(event.action, event.replaced) for event in events[1:]] == [
        ("released", rough.id),
        ("rolled back", good.id),
    ]
    site.assert_only_live(rough)


def test_prune_and_teardown(site):
    oldest, rejected, target = (site.finished(model) for model in ("rough", "useless", "good"))
    live = site.finished("good")
    promote(site.platform, live.id, "To have three releases", "a test")
    in_flight = site.plan(day=1, force=True)
    files = set(site.on_disk(site.platform.home.folder).rglob("*"))

    assert len(site.json("prune", "--keep=0")["would_delete"]) == 2
    assert len(site.json("teardown")["would_delete"]) >= 2
    assert set(site.on_disk(site.platform.home.folder).rglob("*")) == files

    site.command("prune", "--keep=0", "--yes")

    assert set(site.platform.home.runs()) == {oldest.id, target.id, live.id, in_flight.id}
    assert not (rejected.folder / "manifest.json").exists()
    assert not (oldest.folder / "model/1/saved_model.pb").exists()
    assert (oldest.folder / "report.html").exists()
    assert len(Ledger.of(site.platform.home).events) == 3
    if site.cloud:
        assert {model.labels["run"] for model in site.cloud.vertex.models} == {target.id, live.id}
    with pytest.raises(UserError, match="incomplete"):
        roll_back(site.platform, oldest.id, "", "a test")
    roll_back(site.platform, None, "", "a test")
    site.assert_only_live(target)

    site.command("teardown", "--yes")

    assert site.status.live is None
    assert len(site.platform.home.runs()) == 4, "runs go only with --runs"
    if site.cloud:
        vertex = site.cloud.vertex
        assert vertex.endpoints == vertex.models == vertex.running_containers() == []
