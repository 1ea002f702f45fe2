"""Releases on Vertex AI, when it answers as awkwardly as it may."""

from types import SimpleNamespace

import grpc
import pytest

from babyweight.platforms.gcp import endpoint
from babyweight.platforms.gcp.clients import Clients
from babyweight.platforms.gcp.registry import ModelRegistry
from babyweight.runs.copies import make_deployable
from babyweight.runs.records.scores import Evaluated
from tests.site import Site

Code = grpc.StatusCode


@pytest.fixture
def site(shelf, tmp_path, cloud, monkeypatch):
    monkeypatch.setenv("BABYWEIGHT_MIN_REPLICAS", "2")
    monkeypatch.setenv("BABYWEIGHT_REQUEST_LOG_SHARE", "0.25")
    monkeypatch.setenv("BABYWEIGHT_DRAIN_SECONDS", "0.7")
    return Site(shelf, tmp_path, cloud)


@pytest.fixture
def registry(site):
    return ModelRegistry(site.settings, Clients(site.settings), site.platform.home)


def registered(site, registry, model):
    run = site.evaluated(model)
    make_deployable(site.platform.home, run.id)
    return run, registry.register(run.id)


def test_a_release_outlasts_refusals_of_what_it_can_do_without(site, cloud, monkeypatch):
    cloud.faults.fail("GetOperation", Code.RESOURCE_EXHAUSTED)
    cloud.faults.fail("GetOperation", Code.INTERNAL)
    cloud.faults.fail("ListOperations", Code.UNIMPLEMENTED, times=100)
    cloud.faults.fail("ImportModelEvaluation", Code.PERMISSION_DENIED)

    good = site.finished("good")

    site.assert_only_live(good)
    [deployed] = cloud.vertex.endpoints[0].deployed_models
    assert deployed.dedicated_resources.min_replica_count == 2
    assert cloud.vertex.endpoints[0].predict_request_response_logging_config.sampling_rate == 0.25

    # Requests in flight get drain_seconds to end: after the traffic stops, before the model goes.
    pauses = []

    def sleep(seconds):
        pauses.append((seconds, site.platform.endpoint.traffic()))

    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=sleep))
    site.platform.endpoint.delete()
    assert pauses == [(0.7, {good.id: 0})]


def test_each_run_has_one_version_whatever_the_labels_say(site, cloud, registry):
    (_, first), (good, second) = (registered(site, registry, m) for m in ("rough", "good"))
    assert cloud.vertex.registry.version(second) is cloud.vertex.registry.version(
        f"{second.partition('@')[0]}@run-{good.id}"
    )
    assert registry.register(good.id) == second != first

    cloud.vertex.registry.version(second).version_aliases = []  # As earlier releases left it.
    assert registry.register(good.id) == second
    registry.unregister(good.id)
    assert [version.version_id for version in registry.versions()] == ["1"]


def test_a_version_gets_its_evaluation_and_each_slice_once(site, cloud, registry):
    run, version = registered(site, registry, "good")
    scores = Evaluated.load(run.folder)
    scores.slices += [scores.overall.model_copy(update={"name": f"zip {n}"}) for n in range(60)]
    scores.save(run.folder)
    cloud.faults.lose_reply("ImportModelEvaluation")
    cloud.faults.lose_reply("BatchImportModelEvaluationSlices")

    for _ in range(2):
        registry.attach_evaluation(run.id, version)

    [evaluation] = cloud.vertex.evaluations.of(cloud.vertex.registry.version(version))
    assert dict(evaluation.metrics) == {
        "rootMeanSquaredError": scores.rmse,
        "meanAbsoluteError": scores.overall.mae,
    }
    slices = cloud.vertex.evaluations.slices[evaluation.name]
    assert [(s.slice_.value, s.metrics["meanAbsoluteError"]) for s in slices] == [
        (s.name, s.mae) for s in scores.slices
    ]
