"""Watch a canary with real callers, whose requests may fail where the invented ones pass."""

import logging
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from babyweight.errors import UserError, explain_or_raise
from babyweight.platforms.interface import Platform, Responses, Telemetry

_TOLERANCE = 0.01
_DEVIATIONS = 3.5
_MIN_ERRORS = 5
_WORTH_WAITING = 50
"""The canary is watched only if it can expect this many requests."""
_METRICS_DELAY = timedelta(minutes=6)

log = logging.getLogger(__name__)


def watch_error_rate(
    platform: Platform, candidate: str, live: str, confirm_wanted: Callable[[], None]
) -> None:
    """Call it once the canary has its share. Raises if it fails clearly more often than `live`."""
    settings, telemetry, began = platform.settings, platform.telemetry(), datetime.now(UTC)
    span = timedelta(minutes=settings.canary_minutes)
    before = _responses(telemetry, began - span - _METRICS_DELAY).get(live) if span else None
    if not before or before.total * settings.canary_percent / 100 < _WORTH_WAITING:
        return
    log.info("Watching the canary's error rate for %g minutes", settings.canary_minutes)
    while datetime.now(UTC) < began + span:
        time.sleep(settings.poll_seconds)
        confirm_wanted()
        seen = _responses(telemetry, began)
        ours, theirs = seen.get(candidate, Responses()), seen.get(live, before)
        if fails_more(ours, theirs):
            raise UserError(
                f"The canary of {candidate} failed {ours.errors:,} of {ours.total:,} requests, "
                f"and the live model {theirs.errors:,} of {theirs.total:,}."
            )


def fails_more(candidate: Responses, live: Responses) -> bool:
    """By more than a tolerance, and than chance explains."""
    if candidate.errors < _MIN_ERRORS or not live.total:
        return False
    pooled = (candidate.errors + live.errors) / (candidate.total + live.total)
    noise = math.sqrt(pooled * (1 - pooled) * (1 / candidate.total + 1 / live.total))
    excess = candidate.errors / candidate.total - live.errors / live.total
    return excess > _TOLERANCE + _DEVIATIONS * noise


def _responses(telemetry: Telemetry, since: datetime) -> dict[str, Responses]:
    try:
        return telemetry.responses(since)
    except Exception as error:
        # The canary's own requests still guard the release.
        log.warning("The canary's error rate cannot be read: %s", explain_or_raise(error))
        return {}
