from datetime import UTC, datetime, timedelta

import pytest

from babyweight.errors import UserError
from babyweight.runs.ledger import Ledger
from babyweight.workflow import inputs
from babyweight.workflow import plan as planning
from babyweight.workflow.jobs import JOBS
from tests.rows import LINES


def test_a_run_is_skipped_until_something_changes(site, monkeypatch):
    good = site.finished("good")
    for _ in range(2):
        skipped = site.plan()
        assert (skipped.decision.outcome, skipped.decision.same_as) == ("skipped", good.id)
    assert "are the same as" in (skipped.folder / "report.html").read_text()

    assert site.plan(force=True).decision is None
    assert site.plan(epochs=61).decision is None
    assert site.plan(max_workers=9).decision, "how a job runs does not change its model"
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "code_version", lambda: "other code")
        assert site.plan().decision is None
    with site.on_disk(site.source).open("a") as file:
        print(LINES[0], file=file)
    assert site.plan().decision is None


def test_a_failed_or_undeployed_run_is_no_reason_to_skip(local_site):
    local_site.plan().finish()
    assert local_site.plan().decision is None
    local_site.finished("good", deploy=False)
    assert local_site.plan().decision is None


def test_clearing_an_old_run_changes_nothing(site):
    rough, good = site.finished("rough", day=1, key="monday"), site.finished("good", day=2)

    cleared = site.plan(day=1, key="monday", force=True)
    assert cleared.id == rough.id
    assert all(cleared.advance_job(step, attempt=2) for step in JOBS)
    cleared.check_data()
    cleared.deploy()

    site.assert_only_live(good)
    assert len(Ledger.of(site.platform.home).events) == 2
    assert site.plan(day=1, key="monday", epochs=5).decision == rough.decision
    assert site.platform.home.manifest(rough.id).settings["epochs"] != 5


def test_a_date_in_the_future_is_refused(local_site):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    with pytest.raises(UserError, match="in the future"):
        planning.plan(local_site.platform, local_site.settings, "key", tomorrow)


def test_the_last_run_is_a_scheduled_one_that_began_after_the_days_manual_one(local_site):
    site = local_site
    manual, scheduled = site.finished("good", day=10.6), site.plan(day=10, source="sample:9")
    scheduled.finish()
    assert scheduled.id < manual.id
    assert (site.status.last_run.run, site.status.last_run.outcome) == (scheduled.id, "failed")
    assert site.json("explain")["run"] == site.json("history")["runs"][0]["run"] == scheduled.id
    page = (site.platform.home.folder / "index.html").read_text()
    assert scheduled.id in page.partition("Last run")[2].partition("</p>")[0]
