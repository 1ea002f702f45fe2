"""Which rows of a growing table an earlier run already had, and in which span.

A run stores a sorted key for each row: 48 bits of its content, and the number of its span. Equal
rows are matched one for one, so a row that equals an old one is still seen to be new.
"""

from collections.abc import Sequence

import numpy as np

from babyweight.runs.records.data import Span

MAX_SPANS = 1 << 16
_NUMBER = np.uint64(MAX_SPANS - 1)
_PLACE = np.uint64(0xFFF << 52)
_MAX_LOST_SHARE = 0.1
_MAX_CHANCE_MATCHES = 0.3


def keys_of(hashes: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """A key begins as the row's hash does, so it is in the same partition as its row."""
    return (hashes & _PLACE) | (contents & ~_PLACE & ~_NUMBER)


def numbered(keys: np.ndarray, spans: np.ndarray) -> np.ndarray:
    return np.sort(keys | spans.astype(np.uint64))


def earlier_spans(keys: np.ndarray, earlier: np.ndarray, new: int) -> np.ndarray:
    """Each row's span among the `earlier` numbered keys, or `new`."""
    if not len(earlier):
        return np.full(len(keys), new, np.int32)
    order = np.argsort(keys)
    ordered = keys[order]
    occurrence = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    places = np.searchsorted(earlier, ordered) + occurrence
    found = earlier.take(places, mode="clip")
    matched = (places < len(earlier)) & (found & ~_NUMBER == ordered)
    spans = np.empty(len(keys), np.int32)
    spans[order] = np.where(matched, (found & _NUMBER).astype(np.int32), new)
    return spans


def replaced(spans: Sequence[Span | None], remaining: np.ndarray) -> np.ndarray:
    """The earlier spans that were rewritten or removed, so that what is left of them is new.

    What seems to remain of such a span are new rows that equal its rows by chance.
    """
    gone = np.ones(len(spans), bool)
    for number, span in enumerate(spans):
        if span and span.rows > 1:
            lost = span.rows - remaining[number]
            chance = lost * span.equal_within / (span.rows * (span.rows - 1))
            gone[number] = lost > _MAX_LOST_SHARE * span.rows or chance > _MAX_CHANCE_MATCHES
        elif span:
            gone[number] = remaining[number] < span.rows
    return gone
