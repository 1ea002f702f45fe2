"""Gather what is on record."""

from datetime import datetime

from pydantic import BaseModel

from babyweight.platforms.interface import Platform
from babyweight.problem import Target
from babyweight.runs.home import REPORT, Home
from babyweight.runs.ledger import Event, Ledger
from babyweight.runs.records.data import DataChecked, Histogram, Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.run import Manifest, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Check

UNFINISHED = "unfinished"


class RunSummary(BaseModel):
    run: str
    as_of: datetime
    source: str
    synthetic: bool
    outcome: str
    reason: str
    rmse: float | None
    target: Target
    report: str


class RunFacts(RunSummary):
    checks: dict[str, list[Check]]
    events: list[Event]
    manifest: Manifest
    data: Preprocessed | None
    live_profile: dict[str, Histogram]
    training: Trained | None
    evaluation: Evaluated | None


class History(BaseModel):
    runs: list[RunSummary]
    events: list[Event]


class Status(BaseModel):
    live: str | None
    traffic: dict[str, int]
    switching: bool
    hold: Event | None
    rollback_target: str | None
    live_run: RunSummary | None
    last_run: RunSummary | None


def summary(home: Home, run: str) -> RunSummary:
    folder, manifest = home.run(run), home.manifest(run)
    verdict, scores = Verdict.find(folder), Evaluated.find(folder)
    return RunSummary(
        run=run,
        as_of=manifest.as_of,
        source=manifest.source + " (synthetic)" * manifest.synthetic,
        synthetic=manifest.synthetic,
        outcome=verdict.outcome if verdict else UNFINISHED,
        reason=verdict.reason if verdict else "It is still running, or it was killed.",
        rmse=scores.rmse if scores else None,
        target=manifest.problem.target,
        report=str(folder / REPORT),
    )


def run_facts(home: Home, run: str) -> RunFacts:
    folder, manifest = home.run(run), home.manifest(run)
    checked = DataChecked.find(folder)
    records = {"Data": checked, "Export": Validated.find(folder), "Gate": Verdict.find(folder)}
    live = checked and checked.compared_with
    live_data = Preprocessed.find(home.run(live)) if live else None
    return RunFacts(
        **summary(home, run).model_dump(),
        checks={
            name: record.checks for name, record in records.items() if record and record.checks
        },
        events=[event for event in Ledger.of(home).events if run in (event.run, event.replaced)],
        manifest=manifest,
        data=Preprocessed.find(folder),
        live_profile=live_data.profile if live_data else {},
        training=Trained.find(folder),
        evaluation=Evaluated.find(folder),
    )


def history(home: Home, limit: int) -> History:
    runs = [summary(home, run) for run in home.runs()[:limit]]
    return History(runs=runs, events=Ledger.of(home).events[::-1][:limit])


def status(platform: Platform) -> Status:
    home, ledger, traffic = platform.home, Ledger.of(platform.home), platform.endpoint.traffic()
    live, runs = ledger.live(traffic), home.runs()
    return Status(
        live=live,
        traffic=traffic,
        switching=ledger.restore is not None,
        hold=ledger.hold,
        rollback_target=ledger.rollback_target(live),
        live_run=summary(home, live) if live in runs else None,
        last_run=summary(home, runs[0]) if runs else None,
    )
