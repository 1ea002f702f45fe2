"""Do the requests, or a source's rows, resemble the rows that the live model learnt from?"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from babyweight.data.bins import bin_starts
from babyweight.data.shift import check_shift
from babyweight.feature_types import Number
from babyweight.feed.limits import DEVIATIONS
from babyweight.runs.records.data import Histogram, Preprocessed
from babyweight.runs.records.monitoring import MISSING, Counts
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings

_ONCE_IN_A_MILLION = 2.7
"""For a shift's noise. It is wider than in a run's checks, since the monitor looks every hour."""
_MAX_FAILED_SHARE = 0.01
_FEW = 10
"""So many bad requests may be someone trying things out."""


def check_inputs(
    counts: Counts, training: Preprocessed, settings: Settings, noun: str
) -> Iterator[Check]:
    """`noun` is what `counts.attempts` are."""
    allowed = settings.max_dropped_share
    blamed = "".join(f", most for {cause}" for cause, _ in counts.refused.most_common(1))
    yield check_share(f"{noun} refused", counts.refused.total(), counts.attempts, allowed, blamed)
    if counts.failed:
        yield check_share(f"{noun} that failed", counts.failed, counts.attempts, _MAX_FAILED_SHARE)
    for name, rows in counts.unlisted.items():
        yield check_share(f"Values of {name} that are not listed", rows, counts.rows, allowed)
    may_shift = {*settings.may_shift, *training.expected_to_shift}
    for feature in training.problem.features:
        name, bins = feature.name, counts.values.get(feature.name)
        if not bins or name not in training.profile or name in may_shift:
            continue
        if isinstance(feature, Number):
            yield from _check_number(feature, bins, training, settings.max_traffic_shift)
        else:
            labels = Histogram(labels=list(bins), counts=list(bins.values()))
            yield _shift(name, labels, training.profile[name], settings.max_traffic_shift)


def check_share(name: str, count: int, total: int, allowed: float, detail: str = "") -> Check:
    by_chance = allowed * total + DEVIATIONS * math.sqrt(allowed * (1 - allowed) * total)
    return Check(
        name=name,
        passed=count <= max(by_chance, _FEW),
        value=f"{count:,} of {total:,}{detail}",
        limit=f"{allowed:.0%} beyond chance, or {_FEW}",
    )


def _check_number(
    feature: Number, bins: Counter[str], training: Preprocessed, max_shift: float
) -> Iterator[Check]:
    learnt = training.profile[feature.name]
    known = dict(sorted((float(start), n) for start, n in bins.items() if start != MISSING))
    if feature.nullable:
        # A profile leaves missing numbers out, but no row lacks the target.
        rows = sum(training.profile[training.problem.target.name].counts)
        now, before = (
            Histogram(labels=["missing", "present"], counts=[total - present, present])
            for total, present in ((bins.total(), sum(known.values())), (rows, sum(learnt.counts)))
        )
        yield _shift(f"the presence of {feature.name}", now, before, max_shift)
    if known and any(learnt.counts):
        seen = Histogram(starts=list(known), counts=list(known.values()))
        yield _shift(feature.name, seen, learnt, max_shift, _shared_edges(feature, seen, learnt))


def _shared_edges(feature: Number, seen: Histogram, learnt: Histogram) -> list[float]:
    """Those of the server's edges that cut none of the profile's bins."""
    theirs = np.array([*learnt.starts, learnt.starts[-1] + learnt.width])
    ours = np.union1d(bin_starts(feature, theirs), seen.starts)
    return ours[np.isin(ours, theirs) | (ours < theirs[0]) | (ours > theirs[-1])].tolist()


def _shift(
    name: str, seen: Histogram, learnt: Histogram, limit: float, edges: Sequence[float] = ()
) -> Check:
    return check_shift(name, seen, learnt, limit, edges=edges, noise=_ONCE_IN_A_MILLION)
