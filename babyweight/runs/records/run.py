"""What a run was asked to do, and how it ended."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from babyweight.code_version import code_version
from babyweight.problem import Problem, Target
from babyweight.runs.records.stored import Check, Record, with_default_problem


class Outcome(StrEnum):
    RELEASED = "released"
    TIED = "tied"
    REJECTED = "rejected"
    HELD = "held"
    SUPERSEDED = "superseded"
    NOT_DEPLOYED = "not deployed"
    SKIPPED = "skipped"
    FAILED = "failed"


class Verdict(Record):
    filename = "verdict.json"
    outcome: Outcome
    reason: str
    checks: list[Check] = Field(default_factory=list)
    same_as: str | None = None
    """The earlier run that made a skipped one unnecessary."""
    provisional: bool = False
    """A failure in a run that has not ended yet, so that a retry may still undo it."""

    def __str__(self) -> str:
        return f"{self.outcome.capitalize()}. {self.reason}"


class JobError(Record):
    """Why a job failed. This is how its error comes back: the services say only that it did."""

    filename = "refusal.json"
    reason: str
    retry: bool = False


class LocalEndpoint(Record):
    filename = "endpoint.json"
    traffic: dict[str, int] = Field(default_factory=dict)
    """The percentage of requests for each deployed run."""


class JobRecord(BaseModel):
    step: str
    attempt: int
    id: str
    link: str


class Manifest(Record):
    """What a run was asked to do, and the jobs that it started."""

    filename = "manifest.json"
    run: str
    as_of: datetime
    """The run's date: it ends the window, and orders runs for release."""
    started: datetime
    source: str
    synthetic: bool
    fingerprint: str
    """Of everything that decides the run: the source's content, the settings and the code."""
    recipe: str = ""
    """Of the settings and the code alone."""
    code: str
    commit: str | None = None
    source_version: str = ""
    files: dict[str, str] = Field(default_factory=dict)
    """The checksum of each file of the source."""
    dates: tuple[date, date] | None = None
    """The first and the last day of the rows, once they are read."""
    hashed_columns: list[str] = Field(default_factory=list)
    problem: Problem
    reference: str | None = None
    """The live model that the data and the new model are held against."""
    previous: str | None = None
    """The latest run that had read the same source. What it lacked is new."""
    settings: dict[str, Any]
    force: bool = False
    """Whether it trains even if nothing has changed."""
    by: str = ""
    """Who started it: the user of the command, or whoever triggered the DAG."""
    jobs: list[JobRecord] = Field(default_factory=list)

    @classmethod
    def unplanned(cls, run: str, as_of: datetime | None = None, by: str = "") -> "Manifest":
        """A run of which nothing is known yet, not even its problem."""
        target = Target(name="unknown", prediction="unknown", minimum=0, maximum=1)
        return cls(
            run=run,
            as_of=as_of or datetime.strptime(f"{run.rpartition('-')[0]}Z", "%Y%m%d-%H%M%S%z"),
            started=datetime.now(UTC),
            source="",
            synthetic=False,
            fingerprint="",
            code=code_version(),
            problem=Problem(target=target, features=(), split_by=()),
            settings={},
            by=by,
        )

    @property
    def planned(self) -> bool:
        return bool(self.fingerprint)

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)
