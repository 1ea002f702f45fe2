import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from babyweight.data.columns import deduplicated


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 30_000), st.sampled_from([3, 500, 10**9]), st.integers(1, 9))
def test_deduplicated_rows_expand_to_the_rows_themselves(rows, values, width):
    matrix = np.random.default_rng(rows).integers(0, values, (width, rows))
    positions, groups = deduplicated(list(map(pa.array, matrix)))
    np.testing.assert_array_equal(matrix[:, positions][:, groups], matrix)
    if values**width <= 10**5:
        assert len(positions) == np.unique(matrix, axis=1).shape[1]
