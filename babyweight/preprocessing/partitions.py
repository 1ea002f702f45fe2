"""Put the rows in an order that depends on the rows alone, and give each its span.

Everything after this sees the same partitions, however the source was ordered or sharded. So the
same rows give the same model, and equal rows meet in one partition, where they can be counted.
"""

import io
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.feather
from upath import UPath

from babyweight.data.mapping import suggest_values
from babyweight.data.rows import CONTENT, DAY, HASH
from babyweight.errors import UserError
from babyweight.feed import arrivals
from babyweight.feed.anomalies import SPAN
from babyweight.feed.file_changes import FileChanges
from babyweight.feed.naming import arrival_span, is_left_out
from babyweight.feed.span_totals import SpanTotals
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.preprocessing.staging import HashRange, Shard
from babyweight.runs.home import RAW, damaged_files
from babyweight.runs.records.data import RowCounts, Span
from babyweight.storage import writing_atomically

PARTITION_ROWS = 300_000
_MAX_BITS = 12
_KEYS = f"{RAW}/keys-"
_TIE_BREAK = np.uint64((1 << 24) - 1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PartitionPlan:
    shards: list[Shard]
    counts: RowCounts
    bits: int
    kind: Literal["day", "file", "arrival"]
    spans: list[str]
    """By their numbers. With arrivals, the last is this run's."""

    def ranges(self) -> Iterator[HashRange]:
        return (HashRange(number, self.bits) for number in range(1 << self.bits))


@dataclass(frozen=True)
class Partition:
    range: HashRange
    path: UPath
    rows: int
    totals: SpanTotals

    def read(self) -> pa.Table:
        with self.path.open("rb") as file:
            return pyarrow.feather.read_table(file, use_threads=False)


def plan_partitions(_: None, shards: list[Shard], job: PreprocessingJob) -> PartitionPlan:
    job.require_planned_files()  # Again, for a file that changed while it was read.
    shards = sorted(shards, key=lambda shard: shard.path.name)
    counts = sum((shard.counts for shard in shards), RowCounts())
    if not counts.usable:
        advice = suggest_values(counts, job.problem.features)
        raise UserError(f"No usable rows: {_why_no_rows(counts, shards, job)}.\n{advice}".strip())
    log.info("Analyzing and transforming %s usable rows", f"{counts.usable:,}")
    bits = min((counts.usable // PARTITION_ROWS).bit_length(), _MAX_BITS)
    if job.reader.window:
        days = {day for s in shards for day in (*s.days, *(day for day, _ in s.dropped_by_day))}
        return PartitionPlan(shards, counts, bits, "day", sorted(map(str, days)))
    if spans := _arrival_spans(job):
        return PartitionPlan(shards, counts, bits, "arrival", spans)
    return PartitionPlan(shards, counts, bits, "file", sorted({shard.file for shard in shards}))


def _arrival_spans(job: PreprocessingJob) -> list[str]:
    """The last run's spans and this run's, unless the source's files tell what is new."""
    last = job.previous
    if not (job.manifest and last and last.data.feed and last.data.named(_KEYS)):
        return []
    changes = FileChanges.between(last.manifest, job.manifest)
    if changes.are_deliveries(last.data.feed):
        return []
    if any(name.startswith(_KEYS) for name in damaged_files(last.folder, last.data)):
        return []
    earlier = last.data.feed.numbered[: arrivals.MAX_SPANS - 1]
    return [*earlier, arrival_span(job.run, sorted(changes.rewritten | changes.added))]


def _why_no_rows(counts: RowCounts, shards: list[Shard], job: PreprocessingJob) -> str:
    if not counts.considered and (window := job.reader.window):
        known = [shard.newest_day for shard in shards]
        known += [
            run.data.feed.newest_day
            for run in (job.reference, job.previous)
            if run and run.data.feed
        ]
        if newest := max(filter(None, known), default=None):
            age = (window.end - newest).days
            return f"the window is empty, and the newest row is of {newest}, {age:,} days ago"
    if not counts.read:
        return "the source has no rows"
    if not counts.considered:
        return f"the filter or the date window excludes all {counts.read:,}"
    target, advice = job.problem.target, ""
    if f"{target.name} {target.rule}" in counts.dropped and target.source_units:
        unit = next(iter(target.source_units))
        advice = f'. For {unit}, set weight_unit = "{unit}"'
    return counts.explain_drops() + advice


def count_remaining(wanted: HashRange, plan: PartitionPlan, job: PreprocessingJob) -> np.ndarray:
    """How many rows of each earlier span are still there."""
    if plan.kind != "arrival":
        return np.zeros(len(plan.spans), np.int64)
    return np.bincount(_gather(wanted, plan, job)[1], minlength=len(plan.spans))


def inherited_spans(
    remaining: np.ndarray, plan: PartitionPlan, job: PreprocessingJob
) -> dict[str, Span]:
    """With arrivals, the last run's spans that are still there, as it described them."""
    feed = job.previous.data.feed if job.previous and plan.kind == "arrival" else None
    earlier = [(feed.spans | feed.left_out).get(name) for name in plan.spans[:-1]] if feed else []
    gone = arrivals.replaced(earlier, remaining)
    return {plan.spans[n]: span for n, span in enumerate(earlier) if span and not gone[n]}


def sort_partition(
    wanted: HashRange,
    plan: PartitionPlan,
    inherited: dict[str, Span],
    job: PreprocessingJob,
    scratch: UPath,
    draft: UPath,
) -> Partition:
    rows, spans = _gather(wanted, plan, job)
    hashes, contents = rows[HASH].to_numpy(), rows[CONTENT].to_numpy()
    if plan.kind == "arrival":
        is_inherited = np.array([name in inherited for name in plan.spans])
        spans = np.where(is_inherited.take(spans), spans, len(plan.spans) - 1)
    if plan.kind != "day" and job.manifest:
        keys = io.BytesIO()
        np.save(keys, arrivals.numbered(arrivals.keys_of(hashes, contents), spans))
        with writing_atomically(draft / f"{_KEYS}{wanted.number:05}.npy") as file:
            file.write(keys.getvalue())
    totals = SpanTotals.of(contents, spans, len(plan.spans))

    order = np.argsort((hashes & ~_TIE_BREAK) | (contents & _TIE_BREAK))
    left_out = np.array([is_left_out(name, job.settings.leave_out) for name in plan.spans])
    if left_out.any():
        order = order[~left_out.take(spans.take(order))]
    rows = rows.drop_columns([CONTENT, *([DAY] if plan.kind == "day" else [])])
    rows = rows.append_column(SPAN, pa.array(spans, pa.int32())).combine_chunks().take(order)
    path = scratch / f"partition-{wanted.number:05}.arrow"
    with writing_atomically(path) as file:
        pyarrow.feather.write_feather(rows, file, "uncompressed", chunksize=len(rows) or None)
    return Partition(wanted, path, len(rows), totals)


def _gather(
    wanted: HashRange, plan: PartitionPlan, job: PreprocessingJob
) -> tuple[pa.Table, np.ndarray]:
    """A range's rows from every shard, and the number of each row's span."""
    pieces = [shard.read(wanted) for shard in plan.shards]
    rows = pa.concat_tables(pieces)
    if plan.kind == "day":
        return rows, np.searchsorted(np.array(plan.spans, "M8[D]"), rows[DAY].to_numpy())
    if plan.kind == "file":
        numbers = np.searchsorted(plan.spans, [shard.file for shard in plan.shards])
        return rows, np.repeat(numbers, list(map(len, pieces)))
    keys = arrivals.keys_of(rows[HASH].to_numpy(), rows[CONTENT].to_numpy())
    return rows, arrivals.earlier_spans(keys, _earlier_keys(wanted, job), len(plan.spans) - 1)


def _earlier_keys(wanted: HashRange, job: PreprocessingJob) -> np.ndarray:
    assert job.previous
    names = job.previous.data.named(_KEYS)
    files = (
        job.previous.folder / names[n] for n in wanted.overlapping(len(names).bit_length() - 1)
    )
    keys = np.concatenate([np.load(io.BytesIO(file.read_bytes())) for file in files])
    return keys[wanted.holds(keys)]
