"""Keep whole what serves and what a rollback would need."""

from collections.abc import Iterator

from babyweight.platforms.interface import Platform
from babyweight.release.rollout import exclusive_rollout, live_run, recover_if_needed
from babyweight.runs.copies import damaged_copies, repair
from babyweight.runs.ledger import Ledger, damaged_home_records


def rollback_target(platform: Platform) -> str | None:
    live = live_run(platform)
    return live and Ledger.or_empty(platform.home).rollback_target(live)


def recover_and_repair(platform: Platform) -> None:
    """Recover and repair, taking the lock only if there is something to do."""
    home = platform.home
    recover_if_needed(platform)
    if damaged_home_records(home) or any(_repairable(platform)):
        with exclusive_rollout(platform):
            for run in list(_repairable(platform)):
                repair(home, run)


def end_standby(platform: Platform) -> None:
    """Remove an expired standby between runs, since it is still billed."""
    ledger = Ledger.or_empty(platform.home)
    standby = ledger.on_standby(platform.endpoint.traffic())
    # A switch that is under way ends by doing this itself.
    if standby and standby.expired and ledger.restore is None:
        recover_if_needed(platform)


def _repairable(platform: Platform) -> Iterator[str]:
    for run in filter(None, (live_run(platform), rollback_target(platform))):
        if any(damaged.good_content is not None for damaged in damaged_copies(platform.home, run)):
            yield run
