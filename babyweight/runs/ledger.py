"""The record of every change to what is live."""

from datetime import UTC, datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from babyweight.runs.home import Home
from babyweight.runs.records.stored import Record


class Action(StrEnum):
    RELEASED = "released"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled back"
    RESUMED = "resumed"


class Event(BaseModel):
    action: Action
    run: str | None = None
    replaced: str | None = None
    reason: str
    by: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    def __str__(self) -> str:
        to = " to" if self.action == Action.ROLLED_BACK else ""
        what = f"{self.action}{to} {self.run or 'releases'}"
        return f"{self.at:%Y-%m-%d %H:%M} UTC: {self.by} {what}. {self.reason}".strip()


class Ledger(Record):
    filename = "releases.json"
    events: list[Event] = Field(default_factory=list)
    hold: Event | None = None
    """The rollback that stops later runs from deploying."""
    restore: dict[str, int] | None = None
    """While a switch is under way: the traffic to go back to if it does not finish."""

    @classmethod
    def of(cls, home: Home) -> "Ledger":
        return cls.find(home.folder) or cls()

    @property
    def runs_ever_live(self) -> set[str]:
        return {event.run for event in self.events if event.run}

    @property
    def rolled_back(self) -> set[str]:
        """The runs that a rollback took out of service, and that nobody has named since."""
        runs: set[str] = set()
        for event in self.events:
            if event.action == Action.ROLLED_BACK and event.replaced:
                runs.add(event.replaced)
            runs -= {event.run}
        return runs

    def has_released(self, run: str) -> bool:
        return any(event.action == Action.RELEASED and event.run == run for event in self.events)

    def live(self, traffic: dict[str, int]) -> str | None:
        """The run that serves most of an endpoint's traffic. One on trial does not count."""
        settled = traffic if self.restore is None else self.restore
        return max((run for run in settled if settled[run]), key=settled.__getitem__, default=None)

    def rollback_target(self, live: str | None) -> str | None:
        """The latest release before `live`, leaving out any that was itself rolled back."""
        standing: list[str] = []
        for event in self.events:
            if event.action == Action.ROLLED_BACK and event.run in standing:
                del standing[standing.index(event.run) :]
            elif event.action == Action.ROLLED_BACK:
                standing = [run for run in standing if run != event.replaced]
            if event.run:
                standing = [*(run for run in standing if run != event.run), event.run]
        return next((run for run in reversed(standing) if run != live), None)
