"""What a run was asked to do, and how it ended."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from babyweight.problem import Problem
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

    def __str__(self) -> str:
        return f"{self.outcome.capitalize()}. {self.reason}"


class Refusal(Record):
    """Why a job turned its input down. The services report only that it failed."""

    filename = "refusal.json"
    reason: str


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
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)
