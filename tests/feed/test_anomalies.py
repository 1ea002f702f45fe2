"""The checks of new rows, on many more feeds than whole runs would allow."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from babyweight.data.rows import CONTENT, HASH, RowReader
from babyweight.data.split import is_evaluation
from babyweight.features import PROBLEM
from babyweight.feed.anomalies import PREDICTED, SPAN, UNSEEN, AnomalyDetector, Spans
from babyweight.feed.span_totals import SpanTotals
from babyweight.runs.records.data import Feed, Span
from babyweight.settings import Settings
from babyweight.sources.sample import synthetic_births
from benchmarks.feeds import DAMAGES, changed


def anomalies(history, new, model=None, kind="day"):
    """With no history, as in a first run."""
    tables = history | new
    prepared = [RowReader(PROBLEM, Settings()).prepare(table) for table in tables.values()]
    rows = pa.concat_tables(batch.rows for batch in prepared).combine_chunks()
    numbers = np.repeat(np.arange(len(tables)), [len(batch.rows) for batch in prepared])
    tally = SpanTotals.of(rows[CONTENT].to_numpy(), numbers, len(tables))
    spans = {
        name: Span(
            rows=tally.rows[n],
            digest=str(tally.digests[n]),
            first_read_by=str(name in new),
            dropped=prepared[n].counts.dropped,
            equal_within=tally.equal_within[n],
            equal_across=tally.equal_across[n],
        )
        for n, name in enumerate(tables)
    }
    rows = rows.append_column(SPAN, pa.array(list(tables)).take(numbers))
    rows = rows.append_column(UNSEEN, [is_evaluation(rows[HASH].to_numpy())])
    if model:
        rows = rows.append_column(PREDICTED, [model.score(rows).astype(float)])
    past = Spans(spans, rows).only(history) if history else None
    feed = Feed(kind=kind, spans=spans, new=list(new))
    return AnomalyDetector(PROBLEM, 0.1).detect(feed, rows, past, dated=True).anomalies


def days(numbers, rows=4000):
    return {f"day {number}": synthetic_births(rows, seed=number) for number in numbers}


HISTORY = days(range(10))
CLEAN = synthetic_births(4000, seed=99)


@settings(max_examples=20)
@given(
    rows=st.sampled_from([40, 300, 4000]),
    past=st.sampled_from([0, 1, 3, 20]),
    seed=st.integers(1, 999),
)
def test_clean_days_pass(model, rows, past, seed):
    history, new = (
        days(range(first, first + n), rows)
        for first, n in ((seed * 100, past), (seed * 100 + 50, 10))
    )
    assert anomalies(history, new, model if past else None) == []


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_day_is_named_with_or_without_a_live_model(model, damage):
    new = {"bad": DAMAGES[damage](CLEAN)} | days([20])
    assert {anomaly.subject for anomaly in anomalies(HISTORY, new, model)} == {"bad"}
    assert {anomaly.subject for anomaly in anomalies({}, HISTORY | new)} == {"bad"}


def test_several_bad_days_do_not_vouch_for_each_other():
    bad = {name: DAMAGES["kilograms"](rows) for name, rows in days(range(20, 24)).items()}
    assert {anomaly.subject for anomaly in anomalies({}, HISTORY | bad)} == set(bad)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CLEAN[:1900], "Rows: 1,900, usually 4,000"),
        (HISTORY["day 9"], "the same rows as day 9"),
        (pa.concat_tables([HISTORY["day 9"][:2000], CLEAN[:2000]]), "Duplicates per row elsewhere"),
        (DAMAGES["sex flipped"](CLEAN), "Bias of the live model for is_male"),
    ],
)
def test_the_message_has_the_cause_and_the_numbers(model, rows, message):
    assert message in " ".join(map(str, anomalies(HISTORY, {"bad": rows}, model)))


def test_limits_widen_with_the_feeds_own_variation(model):
    def heavier(rows, pounds):
        return changed("weight_pounds", lambda weights: weights + pounds)(rows)

    varied = {name: heavier(rows, 0.3 * (n % 3)) for n, (name, rows) in enumerate(HISTORY.items())}
    assert anomalies(HISTORY, {"new": heavier(CLEAN, 0.7)}, model)
    assert not anomalies(varied, {"new": heavier(CLEAN, 0.7)}, model)
    weekly = {
        name: rows[: 2000 if n % 7 > 4 else None] for n, (name, rows) in enumerate(HISTORY.items())
    }
    assert not anomalies(weekly, {"sunday": CLEAN[:1900]}, model)


@pytest.mark.parametrize("column", ["mother_age", "weight_pounds", "gestation_weeks"])
def test_the_sorted_files_of_one_delivery_are_not_days(model, column):
    def sorted_files(rows):
        return {f"{n}.csv": rows.sort_by(column)[n * 1000 : (n + 1) * 1000] for n in range(4)}

    assert not anomalies(HISTORY, sorted_files(CLEAN), model, "file")
    assert anomalies(HISTORY, sorted_files(DAMAGES["kilograms"](CLEAN)), model, "file")
