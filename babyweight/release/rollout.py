"""Move traffic to a model, so that a failure or a kill at any point can be undone.

The ledger notes the traffic to go back to before anything changes, and one write both records
the event and clears that note. Whoever holds the lock next finishes any undoing.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.interface import Platform
from babyweight.runs.home import MODEL, load_complete
from babyweight.runs.ledger import Action, Event, Ledger
from babyweight.runs.records.model import Trained, Validated
from babyweight.storage import copy_folder, file_sizes

_CANARY_ANSWERS = 3
_CANARY_SECONDS = 300
_CANARY_PAUSE_SECONDS = 0.01

log = logging.getLogger(__name__)


def live_run(platform: Platform) -> str | None:
    return Ledger.of(platform.home).live(platform.endpoint.traffic())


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

    def switch(self, run: str, action: Action, reason: str, by: str) -> None:
        event = Event(action=action, run=run, replaced=self.live, reason=reason, by=by)
        expected = Validated.load(self._home.run(run))
        self._register(run)
        # A rollback holds from the start: even if it fails, nothing newer should deploy.
        hold = event if action == Action.ROLLED_BACK else self.ledger.hold
        self.record(restore=self._endpoint.traffic(), hold=hold)
        try:
            self._try_out(run, event.replaced, expected)
            self._route({run: 100})
            self.record(event, restore=None)
        finally:
            self.recover()
        log.info("%s serves all traffic", run)

    def recover(self) -> None:
        """Undo an unfinished switch, and remove every deployment that gets no traffic."""
        self._confirm_lock()
        self.ledger = Ledger.of(self._home)
        self._endpoint.settle()
        if (restore := self.ledger.restore) is not None:
            log.info("Restoring the traffic from before an unfinished release")
            deployed = self._endpoint.traffic()
            self._route(restore if restore.keys() <= deployed.keys() else {})
            self.record(restore=None)
        for run, share in self._endpoint.traffic().items():
            if not share:
                self._endpoint.undeploy(run)

    def record(self, *events: Event, **changes: object) -> None:
        self._confirm_lock()
        changes["events"] = [*self.ledger.events, *events]
        self.ledger = self.ledger.model_copy(update=changes).save(self._home.folder)

    def _register(self, run: str) -> None:
        folder, registered = self._home.run(run), self._home.registered(run)
        exported = {n.removeprefix(f"{MODEL}/"): s for n, s in Trained.load(folder).files.items()}
        if not exported.items() <= file_sizes(registered).items():
            load_complete(folder, Trained)
            copy_folder(folder / MODEL, registered)

    def _route(self, traffic: dict[str, int]) -> None:
        self._confirm_lock()
        self._endpoint.route(traffic)

    def _try_out(self, run: str, live: str | None, expected: Validated) -> None:
        log.info("Deploying %s as a canary", run)
        self._endpoint.deploy(run)
        share = self._platform.settings.canary_percent
        self._route({live: 100 - share, run: share} if live else {run: 100})
        answers, target = 0, self._home.manifest(run).problem.target
        deadline = time.monotonic() + _CANARY_SECONDS
        with self._endpoint.connect() as ask:
            while answers < _CANARY_ANSWERS:
                if time.monotonic() > deadline:
                    raise BabyweightError(f"No request reached the canary of {run} in time.")
                answer = ask(expected.instances)
                if answer.run != run:
                    time.sleep(_CANARY_PAUSE_SECONDS)
                    continue
                pairs = zip(answer.values(target.prediction), expected.predictions, strict=True)
                gap = max(abs(served - offline) for served, offline in pairs)
                if not gap <= target.tolerance * 10:
                    raise UserError(
                        f"The canary of {run} is {target.amount(gap, 3)} off its offline answers."
                    )
                answers += 1
