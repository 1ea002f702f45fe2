import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.util import hash_array

from babyweight.feed import arrivals
from babyweight.feed.naming import file_span
from babyweight.feed.span_totals import SpanTotals
from babyweight.preprocessing.staging import HashRange

ROWS = st.lists(st.integers(0, 12), max_size=40)


def keys(rows):
    hashes = hash_array(np.array(rows, np.int64))
    return arrivals.keys_of(hashes, hashes)


@given(first=ROWS, second=ROWS, added=ROWS, seed=st.integers(0, 9))
def test_exactly_the_added_rows_are_new_even_if_they_equal_old_ones(first, second, added, seed):
    spans = np.repeat([0, 1], [len(first), len(second)])
    earlier = arrivals.numbered(keys(first + second), spans)
    now = np.random.default_rng(seed).permutation(np.array(first + second + added, np.int64))
    found = arrivals.earlier_spans(keys(now), earlier, new=2)
    for number, rows in enumerate((first, second, added)):
        assert Counter(now[found == number].tolist()) == Counter(rows)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=30))
def test_a_tally_counts_the_equal_pairs(rows):
    contents, spans = np.array(rows).T
    tally = SpanTotals.of(hash_array(contents), spans, 3)
    equal = (contents[:, None] == contents) & ~np.eye(len(rows), dtype=bool)
    together = spans[:, None] == spans
    for found, pairs in ((tally.equal_within, together), (tally.equal_across, ~together)):
        assert found.tolist() == np.bincount(spans, (equal & pairs).sum(1), 3).tolist()


def prefixes(bits):
    return ["".join(digits) for digits in itertools.product("01", repeat=bits)]


@given(prefix=st.text("01", max_size=12), other_bits=st.integers(0, 12))
def test_a_range_has_just_the_hashes_and_ranges_that_begin_as_it_does(prefix, other_bits):
    wanted, others = HashRange(int(f"0{prefix}", 2), len(prefix)), prefixes(other_bits)
    assert [others[number] for number in wanted.overlapping(other_bits)] == [
        other for other in others if other.startswith(prefix) or prefix.startswith(other)
    ]
    ends = [start.ljust(64, digit) for start in (prefix, *others) for digit in "01"]
    held = wanted.holds(np.array([int(end, 2) for end in ends], np.uint64))
    assert held.tolist() == [end.startswith(prefix) for end in ends]


@pytest.mark.parametrize(
    ("source", "location", "span"),
    [
        ("/d/a.csv", "/d/a.csv", "a.csv"),
        ("/d", "/d/2026/01-11.csv", "2026/01-11.csv"),
        ("gs://b/x/day-*.csv", "gs://b/x/day-20260111.csv", "day-20260111.csv"),
        ("/d", "/d/a.csv-00001-of-00003", "a.csv-*"),
        ("/d", "/d/day=3/part-00007-4f2a-c000.parquet", "day=3/part-*.parquet"),
        ("/d", "/d/export-000000000012.csv", "export-*.csv"),
    ],
)
def test_the_shards_of_an_export_share_a_name(source, location, span):
    assert file_span(source, location) == span
