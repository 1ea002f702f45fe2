import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.profile import profile
from babyweight.data.rows import RowReader
from babyweight.errors import UserError
from babyweight.features import PROBLEM
from babyweight.preprocessing.pipeline import preprocess
from babyweight.release.data_checks import data_checks
from babyweight.runs.records.data import Preprocessed
from babyweight.settings import Settings
from babyweight.sources.sample import synthetic_births
from babyweight.storage import locate
from tests.rows import TODAY, with_column


def described(table):
    rows, counts, *_ = RowReader(PROBLEM, Settings()).prepare(table)
    return Preprocessed(
        rows=counts,
        train_rows=len(rows),
        eval_rows=0,
        profile=profile(rows, PROBLEM.columns),
        problem=PROBLEM,
    )


LIVE = described(synthetic_births(20_000))


def failures(table, live=LIVE):
    checks = data_checks(described(table), live, Settings())
    return " ".join(str(check) for check in checks if not check.passed)


def changed(name, change):
    return with_column(synthetic_births(5000, seed=1), name, change)


@given(rows=st.integers(500, 50_000), seed=st.integers(0, 1000))
def test_any_amount_of_the_same_population_passes(rows, seed):
    assert failures(synthetic_births(rows, seed)) == ""


def test_too_few_rows():
    assert failures(synthetic_births(120)) == "Usable rows: 120 (limit: at least 500)"


def test_too_many_dropped():
    table = changed(
        "gestation_weeks", lambda weeks: pa.array([99] * 1000 + weeks[1000:].to_pylist())
    )
    assert "20.0%, because gestation_weeks must be from 16 to 50 (1,000 rows" in failures(table)


def test_weights_in_kilograms_are_a_shift():
    assert "Shift in weight_pounds: 0.9" in failures(
        changed("weight_pounds", lambda pounds: pc.multiply(pounds, 0.4536))
    )


def test_another_coding_of_race_is_noticed_even_in_a_first_run():
    table = changed("mother_race", lambda codes: pc.add(codes, 100))
    assert "mother_race that are not listed: 69" in failures(table, live=None)


def test_real_drift(real_data):
    live = described(pyarrow.csv.read_csv(real_data / "natality_65k.csv"))
    message = failures(pyarrow.csv.read_csv(real_data / "lowercase_unknown_sex.csv"), live)
    for name in ("weight_pounds", "is_male", "gestation_weeks"):
        assert f"Shift in {name}" in message


@pytest.fixture(scope="module")
def premature(tmp_path_factory):
    folder = tmp_path_factory.mktemp("premature")
    table = changed("gestation_weeks", lambda weeks: pc.subtract(weeks, 4))
    pyarrow.csv.write_csv(table, folder / "births.csv")
    preprocess(Settings(source=str(folder / "births.csv")), locate(folder / "run"), TODAY)
    return folder / "run"


def test_a_shift_stops_the_run_unless_it_is_accepted(site, premature):
    good = site.finished("good")
    stopped, accepted = site.plan(force=True), site.plan(max_shift=1)
    for run in (stopped, accepted):
        shutil.copytree(premature, site.on_disk(run.folder), dirs_exist_ok=True)

    with pytest.raises(UserError, match=r"Shift in gestation_weeks: 0\.7\d, as \d+% are under"):
        stopped.check_data()
    accepted.check_data()

    assert stopped.finish().outcome == "failed"
    assert "Shift in gestation_weeks" in (stopped.folder / "report.html").read_text()
    site.assert_only_live(good)
