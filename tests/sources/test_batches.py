"""However a source is divided, its rows are the same."""

from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from babyweight.sources import text
from tests.rows import HEADER, LINES, read_births

DIRTY = [
    *LINES,
    "7.5,True,28,1,99,1",
    ",M,28,1,40,1",
    "6,x,0,1,40,",
    "6.5,f,30,Twins(2),38.0,Korean",
]


@given(
    chosen=st.lists(st.sampled_from(DIRTY), min_size=1, max_size=40),
    random=st.randoms(use_true_random=False),
    shards=st.integers(1, 4),
    block=st.integers(1, 200),
)
def test_nothing_depends_on_order_sharding_or_batch_size(
    tmp_path_factory, chosen, random, shards, block
):
    whole, pieces = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("pieces")
    (whole / "all.csv").write_text("\n".join([HEADER, *chosen]))
    random.shuffle(chosen)
    for shard in range(shards):
        name = f"part.csv-{shard:05}-of-{shards:05}"
        (pieces / name).write_text("\n".join([HEADER, *chosen[shard::shards], ""]))

    expected, expected_counts = read_births(whole)
    with mock.patch.multiple(text, BLOCK_BYTES=block):
        found, counts = read_births(pieces)

    assert sorted(found, key=str) == sorted(expected, key=str)
    assert (counts.read, counts.dropped) == (len(chosen), expected_counts.dropped)
