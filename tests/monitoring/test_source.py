import pyarrow.compute as pc
import pyarrow.csv
import pytest

from babyweight.errors import BabyweightError, UserError
from babyweight.runs.records.monitoring import Monitored
from babyweight.sources.sample import synthetic_births
from tests.commands import in_process
from tests.rows import with_column


def test_a_source_in_place_of_the_requests(local_site, tmp_path):
    local_site.finished("good")
    home, births = local_site.platform.home.folder, synthetic_births(3000, seed=5)

    def check(table):
        pyarrow.csv.write_csv(table, tmp_path / "new.csv")
        return in_process("monitor", "--home", home, "--source", tmp_path / "new.csv")

    def failures(table):
        with pytest.raises(BabyweightError) as failure:
            check(table)
        names = [check.name for check in Monitored.load(home).failures]
        assert all(name in str(failure.value) for name in names)
        return names

    said = check(births)
    for passed in ("Shift in mother_age", "RMSE", "Bias", "Coverage of the 80% interval"):
        assert f"pass  {passed}" in said
    assert "FAIL" not in check(births[:40])
    assert "too few to check" in check(births[:5])
    assert "no usable weight_pounds" in check(births.drop_columns("weight_pounds"))

    assert failures(with_column(births, "weight_pounds", lambda w: pc.add(w, 0.4))) == [
        "Bias for weight_pounds"
    ]
    shuffled = with_column(births, "weight_pounds", lambda w: w[::-1])
    assert failures(shuffled) == ["RMSE for weight_pounds", "Coverage of the 80% interval"]
    [in_grams] = failures(with_column(births, "weight_pounds", lambda w: pc.multiply(w, 454)))
    assert "weight_pounds must be from" in in_grams
    older = with_column(births, "mother_age", lambda age: pc.add(age, 8)).drop_columns(
        "weight_pounds"
    )
    assert failures(older) == ["Shift in mother_age"]

    recorded = Monitored.load(home)
    with pytest.raises(UserError, match="gestation_weeks must be from"):
        check(with_column(births, "gestation_weeks", lambda weeks: pc.multiply(weeks, 7)))
    with pytest.raises(UserError, match="mother_age"):
        check(births.drop_columns("mother_age"))
    assert Monitored.load(home) == recorded
