"""What the partitions hold in all: the spans, and which rows are used and sampled."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from babyweight.errors import BabyweightError
from babyweight.feed.earlier import spans_of
from babyweight.feed.naming import is_left_out
from babyweight.feed.span_totals import SpanTotals
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.preprocessing.partitions import Partition, PartitionPlan
from babyweight.runs.records.data import Feed, Span

_SAMPLE_ROWS = 400_000
"""Of the new spans together, and again of the others."""
_SPAN_SAMPLE_ROWS = (100, 50_000)
_RECENT_SHARE = 0.1


@dataclass(frozen=True)
class Dataset:
    feed: Feed
    partitions: list[Partition]
    row_limits: list[int]
    """How many of each partition's first rows are used. They have the smallest hashes."""
    sample_rates: np.ndarray
    is_recent: np.ndarray
    """Both by the span's number."""


def describe_dataset(
    plan: PartitionPlan,
    partitions: list[Partition],
    inherited: dict[str, Span],
    job: PreprocessingJob,
) -> Dataset:
    partitions = sorted(partitions, key=lambda partition: partition.range.number)
    totals = reduce(add, (partition.totals for partition in partitions))
    if totals.rows.sum() != plan.counts.usable:
        raise BabyweightError(
            f"{plan.counts.usable:,} rows were read, and {totals.rows.sum():,} kept."
        )
    feed = _feed(plan, totals, inherited, job)
    ends = np.cumsum([0, *(partition.rows for partition in partitions)])
    row_limits = np.diff(np.minimum(ends, job.settings.data_size or ends[-1])).tolist()
    is_new = np.isin(plan.spans, feed.new)
    peers = np.where(is_new, len(feed.new), len(feed.spans) - len(feed.new)).clip(1)
    rates = (_SAMPLE_ROWS / peers).clip(*_SPAN_SAMPLE_ROWS) / totals.rows.clip(1)
    return Dataset(
        feed, partitions, row_limits, rates.clip(max=1), np.isin(plan.spans, _recent(feed))
    )


def _feed(
    plan: PartitionPlan, totals: SpanTotals, inherited: dict[str, Span], job: PreprocessingJob
) -> Feed:
    dropped, last = _dropped(plan, inherited), spans_of(job.previous)
    spans = {}
    for number, name in enumerate(plan.spans):
        digest = inherited[name].digest if name in inherited else f"{totals.digests[number]:016x}"
        known = inherited.get(name) or last.get(name)
        if totals.rows[number] or dropped[name] or plan.kind == "file":
            spans[name] = Span(
                rows=totals.rows[number],
                digest=digest,
                first_read_by=known.first_read_by if known and known.digest == digest else job.run,
                dropped=dropped[name],
                equal_within=totals.equal_within[number],
                equal_across=totals.equal_across[number],
            )
    left_out = {n: spans.pop(n) for n in list(spans) if is_left_out(n, job.settings.leave_out)}
    trusted = {(name, span.digest) for name, span in spans_of(job.reference).items()}
    return Feed(
        kind=plan.kind,
        spans=spans,
        left_out=left_out,
        numbered=[] if plan.kind == "day" else plan.spans,
        newest_day=max(filter(None, (shard.newest_day for shard in plan.shards)), default=None),
        new=[name for name, span in spans.items() if (name, span.digest) not in trusted],
    )


def _dropped(plan: PartitionPlan, inherited: dict[str, Span]) -> dict[str, Counter[str]]:
    dropped: dict[str, Counter[str]] = defaultdict(Counter)
    if plan.kind == "arrival":
        # A dropped row has no key. The earlier spans keep their counts, and the rest is new.
        rest = Counter(plan.counts.dropped)
        for name, span in inherited.items():
            dropped[name] = Counter(span.dropped) & rest
            rest -= dropped[name]
        dropped[plan.spans[-1]] = rest
        return dropped
    for shard in plan.shards:
        if plan.kind == "file":
            dropped[shard.file].update(shard.counts.dropped)
        for (day, reason), rows in shard.dropped_by_day.items():
            dropped[str(day)][reason] += rows
    return dropped


def _recent(feed: Feed) -> list[str]:
    """The latest days or deliveries that hold a tenth of the rows, unless that takes them all."""
    times = {n: n if feed.kind == "day" else span.first_read_by for n, span in feed.spans.items()}
    rows: Counter[str] = Counter()
    for name, time in times.items():
        rows[time] += feed.spans[name].rows
    taken = 0
    for since in sorted(rows, reverse=True)[:-1]:
        taken += rows[since]
        if taken >= _RECENT_SHARE * rows.total():
            break
    return [name for name, time in times.items() if taken and time >= since]
