"""Make every check, and put the result on record. A new check is added here."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from babyweight.errors import NoLiveModelError, UserError, explain_or_raise
from babyweight.monitoring.endpoint import ENDPOINT, check_endpoint
from babyweight.monitoring.retraining import LAST_SUCCESS, check_retraining
from babyweight.monitoring.source import LoadModel, check_source
from babyweight.monitoring.traffic import check_traffic
from babyweight.platforms.interface import Platform
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.monitoring import Monitored
from babyweight.runs.records.stored import Check
from babyweight.sources.catalog import Source


class NothingToWatchError(UserError):
    pass


def monitor_requests(platform: Platform) -> Monitored:
    live = _live(platform)
    findings = _despite_errors("Recent requests", check_traffic(platform, live)) if live else ()
    return _conclude(platform, live, findings)


def monitor_source(platform: Platform, source: Source, load_model: LoadModel) -> Monitored:
    """A source that cannot be read is the caller's mistake: it raises, and nothing is recorded."""
    if not (live := _live(platform)):
        raise NoLiveModelError(platform.home.folder)
    findings = list(check_source(platform, live, source, load_model))
    return _conclude(platform, live, findings, source.name)


def _live(platform: Platform) -> str | None:
    home = platform.home
    live = Ledger.or_empty(home).released
    if not live and not home.runs():
        raise NothingToWatchError(f"{home.folder} has no runs, so there is nothing to watch.")
    return live


def _conclude(
    platform: Platform,
    live: str | None,
    of_inputs: Iterable[Check | str],
    source: str | None = None,
) -> Monitored:
    home, max_hours = platform.home, platform.settings.max_hours_without_run
    findings = [
        *_despite_errors(ENDPOINT, check_endpoint(platform)),
        *_despite_errors(LAST_SUCCESS, check_retraining(home, max_hours)),
        *of_inputs,
    ]
    result = Monitored(
        at=datetime.now(UTC),
        live=live,
        source=source,
        checks=[finding for finding in findings if isinstance(finding, Check)],
        notes=[finding for finding in findings if isinstance(finding, str)],
    )
    if (previous := Monitored.find_intact(home.folder)) and result.failures:
        known = {check.name for check in previous.failures}
        if all(check.name in known for check in result.failures):
            result.alerted = previous.alerted
    return result.save(home.folder)


def _despite_errors(name: str, findings: Iterator[Check | str]) -> Iterator[Check | str]:
    """An error fails this check, and does not keep the others from being made."""
    try:
        yield from findings
    except Exception as error:
        cause = str(explain_or_raise(error)).removesuffix(".")
        yield Check(name=name, passed=False, value=cause, limit="no error")
