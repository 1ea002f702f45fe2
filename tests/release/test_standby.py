"""The replaced model stays deployed for a while, and no longer."""

import grpc
import pytest

from babyweight.errors import UserError
from babyweight.release.decisions import promote, roll_back
from babyweight.release.maintenance import end_standby


@pytest.fixture
def releases(local_site):
    return local_site.finished("rough"), local_site.finished("good")


def test_a_rollback_to_the_standby_is_a_change_of_traffic(cloud_site, cloud):
    site = cloud_site
    rough, good = site.finished("rough"), site.finished("good")
    assert site.status.traffic == {rough.id: 0, good.id: 100}
    site.pass_hours(25)  # Past its time, but not yet removed.
    del cloud.calls[:]

    roll_back(site.platform, None, "", "a test")

    changes = [call for call in cloud.calls if call.endswith(("ployModel", "UpdateEndpoint"))]
    assert changes == ["UpdateEndpoint", "UndeployModel"]
    assert site.status.traffic == {rough.id: 100}


def test_a_dead_standby_does_not_block_a_rollback(cloud_site, cloud):
    site = cloud_site
    rough, good = site.finished("rough"), site.finished("good")
    cloud.vertex.container_of(rough.id).stop()
    cloud.faults.fail("UndeployModel", grpc.StatusCode.FAILED_PRECONDITION)
    del cloud.calls[:]

    roll_back(site.platform, None, "", "a test")

    assert cloud.calls.index("DeployModel") < cloud.calls.index("UpdateEndpoint")
    assert site.status.traffic == {rough.id: 100}

    # Once more, with a standby that Vertex AI does not know to be dead.
    promote(site.platform, good.id, "To have a standby again", "a test")
    site.assert_only_live(good)
    cloud.vertex.serving.reports_status = False
    cloud.vertex.container_of(rough.id).stop()
    roll_back(site.platform, None, "", "a test")
    site.assert_only_live(rough)


def test_the_standby_makes_room_when_the_quota_is_used_up(cloud_site, cloud):
    site = cloud_site
    cloud.vertex.serving.replica_quota = 2 * site.settings.max_replicas
    _, good, third = (site.finished(model) for model in ("rough", "good", "good"))

    promote(site.platform, third.id, "A third release", "a test")

    assert site.status.traffic == {good.id: 0, third.id: 100}


def skipped_run(site):
    assert site.plan().decision.outcome == "skipped"


def failed_run(site):
    with pytest.raises(UserError):
        site.plan(source="absent.csv")


def monitor_check(site):
    end_standby(site.platform)


@pytest.mark.parametrize("occasion", [skipped_run, failed_run, monitor_check])
def test_the_standby_is_removed_after_its_time_and_not_before(local_site, releases, occasion):
    site, (rough, good) = local_site, releases
    site.pass_hours(23)
    occasion(site)
    assert site.status.traffic == {rough.id: 0, good.id: 100}

    site.pass_hours(1)
    occasion(site)
    assert site.status.traffic == {good.id: 100}
    roll_back(site.platform, None, "", "a test")
    site.assert_only_live(rough)


def test_there_is_one_standby_at_most(local_site, releases):
    site, (_, good) = local_site, releases
    assert site.problems() == {}
    third = site.finished("good")
    promote(site.platform, third.id, "A third release", "a test")
    assert site.status.traffic == {good.id: 0, third.id: 100}

    site.configure(standby_hours=0)
    promote(site.platform, good.id, "With no standby", "a test")
    assert site.status.traffic == {good.id: 100}
