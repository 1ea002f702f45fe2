"""Settings with a mistake in them still give the right home, or none."""

import pytest

from babyweight.errors import UserError
from babyweight.settings.loading import SettingsFile, load_settings
from babyweight.settings.salvage import salvage_settings

CLOUD = 'platform = "gcp"\nproject = "my-project"\nregion = "us-east1"\nbucket = "b-1"\n'


def salvaged(folder, text, **flags):
    (folder / "babyweight.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    file = SettingsFile(folder / "babyweight.toml")
    with pytest.raises(UserError):
        load_settings(file)
    return salvage_settings(file, **flags)


@pytest.mark.parametrize(
    "mistake",
    [
        "epohcs = 3",
        "epochs = 0",
        "window_days = 7",
        "canary_percent = 99",
        "source = births.csv",
        "hidden_units = [\n 1,\n",
        "seed = 1\nseed = 2",
    ],
)
def test_the_home_is_found_despite_a_mistake_elsewhere(tmp_path, mistake):
    assert salvaged(tmp_path, f'{mistake}\nhome = "/mine"').home == "/mine"
    assert salvaged(tmp_path, f"{CLOUD}{mistake}").home_or_default == "gs://b-1/babyweight"


@pytest.mark.parametrize(
    "text",
    [
        'hoem = "/mine"',
        "home = /mine",
        'home: "/mine"',
        "home = 7",
        'home = "/mine"\nhome = "/other"',
        '[oops\nhome = "/mine"',
        'platfrom = "gcp"',
        'platform = "GCP"',
        'home = "/mine"'.encode("utf-16"),
    ],
)
def test_a_home_in_doubt_is_not_guessed_but_can_be_given(tmp_path, text):
    with pytest.raises(UserError, match="cannot be told"):
        salvaged(tmp_path, text)
    assert salvaged(tmp_path, text, home="/given").home == "/given"


@pytest.mark.parametrize("line", ['porblem = "flights"', 'problem = "Flights"', "name = other"])
def test_an_endpoint_in_doubt_is_not_guessed(tmp_path, line):
    with pytest.raises(UserError, match="cannot be told"):
        salvaged(tmp_path, CLOUD + line)


def test_a_faulty_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("BABYWEIGHT_COLUMNS", "is_male=sex")
    assert salvaged(tmp_path, 'home = "/mine"').home == "/mine"
    with pytest.raises(UserError, match=r"columns .*JSON"):
        load_settings()
