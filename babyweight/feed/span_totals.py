"""What is counted over every row of each span."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct


@dataclass(frozen=True)
class SpanTotals:
    """Arrays indexed by span. Those of partitions add up, since equal rows share a partition."""

    rows: np.ndarray
    digests: np.ndarray
    equal_within: np.ndarray
    equal_across: np.ndarray

    @classmethod
    def of(cls, contents: np.ndarray, spans: np.ndarray, count: int) -> "SpanTotals":
        digests = np.zeros(count, np.uint64)
        np.add.at(digests, spans, contents)
        overall = _others_equal(contents)
        one_span = not len(spans) or spans.min() == spans.max()
        within = overall if one_span else _others_equal(contents + spans.astype(np.uint64))
        return cls(
            np.bincount(spans, minlength=count),
            digests,
            np.bincount(spans, within, count),
            np.bincount(spans, overall - within, count),
        )

    def __add__(self, other: "SpanTotals") -> "SpanTotals":
        return SpanTotals(*(ours + vars(other)[name] for name, ours in vars(self).items()))


def _others_equal(values: np.ndarray) -> np.ndarray:
    groups = distinct(pa.array(values))[1]
    return np.bincount(groups).take(groups) - 1
