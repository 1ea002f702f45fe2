"""Gather what is on record."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel
from upath import UPath

from babyweight.platforms.interface import Platform
from babyweight.problem import Target
from babyweight.report.releases import Serving, Standing, events_of, resumption_after, standing_of
from babyweight.report.wording import with_whole_bands
from babyweight.runs.home import REPORT, Home
from babyweight.runs.ledger import Event, Ledger, Standby
from babyweight.runs.records.data import DataChecked, Histogram, Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Check
from babyweight.settings.checks import CheckSettings

UNFINISHED = "unfinished"
DAMAGED = "damaged"


class RunSummary(BaseModel):
    run: str
    as_of: datetime
    source: str
    synthetic: bool
    outcome: str
    reason: str
    standing: Standing | None
    """What has become of its model, if that was ever live."""
    same_as: str | None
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
    can_be_accepted: bool
    """Whether odd data stopped it, which a person may declare real."""
    repeated: RunSummary | None
    """The run whose decision a skipped one rests on."""
    now: Serving

    @property
    def serves(self) -> bool:
        return self.standing == Standing.SERVING

    @property
    def compared_with(self) -> str | None:
        return self.evaluation.compared_with if self.evaluation else None

    @property
    def limits(self) -> CheckSettings:
        stored = self.manifest.settings
        return CheckSettings(**{k: stored[k] for k in stored.keys() & CheckSettings.model_fields})


class History(BaseModel):
    runs: list[RunSummary]
    events: list[Event]


class Status(BaseModel):
    live: str | None
    traffic: dict[str, int]
    switching: bool
    hold: Event | None
    rollback_unfinished: bool
    """Whether the hold is that of a rollback which is under way, failed or was killed."""
    rollback_target: str | None
    standby: Standby | None
    live_run: RunSummary | None
    last_run: RunSummary | None


def summary(home: Home, run: str, ledger: Ledger | None = None) -> RunSummary:
    """A run's summary, from whichever of its records can be read."""
    return _Records.read(home, run).summary(ledger or Ledger.or_empty(home))


def run_facts(home: Home, run: str, ledger: Ledger | None = None) -> RunFacts:
    ledger, records = ledger or Ledger.or_empty(home), _Records.read(home, run)
    folder, manifest, brief = records.folder, records.manifest, records.summary(ledger)
    checked = DataChecked.find_intact(folder)
    groups = {"Data": checked, "Export": Validated.find_intact(folder), "Gate": records.verdict}
    live = checked and checked.compared_with
    live_data = Preprocessed.find_intact(home.run(live)) if live else None
    events = events_of(ledger, run)
    if brief.outcome == Outcome.HELD and not events:
        events = resumption_after(ledger, manifest.started)
    repeated = brief.same_as if brief.same_as and Manifest.is_in(home.run(brief.same_as)) else None
    return RunFacts(
        **dict(brief),
        checks={
            group: [_worded(check, manifest) for check in record.checks]
            for group, record in groups.items()
            if record and record.checks
        },
        events=events,
        manifest=manifest,
        data=Preprocessed.find_intact(folder),
        live_profile=live_data.profile if live_data else {},
        training=Trained.find_intact(folder),
        evaluation=records.scores,
        can_be_accepted=bool(checked and checked.stopped_by),
        repeated=summary(home, repeated, ledger) if repeated else None,
        now=Serving.of(home, ledger),
    )


@dataclass(frozen=True)
class _Records:
    """Those that a summary needs, read once."""

    folder: UPath
    manifest: Manifest
    verdict: Verdict | None
    scores: Evaluated | None

    @classmethod
    def read(cls, home: Home, run: str) -> "_Records":
        folder = home.run(run)
        manifest = home.describe(run) if Manifest.is_in(folder) else home.manifest(run)
        scores = Evaluated.find_intact(folder) if manifest.planned else None
        return cls(folder, manifest, Verdict.find_intact(folder), scores)

    def summary(self, ledger: Ledger) -> RunSummary:
        manifest, (outcome, reason) = self.manifest, self._outcome(ledger)
        source = manifest.source or "an unknown source"
        return RunSummary(
            run=self.folder.name,
            as_of=manifest.as_of,
            source=f"{source} (synthetic)" if manifest.synthetic else source,
            synthetic=manifest.synthetic,
            outcome=outcome,
            reason=with_whole_bands(reason, manifest.problem),
            standing=standing_of(ledger, self.folder.name),
            same_as=self.verdict.same_as if self.verdict else None,
            rmse=self.scores.rmse if self.scores else None,
            target=manifest.problem.target,
            report=str(self.folder / REPORT),
        )

    def _outcome(self, ledger: Ledger) -> tuple[str, str]:
        verdict = self.verdict
        if verdict and verdict.outcome != Outcome.FAILED:
            return verdict.outcome, verdict.reason
        if ledger.has_released(self.folder.name):
            return Outcome.RELEASED, "The record of releases says so."
        if verdict:
            return verdict.outcome, verdict.reason
        if Verdict.is_in(self.folder):
            return DAMAGED, f"{self.folder / Verdict.filename} cannot be read."
        return UNFINISHED, "It is still running, or it was killed."


def _worded(check: Check, manifest: Manifest) -> Check:
    return check.model_copy(update={"name": with_whole_bands(check.name, manifest.problem)})


def history(home: Home, limit: int) -> History:
    ledger = Ledger.or_empty(home)
    runs = [summary(home, run, ledger) for run in home.recent_runs()[:limit]]
    return History(runs=runs, events=ledger.events[::-1][:limit])


def status(platform: Platform) -> Status:
    home = platform.home
    ledger, traffic = Ledger.or_empty(home), platform.endpoint.traffic()
    live, runs, rollback = ledger.live(traffic), home.recent_runs(), ledger.unfinished_rollback
    return Status(
        live=live,
        traffic=traffic,
        switching=ledger.restore is not None,
        hold=ledger.hold,
        rollback_unfinished=bool(rollback and rollback.run != live),
        rollback_target=ledger.rollback_target(live),
        standby=ledger.on_standby(traffic),
        live_run=summary(home, live, ledger) if live in runs else None,
        last_run=summary(home, runs[0], ledger) if runs else None,
    )
