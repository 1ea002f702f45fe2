"""format-1/ holds the records of a home as users have them: three synthetic runs and a rollback."""

import json
import shutil
from pathlib import Path

import pytest

from babyweight.report.page import write_report
from babyweight.runs.home import Home
from babyweight.settings import Settings
from babyweight.storage import locate
from tests.commands import babyweight, in_process, refusal


@pytest.fixture
def home(tmp_path):
    return Home(locate(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "home")))


def holds(read, stored):
    """Whether all that was stored is there, beside whatever later formats add."""
    if isinstance(stored, dict):
        return all(holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_format_1_opens_whole(home):
    skipped, second, first = home.runs()
    status = json.loads(babyweight("status", "--json", "--home", home.folder).stdout)
    assert (status["live"], status["hold"]["replaced"]) == (first, second)
    assert status["last_run"]["run"] == skipped

    facts = json.loads(babyweight("explain", second, "--json", "--home", home.folder).stdout)
    for key, name in (("data", "preprocess"), ("training", "train"), ("evaluation", "evaluate")):
        stored = json.loads((home.run(second) / f"{name}.json").read_text())
        moved = {"features": facts["data"]["problem"]["features"], "format": 1}
        moved["mean_weight"] = facts["training"]["mean_target"]
        assert holds(facts[key] | moved, stored)
    for run in home.runs():
        assert Settings.model_validate(home.manifest(run).settings).epochs in (3, 10)
        write_report(home, run)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "newer babyweight"), ('{"format": 1, "ev', "damaged")],
)
def test_an_unreadable_record_is_explained_and_left_alone(home, content, message):
    (home.folder / "releases.json").write_text(content)
    assert message in refusal("resume", "--home", home.folder)
    assert (home.folder / "releases.json").read_text() == content


def test_a_run_is_still_shown_with_any_one_of_its_records_damaged(home):
    run = home.runs()[1]
    for path in home.run(run).glob("*.json"):
        content = path.read_bytes()
        path.write_text("{")
        write_report(home, run)
        for command in (["explain", run], ["history"]):
            assert run in in_process(*command, "--home", home.folder)
        assert run in (home.run(run) / "report.html").read_text()
        path.write_bytes(content)
