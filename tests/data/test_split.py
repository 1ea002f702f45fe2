import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.columns import distinct_rows
from babyweight.data.rows import HASH, RowReader
from babyweight.data.split import is_evaluation
from babyweight.features import PROBLEM
from babyweight.settings.data import DataSettings
from babyweight.sources.sample import synthetic_births
from tests.rows import CSV, read_births


def hashes(table, **settings):
    return RowReader(PROBLEM, DataSettings(**settings)).prepare(table)[0][HASH].to_numpy()


def test_thirty_percent_is_for_evaluation():
    assert is_evaluation(hashes(synthetic_births(200_000))).mean() == pytest.approx(0.3, abs=0.005)


def test_the_hash_never_changes(tmp_path):
    """If it did, a live model would be judged on rows that it was trained on."""
    (tmp_path / "births.csv").write_text(CSV)
    assert [row[HASH] for row in read_births(tmp_path / "births.csv")[0]] == [
        7305898746656446567,
        6136574642989590173,
        10291715857871186056,
        6211071479476720390,
    ]


def test_equal_births_are_told_apart_by_identifying_columns():
    same = synthetic_births(1).take([0] * 2000)
    assert len(set(hashes(same))) == 1
    by_lmp = same.append_column("lmp", [[f"{n:08}" for n in range(2000)]])
    assert is_evaluation(hashes(by_lmp)).mean() == pytest.approx(0.3, abs=0.04)


def test_with_id_columns_a_corrected_row_keeps_its_split():
    ids = [[f"birth-{n}" for n in range(500)]]
    first, second = (synthetic_births(500, seed).append_column("key", ids) for seed in (1, 2))
    assert (hashes(first, id_columns=["Key"]) == hashes(second, id_columns=["Key"])).all()


def test_identifying_columns_hash_alike_as_text_and_as_numbers(tmp_path):
    births = synthetic_births(100).append_column("father_age", [[None, 31] * 50])
    pyarrow.csv.write_csv(births, tmp_path / "births.csv")
    assert [row[HASH] for row in read_births(tmp_path / "births.csv")[0]] == hashes(births).tolist()


@given(st.integers(1, 12), st.integers(1, 300), st.integers(0, 99))
def test_distinct_rows_groups_exactly_the_equal_rows(columns, values, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(0, values, (300, columns))[random.integers(0, 300, 600)]
    positions, groups = distinct_rows([pa.array(column.copy()) for column in rows.T])
    assert (rows[positions][groups] == rows).all()
    assert len(positions) == len(np.unique(rows, axis=0))
