"""Rollback and repair work when the live model, the records or the settings are damaged."""

import hashlib
import json
import shutil

import pytest

from babyweight.errors import BabyweightError, UserError
from babyweight.release.decisions import promote, resume, roll_back
from babyweight.runs.records.model import Trained, Validated
from tests.commands import eventually, in_process, refusal, server
from tests.rows import INSTANCE

GRAPH = "saved_model.pb"


def rewrite(site, run, name, content):
    """As if training had written the file so."""
    trained = Trained.load(run.folder)
    site.on_disk(run.folder / name).write_bytes(content)
    trained.files[name], trained.checksums[name] = len(content), hashlib.sha256(content).hexdigest()
    trained.save(run.folder)


def test_a_rollback_needs_nothing_of_the_live_model_nor_sound_settings(site, tmp_path):
    rough, good = site.finished("rough"), site.finished("good")
    home = site.platform.home
    site.on_disk(home.registered(good.id) / GRAPH).write_bytes(b"")
    assert "the next run repairs it" in site.problems()["Live model"]
    for path in [
        *site.on_disk(good.folder).rglob("*.*"),
        *site.on_disk(home.spare(good.id)).iterdir(),
    ]:
        if path.is_file():
            path.write_bytes(b"")
    site.on_disk(home.folder / "releases.json").write_text("{")
    if site.cloud:
        site.cloud.vertex.container_of(good.id).stop()
    else:
        site.on_disk(home.folder / "endpoint.json").write_text("{")
    (tmp_path / "faulty.toml").write_text("epohcs = 3\nfilter = year > 2000\n")
    site.env = site.env | {"BABYWEIGHT_CONFIG": str(tmp_path / "faulty.toml")}

    done = site.command("rollback")

    assert f"Rolled back to {rough.id}" in done.stdout
    assert "faulty.toml" in done.stderr
    site.assert_only_live(rough)
    assert site.problems() == {}


def test_a_server_that_starts_on_a_damaged_model_follows_its_repair(local_site):
    site = local_site
    good = site.finished("good")
    (site.platform.home.registered(good.id) / GRAPH).write_bytes(b"")
    with server("--home", site.platform.home.folder) as client:
        assert client.get("/health").status_code == 503
        assert "already live" in promote(site.platform, good.id, "To repair it", "a test")
        eventually(lambda: client.post("/predict", json={"instances": [INSTANCE]}).is_success, 30)


def test_the_live_models_errors_are_not_the_canarys(site):
    """The live model takes a narrower range, and so refuses the canary's instances."""
    narrow = site.trained("rough", site.plan(force=True))
    name = "model/1/assets.extra/features.json"
    declared = json.loads((narrow.folder / name).read_bytes())
    [age] = [f for f in declared["problem"]["features"] if f["name"] == "mother_age"]
    age["maximum"], expected = 40, Validated.load(narrow.folder)
    rewrite(site, narrow, name, json.dumps(declared).encode())
    young = [n for n, instance in enumerate(expected.instances) if instance["mother_age"] <= 40]
    assert len(young) < len(expected.instances)
    expected.instances = [expected.instances[n] for n in young]
    expected.predictions = [expected.predictions[n] for n in young]
    expected.outputs = {key: [column[n] for n in young] for key, column in expected.outputs.items()}
    expected.save(narrow.folder)
    wide = site.evaluated("good", deploy=False)
    shutil.copy(site.on_disk(wide.folder / "evaluate.json"), site.on_disk(narrow.folder))
    promote(site.platform, narrow.id, "The first", "a test")

    promote(site.platform, wide.id, "A wider range", "a test")

    site.assert_only_live(wide)


def test_a_canary_that_gives_only_errors_never_gets_all_traffic(local_site, monkeypatch):
    site = local_site
    rough, good = site.finished("rough"), site.evaluated("good")
    expected = Validated.load(good.folder)
    expected.instances[0]["mother_age"] = 0
    expected.save(good.folder)
    route, splits = site.platform.endpoint.route, []
    monkeypatch.setattr(site.platform.endpoint, "route", lambda t: (splits.append(t), route(t)))

    with pytest.raises(BabyweightError, match=r"did not answer.*mother_age must be"):
        good.deploy()

    assert splits == [{rough.id: 90, good.id: 10}, {rough.id: 100}]


def test_a_local_canary_that_does_not_load_says_why(local_site):
    rough, good = local_site.finished("rough"), local_site.evaluated("good")
    rewrite(local_site, good, f"model/1/{GRAPH}", b"not a graph")

    message = refusal("promote", good.id, "--reason", "To try it", env=local_site.env)

    assert f"Cannot serve {good.id}" in message
    local_site.assert_only_live(rough)


def test_status_says_that_a_rollback_did_not_finish(local_site):
    site = local_site
    rough, good = site.finished("rough"), site.finished("good")
    expected = Validated.load(rough.folder)
    expected.model_copy(update={"predictions": [0.0] * len(expected.predictions)}).save(
        rough.folder
    )
    with pytest.raises(UserError, match="off its offline answers"):
        roll_back(site.platform, None, "", "a test")

    site.assert_only_live(good)
    shown = in_process("status", "--home", site.platform.home.folder)
    assert f"rollback to {rough.id} did not finish" in shown
    assert "rolled back" not in shown

    expected.save(rough.folder)
    roll_back(site.platform, None, "", "a test")
    site.assert_only_live(rough)


def test_what_was_rolled_back_or_only_tried_goes_live_by_name_alone(local_site):
    site = local_site
    rough, good = site.finished("rough", seed=1), site.finished("good")
    roll_back(site.platform, None, "", "a test")
    resume(site.platform, "", "a test")
    site.finished("useless", data_size=2000, deploy=False)
    with pytest.raises(UserError, match="asked not to deploy"):
        promote(site.platform, None, "The runbook says so", "a test")

    assert f"{good.id}, which was rolled back" in site.plan().decision.reason
    forced = site.finished("good")
    assert (forced.decision.outcome, site.status.live) == ("not deployed", rough.id)
    with pytest.raises(UserError, match="rolled-back"):
        promote(site.platform, None, "The runbook says so", "a test")

    promote(site.platform, forced.id, "It was the callers' fault", "a test")
    site.assert_only_live(forced)
