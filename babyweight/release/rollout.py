"""Move traffic to a model, so that a failure or a kill at any point can be undone.

The ledger notes the traffic to go back to before anything changes, and one write both records
the event and clears that note. Whoever holds the lock next finishes any undoing.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from babyweight.platforms.interface import Platform
from babyweight.release.canary import Canary
from babyweight.runs.copies import make_deployable
from babyweight.runs.ledger import Action, Event, Ledger
from babyweight.runs.records.model import Validated

log = logging.getLogger(__name__)


def live_run(platform: Platform) -> str | None:
    return Ledger.readable(platform.home).live(platform.endpoint.traffic())


def recover_if_needed(platform: Platform) -> None:
    """Clear up after a release that was killed, without taking the lock if none was."""
    idle_deployments = 0 in platform.endpoint.traffic().values()
    if idle_deployments or Ledger.of(platform.home).restore is not None:
        with exclusive_rollout(platform):
            pass


@contextmanager
def exclusive_rollout(platform: Platform) -> Iterator["Rollout"]:
    """Take the release lock, and recover."""
    with platform.lock() as confirm_lock:
        rollout = Rollout(platform, confirm_lock)
        rollout.recover()
        yield rollout


class Rollout:
    def __init__(self, platform: Platform, confirm_lock: Callable[[], None]) -> None:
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
        confirm_wanted: Callable[[], None] = lambda: None,
    ) -> None:
        """`confirm_wanted` raises if the switch has been called off meanwhile."""
        event = Event(action=action, run=run, replaced=self.live, reason=reason, by=by)
        rolling_back = action == Action.ROLLED_BACK
        # A rollback holds from the start: even if it fails, nothing newer should deploy.
        hold = event if rolling_back else self.ledger.hold
        self.record(restore=self._endpoint.traffic(), hold=hold)
        try:
            make_deployable(self._home, run)
            self._move_traffic(run, beside=None if rolling_back else event.replaced)
            confirm_wanted()
            self.record(event, restore=None)
        finally:
            self.recover()
        log.info("%s serves all traffic", run)

    def recover(self) -> None:
        """Undo an unfinished switch, and remove every deployment that gets no traffic."""
        self._confirm_lock()
        self.ledger = Ledger.of(self._home)
        self.ledger.repair(self._home)
        self._endpoint.settle()
        if (restore := self.ledger.restore) is not None:
            log.info("Restoring the traffic from before an unfinished release")
            serving = {run: share for run, share in restore.items() if share}
            self._route(serving if serving.keys() <= self._endpoint.traffic().keys() else {})
            self.record(restore=None)
        for run, share in self._endpoint.traffic().items():
            if not share:
                self._undeploy(run)

    def record(self, *events: Event, **changes: object) -> None:
        self._confirm_lock()
        changes["events"] = [*self.ledger.events, *events]
        self.ledger = self.ledger.model_copy(update=changes).store(self._home)

    def _move_traffic(self, run: str, beside: str | None) -> None:
        """Give a run all traffic, after a share of it `beside` the live model."""
        expected = Validated.load(self._home.run(run))
        target = self._home.manifest(run).problem.target
        share = self._platform.settings.canary_percent
        log.info("Deploying %s%s", run, " as a canary" if beside else "")
        if run not in self._endpoint.traffic():
            self._endpoint.deploy(run)
        self._route({beside: 100 - share, run: share} if beside else {run: 100})
        with self._endpoint.connect(retrying=False) as ask:
            canary = Canary(run, expected, target, ask, self._endpoint.propagation_seconds)
            if beside:
                canary.try_share(share)
                self._route({run: 100})
            canary.verify()

    def _route(self, traffic: dict[str, int]) -> None:
        self._confirm_lock()
        self._endpoint.route(traffic)

    def _undeploy(self, run: str) -> None:
        try:
            self._endpoint.undeploy(run)
        except Exception as error:  # It serves nobody, so it must not stand in a rollback's way.
            log.warning("%s is still deployed, and the next run will try again: %s", run, error)
