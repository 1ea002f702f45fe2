from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.bins import bin_starts, count_values
from babyweight.data.profile import profile
from babyweight.feature_types import Category, Number
from babyweight.monitoring.inputs import check_inputs
from babyweight.problem import Problem, Target
from babyweight.runs.records.data import Preprocessed, RowCounts
from babyweight.runs.records.monitoring import Counts
from babyweight.settings import Settings

TARGET = Target(name="y", minimum=0, maximum=1)
COLUMNS = {
    "nearly constant": ((1, 9, True), lambda r, n: 1.0 + (r.random(n) < 0.03), lambda x: x + 1),
    "normal": ((10, 65, False), lambda r, n: r.normal(28, 5, n).clip(10), lambda x: x + 6),
    "long tail": ((0, 1e6, False), lambda r, n: r.lognormal(5, 1, n), lambda x: x * 3),
    "tiny": ((-1e3, 1e3, False), lambda r, n: r.normal(0, 0.01, n), lambda x: x + 0.012),
    "negative": ((-130, -110, False), lambda r, n: r.uniform(-124, -114, n), lambda x: x + 4),
    "any range": ((-1e38, 1e38, False), lambda r, n: r.normal(50, 20, n), lambda x: x / 2),
    "years": ((1900, 2100, True), lambda r, n: r.integers(1990, 2020, n) * 1.0, lambda x: x + 12),
}


def failed(feature, trained_on, seen, **settings):
    problem = Problem(target=TARGET, features=(feature,), split_by=())
    rows = pa.table({"y": np.zeros(len(trained_on)), "x": trained_on.astype(np.float32)})
    training = Preprocessed(
        rows=RowCounts(),
        train_rows=len(rows),
        eval_rows=0,
        profile=profile(rows, problem.columns),
        problem=problem,
    )
    if not isinstance(seen, Counts):
        seen = Counts(attempts=1, rows=len(seen), values=count_values({"x": seen}, [feature]))
    checks = check_inputs(seen, training, Settings(**settings), "Requests")
    return [str(check) for check in checks if not check.passed]


@pytest.mark.parametrize("kind", COLUMNS)
def test_chance_is_no_shift_at_any_volume_and_a_real_one_is_seen(kind):
    (low, high, whole), draw, shift = COLUMNS[kind]
    feature = Number(name="x", minimum=low, maximum=high, whole=whole)
    random = np.random.default_rng(0)
    trained_on = draw(random, 5000)
    for rows in (1, 5, *[50] * 20, *[100] * 20, 1000):
        assert failed(feature, trained_on, draw(random, rows)) == []
    assert failed(feature, trained_on, draw(random, 100_000), max_traffic_shift=0.03) == []
    shifted = shift(draw(random, 500))
    [failure] = failed(feature, trained_on, shifted)
    assert failure.startswith("Shift in x: ")
    assert failed(feature, trained_on, shifted, may_shift=["x"]) == []


def test_a_number_that_goes_missing():
    feature = Number(name="x", minimum=0, maximum=1, nullable=True)
    trained_on = np.where(np.arange(1000) % 10, np.linspace(0, 1, 1000), np.nan)
    assert failed(feature, trained_on, trained_on[::3]) == []
    [failure] = failed(feature, trained_on, np.full(100, np.nan))
    assert "100% are missing, from 10%" in failure


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (Counts(attempts=6, refused=Counter(x=5), failed=1), None),
        (Counts(attempts=10_000, refused=Counter(x=900), failed=50), None),
        (Counts(attempts=50, refused=Counter(x=40, y=1)), "refused: 41 of 50, most for x"),
        (Counts(attempts=10_000, failed=300), "failed: 300 of 10,000"),
        (Counts(attempts=1, rows=90, unlisted=Counter(x=60)), "x that are not listed: 60 of 90"),
    ],
)
def test_refusals_failures_and_unlisted_values(counts, expected):
    failures = failed(Number(name="x", minimum=0, maximum=1), np.zeros(9), counts)
    assert [expected in failure for failure in failures] == [True] * bool(expected)


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=2), st.floats(1e-3, 1e30), st.booleans())
def test_bins_do_not_overlap(values, reach, whole):
    feature = Number(name="x", minimum=-reach, maximum=reach, whole=whole)
    values = np.sort(values)
    starts = bin_starts(feature, values)
    assert (starts <= values).all()
    assert (bin_starts(feature, starts) == starts).all()
    assert ((starts[1:] == starts[:-1]) | (starts[1:] > values[:-1])).all()


def test_numbers_are_counted_by_bin_and_not_kept():
    feature = Number(name="x", minimum=0, maximum=100)
    counts = count_values({"x": np.linspace(0, 100, 10_000)}, [feature])["x"]
    assert counts.total() == 10_000
    assert 20 < len(counts) < 200


def test_free_text_is_never_counted():
    assert count_values({"x": ["Jo Bloggs"]}, [Category(name="x")]) == {}
