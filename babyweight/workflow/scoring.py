"""The steps of the scoring DAG, as the orchestrator sees them. Each is safe to run again.

A scoring has its own copy of the live model, so a release or a prune meanwhile changes nothing.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self

from upath import UPath

from babyweight.code_version import code_version
from babyweight.errors import STOPPED, DamageError, NoLiveModelError, UserError
from babyweight.platforms.interface import JobState, JobStep, Platform, Resource
from babyweight.release.cleanup import is_abandoned
from babyweight.release.rollout import live_run
from babyweight.runs.copies import damaged_copies
from babyweight.runs.deletion import delete_scratch
from babyweight.runs.home import LAUNCHER_LOG, MODEL, SCORINGS, TEMPLATE
from babyweight.runs.ledger import TORN_DOWN, Ledger
from babyweight.runs.records.batch_scoring import Scored, ScoringManifest
from babyweight.runs.records.run import JobError
from babyweight.settings import Settings
from babyweight.settings.data import DataSettings
from babyweight.settings.scoring import ScoringSettings
from babyweight.storage import (
    copy_folder,
    locate,
    remove,
    remove_drafts,
    remove_files,
    write_atomically,
)
from babyweight.workflow.naming import new_name

_RECORDS = (JobError.filename, TEMPLATE, LAUNCHER_LOG, Scored.filename, ScoringManifest.filename)
_SCORINGS_SEARCHED = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scoring:
    platform: Platform
    id: str

    @classmethod
    def named(cls, platform: Platform, key: str, date: datetime) -> Self:
        """The same key and date always give the same scoring."""
        return cls(platform, f"{new_name(key, date)}-score")

    @property
    def folder(self) -> UPath:
        return self.platform.home.job_folder(self.id)

    @property
    def manifest(self) -> ScoringManifest | None:
        return ScoringManifest.find_intact(self.folder)

    def plan(self, settings: Settings, by: str = "") -> None:
        """Fix the model and the settings. One that failed starts again, with those of now."""
        if Scored.is_in(self.folder):
            log.info("This scoring is done. To score again, start a new run.")
            return
        if not self._why_stopped():
            return
        self._finish_abandoned()
        started, earlier = datetime.now(UTC), self.manifest
        if earlier:
            self.finish()
        if not (live := live_run(self.platform)):
            raise NoLiveModelError(self.platform.home.folder)
        self._copy_model(live)
        ScoringManifest(
            started=started,
            model_run=live,
            code=code_version(),
            settings=self._checked(settings, live),
            by=by,
            jobs=earlier.jobs if earlier else [],
        ).save(self.folder)

    def advance_job(self, attempt: int) -> bool:
        """Start the job, or look in on it. True once it has succeeded."""
        manifest = self.manifest
        if not (manifest and any(job.attempt == attempt for job in manifest.jobs)):
            if Scored.is_in(self.folder):
                return True
            remove(self.folder / JobError.filename)
        self._refuse_if_stopped()
        job = self.platform.advance(self.id, JobStep.SCORE, attempt)
        if job.state in (JobState.RUNNING, JobState.SUCCEEDED):
            return job.state == JobState.SUCCEEDED
        self._refuse_if_stopped()
        raise job.error(JobStep.SCORE, self.folder)

    def finish(self) -> Scored | None:
        """However it ended: leave nothing running, and no rows but those of a whole output."""
        if manifest := self.manifest:
            with suppress(OSError):  # A full disk must not keep anyone from emptying it.
                manifest.model_copy(update={"ended": True}).save(self.folder)
        self.platform.cancel_jobs(self.id)
        delete_scratch(self.folder)
        remove((self.folder / MODEL).parent)
        if manifest and "://" not in (output := manifest.settings["score_output"]):
            path = locate(output).resolve()
            remove_drafts(path.parent, [path.name])  # That of a job which was killed.
        return Scored.find_intact(self.folder)

    def _copy_model(self, run: str) -> None:
        home, copy = self.platform.home, self.folder / MODEL
        remove(copy)
        copy_folder(home.registered(run), copy)
        # After the copy, so that a model which was deleted meanwhile counts as damaged.
        for damaged in damaged_copies(home, run):
            name = damaged.path.path.removeprefix(f"{home.registered(run).path}/")
            if name != damaged.path.path:
                if damaged.good_content is not None:
                    write_atomically(copy / name, damaged.good_content)
                elif damaged.fatal:
                    raise DamageError(f"{damaged.path} is damaged, and has no good copy.")

    def _checked(self, settings: Settings, model_run: str) -> dict[str, object]:
        """What the job needs of the settings. Not the notifier's, which may hold a secret."""
        from babyweight.scoring.job import ScoringJob
        from babyweight.scoring.reading import InputReader
        from babyweight.sources.catalog import is_synthetic

        for location in filter(None, (settings.score_source, settings.score_output)):
            if not is_synthetic(location):
                self.platform.check_source(location)
        job = ScoringJob.of(self.folder, model_run, settings, self.platform.credentials)
        InputReader.accepted_by(job.source.check, job.spec, settings)
        places = {"score_source": job.source.name, "score_output": job.output.name}
        return settings.of(DataSettings, ScoringSettings) | places | {"project": settings.project}

    def _why_stopped(self) -> str:
        """Why the scoring cannot go on, or "" while it is planned and in progress."""
        ledger, manifest = Ledger.or_empty(self.platform.home), self.manifest
        if not manifest or ledger.torn_down_since(manifest.started):
            return TORN_DOWN
        return STOPPED if manifest.ended else ""

    def _refuse_if_stopped(self) -> None:
        if reason := self._why_stopped():
            raise UserError(reason)

    def _finish_abandoned(self) -> None:
        """Finish those that a power cut left open, with no process alive to finish them."""
        for name in self.platform.home.scorings()[-_SCORINGS_SEARCHED:]:
            manifest = (other := Scoring(self.platform, name)).manifest
            if manifest and not manifest.ended and is_abandoned(manifest):
                other.finish()


def scorings_to_tear_down(platform: Platform, with_records: bool) -> Iterator[Resource]:
    """What a teardown deletes of the scorings, which is never their outputs."""
    home = platform.home
    scorings = [Scoring(platform, name) for name in home.scorings()]
    for scoring in scorings:
        if (scoring.folder / MODEL).exists():
            yield Resource(f"what scoring {scoring.id} has in progress", scoring.finish)
    if with_records and scorings:
        records = [home.relative(s.folder / name) for s in scorings for name in _RECORDS]
        description = f"the records in {home.folder / SCORINGS}"
        yield Resource(description, partial(remove_files, home.folder, records))
