"""The record of every change to what is live."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, Field

from babyweight.errors import DamageError
from babyweight.runs.home import SPARES, Home
from babyweight.runs.records.run import LocalEndpoint
from babyweight.runs.records.stored import Record
from babyweight.storage import remove_drafts

TORN_DOWN = "The run was stopped by a teardown."


class Action(StrEnum):
    RELEASED = "released"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled back"
    RESUMED = "resumed"
    TORN_DOWN = "tore down"


class Event(BaseModel):
    action: Action
    run: str | None = None
    replaced: str | None = None
    reason: str
    by: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    def __str__(self) -> str:
        to = " to" if self.action == Action.ROLLED_BACK else ""
        whole = "the endpoint" if self.action == Action.TORN_DOWN else "releases"
        what = f"{self.action}{to} {self.run or whole}"
        return f"{self.at:%Y-%m-%d %H:%M} UTC: {self.by} {what}. {self.reason}".strip()


class Standby(BaseModel):
    """The model that a release replaced. It stays deployed, so that a rollback is quick."""

    run: str
    until: datetime

    @property
    def expired(self) -> bool:
        return datetime.now(UTC) >= self.until


class Ledger(Record):
    filename = "releases.json"
    events: list[Event] = Field(default_factory=list)
    hold: Event | None = None
    """The rollback that stops later runs from deploying."""
    restore: dict[str, int] | None = None
    """While a switch is under way: the traffic to go back to if it does not finish."""
    standby: Standby | None = None

    @classmethod
    def of(cls, home: Home) -> "Ledger":
        """A home's ledger, or its spare if it is damaged."""
        ledger = cls.find_intact(home.folder) or cls.find_intact(home.folder / SPARES)
        return ledger or cls.find(home.folder) or cls()

    @classmethod
    def or_empty(cls, home: Home) -> "Ledger":
        """Like `of`, but empty if no copy can be read. Only for callers that change nothing."""
        try:
            return cls.of(home)
        except DamageError:
            return cls()

    def store(self, home: Home) -> Self:
        self.save(home.folder / SPARES)  # First, so that the spare is never the older one.
        return self.save(home.folder)

    def repair(self, home: Home) -> None:
        """Make both copies equal to this one. Hold the release lock."""
        remove_drafts(home.folder, [self.filename, f"{SPARES}/{self.filename}"])
        for folder in (home.folder / SPARES, home.folder):
            if (self.find_intact(folder) or Ledger()) != self:
                self.save(folder)

    @property
    def unfinished_rollback(self) -> Event | None:
        return None if self.hold in self.events else self.hold

    @property
    def last_change(self) -> Event | None:
        """The event that made a model live, or tore the endpoint down."""
        return next((e for e in reversed(self.events) if e.action != Action.RESUMED), None)

    @property
    def released(self) -> str | None:
        """The run that should be live, whatever the endpoint says."""
        return self.last_change.run if self.last_change else None

    def torn_down_since(self, moment: datetime) -> bool:
        return any(e.action == Action.TORN_DOWN and e.at >= moment for e in self.events)

    @property
    def runs_ever_live(self) -> set[str]:
        return {event.run for event in self.events if event.run}

    @property
    def rolled_back(self) -> set[str]:
        """The runs that a rollback took out of service, and that nobody has named since."""
        return self.runs_ever_live - set(self._standing())

    def has_released(self, run: str) -> bool:
        return any(event.action == Action.RELEASED and event.run == run for event in self.events)

    def live(self, traffic: dict[str, int]) -> str | None:
        """The run that serves most of an endpoint's traffic. One on trial does not count."""
        settled = traffic if self.restore is None else self.restore
        return max((run for run in settled if settled[run]), key=settled.__getitem__, default=None)

    def on_standby(self, traffic: dict[str, int]) -> Standby | None:
        """The standby, for as long as it is deployed, even once it has expired."""
        return self.standby if self.standby and traffic.get(self.standby.run) == 0 else None

    def idle(self, traffic: dict[str, int]) -> list[str]:
        """The deployments that get no traffic, and have no reason to stay."""
        staying = self.standby.run if self.standby and not self.standby.expired else None
        return [run for run, share in traffic.items() if not share and run != staying]

    def rollback_target(self, live: str | None) -> str | None:
        """The latest release before `live`, leaving out any that was itself rolled back."""
        return next((run for run in reversed(self._standing()) if run != live), None)

    def _standing(self) -> list[str]:
        """The releases that no rollback has gone back past, earliest first."""
        standing: list[str] = []
        for event in self.events:
            if event.action == Action.ROLLED_BACK and event.run in standing:
                del standing[standing.index(event.run) :]
            elif event.action == Action.ROLLED_BACK:
                standing = [run for run in standing if run != event.replaced]
            if event.run:
                standing = [*(run for run in standing if run != event.run), event.run]
        return standing


def local_traffic(home: Home) -> dict[str, int]:
    """The local endpoint's traffic. If its file is damaged, what the ledger says it should be."""
    try:
        return (LocalEndpoint.find(home.folder) or LocalEndpoint()).traffic
    except DamageError:
        ledger = Ledger.or_empty(home)
    standby = {ledger.standby.run: 0} if ledger.standby else {}
    return ledger.restore or standby | ({ledger.released: 100} if ledger.released else {})


def damaged_home_records(home: Home) -> list[str]:
    """The home's damaged records, which taking the release lock would repair."""
    damaged = [LocalEndpoint.filename] if LocalEndpoint.is_damaged(home.folder) else []
    ledger = Ledger.of(home)
    for folder in (home.folder, home.folder / SPARES):
        if (Ledger.find_intact(folder) or Ledger()) != ledger:
            damaged.append(home.relative(folder / Ledger.filename))
    return damaged
