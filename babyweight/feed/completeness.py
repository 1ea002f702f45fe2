"""Late and lost data, which no span shows because the rows are not there."""

import math
from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from statistics import median

from babyweight.feed.earlier import EarlierRun, spans_of
from babyweight.feed.limits import DEVIATIONS
from babyweight.feed.naming import is_left_out
from babyweight.runs.records.data import NO_DATE, Anomaly, Feed, Preprocessed
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings

_UNKNOWN_DAYS = 7
"""What is allowed for a delay or a gap that the feed has not shown yet."""
_USUAL_GAPS = 0.85
"""A share that takes in every weekend, and leaves out the odd outage."""
_MIN_KEPT_SHARE = 0.5


def check_freshness(
    feed: Feed, today: date, live: EarlierRun | None, settings: Settings
) -> Iterator[Check]:
    """A feed is overdue once it has missed more than one of its usual deliveries."""
    if not feed.newest_day or settings.static:
        return
    before = live.data.feed if live else None
    delay = (
        (live.manifest.as_of.date() - before.newest_day).days
        if live and before and before.newest_day
        else None
    )
    names = {*feed.spans, *(before.spans if before and before.kind == "day" else ())}
    days = sorted(map(date.fromisoformat, names))
    gaps = sorted((later - earlier).days for earlier, later in pairwise(days))
    gap = gaps[math.ceil(_USUAL_GAPS * (len(gaps) - 1))] if gaps else _UNKNOWN_DAYS
    age = (today - feed.newest_day).days
    limit = settings.overdue_days or (delay or _UNKNOWN_DAYS) + gap
    advice = "" if age <= limit else ". The feed is overdue: if it has ended, set static = true"
    yield Check(
        name="Age of the newest row",
        passed=age <= limit,
        value=f"{age:,} days, as it is of {feed.newest_day}{advice}",
        limit=f"at most {limit} days",
    )


def check_undated_rows(
    data: Preprocessed, today: date, live: EarlierRun | None, max_share: float
) -> Iterator[Anomaly]:
    """Rows with no date belong to no day, so their increase is held against a usual day."""
    rows = data.rows.dropped.get(NO_DATE, 0)
    if not (rows and live and data.feed):
        return
    before = live.data.rows.dropped.get(NO_DATE, 0)
    usual_day = median(span.rows for span in data.feed.spans.values())
    days = max((today - live.manifest.as_of.date()).days, 1)
    trickle = min(before / live.data.rows.read, max_share) * usual_day * days
    limit = before + trickle + max_share * usual_day + DEVIATIONS * math.sqrt(trickle)
    if rows > limit:
        yield Anomaly(
            name=f"Rows dropped because {NO_DATE}",
            value=f"{rows:,}, from {before:,}",
            limit=f"at most {limit:,.0f}",
            subject="rows with no date",
            key=f"{rows} rows with no date",
        )


def check_lost_rows(
    manifest: Manifest, data: Preprocessed, live: EarlierRun | None, settings: Settings
) -> Iterator[Anomaly]:
    """Rows that the live model's run read from this source, and that have gone."""
    feed, before = data.feed, spans_of(live)
    if not (feed and live and live.data.feed and manifest.source == live.manifest.source):
        return
    if settings.filter != live.manifest.settings.get("filter"):
        return
    kept = {n: span.rows for n, span in before.items() if not is_left_out(n, settings.leave_out)}
    if feed.kind == live.data.feed.kind == "day":
        # The oldest days may have been deleted on purpose.
        first, end = min(feed.spans), str(manifest.as_of.date())
        lost = {
            day: (0, rows)
            for day, rows in kept.items()
            if first < day < end and day not in feed.spans
        }
    elif "day" not in (feed.kind, live.data.feed.kind):
        lost = {"the source": (data.rows.usable, sum(kept.values()))}
    else:
        return
    for subject, (rows, had) in lost.items():
        if rows < _MIN_KEPT_SHARE * had:
            yield Anomaly(
                name=f"{subject}: Rows",
                value=f"{rows:,}, from {had:,} in the live model's run",
                limit=f"at least {_MIN_KEPT_SHARE * had:,.0f}",
                subject=subject,
                key=f"{subject} has shrunk since {live.manifest.run}",
            )
