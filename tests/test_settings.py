import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.conditions import parse_filter
from babyweight.errors import UserError
from babyweight.settings.loading import SettingsFile, load_settings
from babyweight.settings.salvage import salvage_settings


def test_flags_win_over_variables_which_win_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text(
        'epochs = 1\nseed = 1\npatience = 1\ncolumns.is_male = "sex"'
    )
    monkeypatch.setenv("BABYWEIGHT_CONFIG", str(tmp_path / "mine.toml"))
    monkeypatch.setenv("BABYWEIGHT_EPOCHS", "2")
    monkeypatch.setenv("BABYWEIGHT_SEED", "2")
    settings = load_settings(epochs=3, patience=None)
    assert (settings.epochs, settings.seed, settings.patience) == (3, 2, 1)
    assert settings.columns == {"is_male": "sex"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, r"epoch is not a setting \(perhaps epochs\)"),
        ({"epochs": 0}, "epochs should be greater than 0"),
        ({"platform": "gcp", "project": "my-project"}, "BABYWEIGHT_REGION, BABYWEIGHT_BUCKET"),
        ({"project": "p/locations/other"}, "project should match"),
        ({"region": "evil.example/"}, "region should match"),
        ({"window_days": 7}, "needs date_column"),
        ({"date_column": "a` OR `b"}, "date_column should match"),
        ({"filter": "year > 2000 OR true"}, "comparisons joined by AND"),
        ({"filter": "state = 'a\\' OR ''='"}, "comparisons joined by AND"),
        ({"filter": "year > (SELECT 1)"}, "comparisons joined by AND"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        load_settings(**settings)


def test_a_tables_own_file_means_one_home_from_any_folder(tmp_path, monkeypatch):
    file = SettingsFile(tmp_path / "rentals" / "babyweight.toml")
    file.path.parent.mkdir()
    monkeypatch.chdir(tmp_path)
    file.path.write_text('source = "rows.csv"\ndeclarations = "features.py"')
    settings = load_settings(file)
    assert settings.home_or_default == str(tmp_path / "rentals" / ".babyweight")
    assert settings.source == str(tmp_path / "rentals" / "rows.csv")
    assert load_settings(file, home="elsewhere").home == "elsewhere"
    place = {"project": "my-project", "region": "us-east1", "bucket": "my-bucket"}
    assert load_settings(file, platform="gcp", **place).home_or_default.startswith(
        "gs://my-bucket/"
    )

    file.path.write_text('source = "rows.csv"\ndeclarations = "features.py')
    with pytest.raises(UserError, match="home cannot be told"):
        salvage_settings(file)

    file.path.write_text('source = "rows.csv"')
    settings = load_settings(file)
    assert (settings.source, settings.home_or_default) == ("rows.csv", ".babyweight")


def test_the_sample_is_never_the_clouds_default():
    place = {"project": "my-project", "region": "us-east1", "bucket": "my-bucket"}
    source = load_settings(platform="gcp", **place).source_or_default
    assert source == "bq://bigquery-public-data.samples.natality"


@pytest.mark.parametrize("value", ["CA", "New York", "2026-01-01 10:30:00", "a AND b", ""])
def test_a_filter_takes_ordinary_text(value):
    [condition] = parse_filter(f"state = '{value}'")
    assert (condition.value, condition.sql) == (value, f"`state` = '{value}'")


@given(st.text("ab1 '\"`\\-;=<\n)(#/*", max_size=8))
def test_a_filters_value_stays_one_value(value):
    try:
        [condition] = parse_filter(f"state = '{value}'")
    except ValueError:
        return
    assert condition.sql.count("'") == 2
    assert not set(condition.value) & set("'\\\n`")
