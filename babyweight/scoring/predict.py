"""Score a source on this machine. Reading, cleaning, the model and writing work side by side."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import IO, TypeVar

from babyweight.runs.records.data import RowCounts
from babyweight.scoring.batches import CleanBatch, Predictor
from babyweight.scoring.reading import InputReader
from babyweight.scoring.spec import ScoringSpec
from babyweight.scoring.writing import write_predictions
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source

_READ_AHEAD_BYTES = 100_000_000

T = TypeVar("T")


def predict_source(
    model: Predictor,
    source: Source,
    spec: ScoringSpec,
    settings: DataSettings,
    out: IO[bytes],
    is_loaded: Callable[[], bool] = lambda: True,
) -> RowCounts:
    reader, parts = InputReader.accepted_by(source.parts, spec, settings)
    tables = reader.tables(parts)
    early = _read_ahead(map(reader.clean, tables), until=is_loaded)
    batches = chain(early, _prefetched(map(reader.clean, _prefetched(tables))))
    return write_predictions(_prefetched(b.scored(model, spec) for b in batches), spec, out)


def _read_ahead(batches: Iterator[CleanBatch], until: Callable[[], bool]) -> Iterator[CleanBatch]:
    """Read while the model loads, on one thread, which leaves TensorFlow a core of its own."""
    held: deque[CleanBatch] = deque()
    size = 0
    while size < _READ_AHEAD_BYTES and not until() and (batch := next(batches, None)):
        held.append(batch)
        size += batch.size
    while held:
        yield held.popleft()


def _prefetched(items: Iterator[T]) -> Iterator[T]:
    """A thread makes the next item while the caller uses this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
