"""Check the recent requests, from the counts that the servers have reported."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from babyweight.monitoring.inputs import check_inputs
from babyweight.platforms.interface import Platform
from babyweight.runs.home import Home
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.monitoring import Counts
from babyweight.runs.records.stored import Check


def check_traffic(platform: Platform, live: str) -> Iterator[Check | str]:
    settings, home = platform.settings, platform.home
    since = datetime.now(UTC) - timedelta(hours=settings.traffic_hours)
    changed = _features_changed_at(home, live, since)
    counts = Counts()
    for report in platform.telemetry().counts(since):
        if not changed or report.at > changed:
            counts.add(report.counts)
    if counts.attempts:
        yield from check_inputs(counts, Preprocessed.load(home.run(live)), settings, "Requests")
    if not counts.rows:
        yield f"Too few requests were reported in {settings.traffic_hours:g} hours to tell a shift."


def _features_changed_at(home: Home, live: str, since: datetime) -> datetime | None:
    """When a release last changed the features. Earlier counts have other labels or bins."""
    features = home.describe(live).problem.features
    for event in reversed([e for e in Ledger.of(home).events if e.at > since]):
        if event.replaced and home.describe(event.replaced).problem.features != features:
            return event.at
    return None
