"""Move traffic to a model, so that a failure or a kill at any point can be undone.

The ledger notes the traffic to go back to before anything changes, and one write both records
the event and clears that note. Whoever holds the lock next finishes any undoing.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from babyweight.errors import BabyweightError, StoppedError
from babyweight.platforms.interface import Platform
from babyweight.release.canary import Canary
from babyweight.release.error_rate import watch_error_rate
from babyweight.runs.copies import make_deployable
from babyweight.runs.ledger import Action, Event, Ledger, Standby
from babyweight.runs.records.model import Validated

Confirm = Callable[[], None]
"""Raises if what it confirms no longer holds."""

log = logging.getLogger(__name__)


def live_run(platform: Platform) -> str | None:
    return Ledger.or_empty(platform.home).live(platform.endpoint.traffic())


def recover_if_needed(platform: Platform) -> None:
    """Clear up after a killed release or an expired standby. Otherwise, take no lock."""
    ledger = Ledger.of(platform.home)
    if ledger.restore is not None or ledger.idle(platform.endpoint.traffic()):
        with exclusive_rollout(platform):
            pass


@contextmanager
def exclusive_rollout(platform: Platform, urgent: bool = False) -> Iterator["Rollout"]:
    """Take the release lock, and recover. If `urgent`, idle deployments are left for later."""
    with platform.lock() as confirm_lock:
        rollout = Rollout(platform, confirm_lock)
        rollout.undo_unfinished()
        if not urgent:
            rollout.remove_idle()
        yield rollout


class Rollout:
    def __init__(self, platform: Platform, confirm_lock: Confirm) -> None:
        self._platform = platform
        self._home = platform.home
        self._endpoint = platform.endpoint
        self._confirm_lock = confirm_lock
        self.ledger = Ledger.of(self._home)

    @property
    def live(self) -> str | None:
        return self.ledger.live(self._endpoint.traffic())

    def switch(
        self,
        run: str,
        action: Action,
        reason: str,
        by: str,
        confirm_wanted: Confirm = lambda: None,
    ) -> None:
        """`confirm_wanted` raises if the switch has been called off meanwhile."""
        event = Event(action=action, run=run, replaced=self.live, reason=reason, by=by)
        rolling_back = action == Action.ROLLED_BACK
        # A rollback holds from the start: even if it fails, nothing newer should deploy.
        hold = event if rolling_back else self.ledger.hold
        before = self._endpoint.traffic()
        self.record(restore=before, hold=hold)
        try:
            make_deployable(self._home, run)
            outgoing = None if rolling_back else event.replaced
            move = self._try_standby_first if run in before else self._move_traffic
            move(run, outgoing, confirm_wanted)
            confirm_wanted()
            self.record(event, restore=None, standby=self._standby_for(outgoing))
        finally:
            self.undo_unfinished()
            self.remove_idle()
        log.info("%s serves all traffic", run)

    def undo_unfinished(self) -> None:
        self._confirm_lock()
        self.ledger = Ledger.of(self._home)
        self.ledger.repair(self._home)
        self._endpoint.settle()
        if self.ledger.restore is not None:
            log.info("Restoring the traffic from before an unfinished release")
            self._route_back()
            self.record(restore=None)

    def remove_idle(self) -> None:
        for run in self.ledger.idle(self._endpoint.traffic()):
            self._undeploy(run)

    def record(self, *events: Event, **changes: object) -> None:
        self._confirm_lock()
        changes["events"] = [*self.ledger.events, *events]
        self.ledger = self.ledger.model_copy(update=changes).store(self._home)

    def _standby_for(self, run: str | None) -> Standby | None:
        period = timedelta(hours=self._platform.settings.standby_hours)
        return Standby(run=run, until=datetime.now(UTC) + period) if run and period else None

    def _try_standby_first(self, run: str, outgoing: str | None, confirm_wanted: Confirm) -> None:
        """Route to the standby. If that fails, the deployment may be at fault, so redeploy it."""
        try:
            self._move_traffic(run, outgoing, confirm_wanted)
        except StoppedError:
            raise
        except BabyweightError as error:
            confirm_wanted()
            log.warning("%s It was on standby, so it is deployed anew.", error)
            self._route_back()
            self._undeploy(run)
            self._move_traffic(run, outgoing, confirm_wanted)

    def _move_traffic(self, run: str, outgoing: str | None, confirm_wanted: Confirm) -> None:
        """Give a run all traffic, after a canary's share of it if `outgoing` is live."""
        expected = Validated.load(self._home.run(run))
        target = self._home.manifest(run).problem.target
        share = self._platform.settings.canary_percent
        verb = "Switching to the standby" if run in self._endpoint.traffic() else "Deploying"
        log.info("%s %s%s", verb, run, " as a canary" if outgoing else "")
        self._endpoint.deploy(run)
        self._route({outgoing: 100 - share, run: share} if outgoing else {run: 100})
        with self._endpoint.connect(retrying=False) as ask:
            canary = Canary(run, expected, target, ask, self._endpoint.propagation_seconds)
            if outgoing:
                canary.try_share(share)
                watch_error_rate(self._platform, run, outgoing, confirm_wanted)
                self._route({run: 100})
            canary.verify()

    def _route_back(self) -> None:
        serving = {run: share for run, share in (self.ledger.restore or {}).items() if share}
        self._route(serving if serving.keys() <= self._endpoint.traffic().keys() else {})

    def _route(self, traffic: dict[str, int]) -> None:
        self._confirm_lock()
        self._endpoint.route(traffic)

    def _undeploy(self, run: str) -> None:
        try:
            self._endpoint.undeploy(run)
        except Exception as error:  # It serves nobody, so it must not stand in a rollback's way.
            log.warning("%s is still deployed, and the next run will try again: %s", run, error)
