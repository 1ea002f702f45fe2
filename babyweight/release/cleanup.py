"""What `prune` deletes."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from babyweight.errors import StoppedError, UserError
from babyweight.platforms.interface import Platform, Resource
from babyweight.release.rollout import exclusive_rollout
from babyweight.runs.deletion import artifacts, delete_artifacts, delete_run
from babyweight.runs.home import Home
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.batch_scoring import ScoringManifest
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.settings.data import DataSettings, read_alike
from babyweight.sources.catalog import open_source

_ABANDONED_AFTER = timedelta(days=2)

log = logging.getLogger(__name__)


def is_abandoned(manifest: Manifest | ScoringManifest) -> bool:
    """Whether an unfinished run is too old to be still in progress."""
    return datetime.now(UTC) - manifest.started > _ABANDONED_AFTER


def unfinished(home: Home, latest: int | None = None) -> Iterator[Manifest]:
    """The runs that are in progress, or that were killed with nobody there to say so."""
    for folder in map(home.run, home.runs()[:latest]):
        verdict = Verdict.find_intact(folder)
        still_open = verdict.provisional if verdict else not Verdict.is_in(folder)
        if still_open and (manifest := Manifest.find_intact(folder)):
            yield manifest


def prunable(platform: Platform, keep: int, sparing: str | None = None) -> Iterator[Resource]:
    """Runs beyond the latest `keep`. Of one that was ever live, the records and report stay."""
    home, ledger = platform.home, Ledger.of(platform.home)
    needed = {sparing, *_needed(platform, ledger)}
    seen: Counter[bool] = Counter()
    for run in home.runs():
        # Counted apart, or a fortnight of skips or failures would push out every run that trained.
        verdict, manifest = Verdict.find_intact(home.run(run)), Manifest.find_intact(home.run(run))
        idle = bool(verdict and verdict.outcome == Outcome.SKIPPED)
        idle |= bool(manifest and not manifest.planned)
        seen[idle] += 1
        if seen[idle] <= keep or run in needed:
            continue
        if run not in ledger.runs_ever_live:
            yield Resource(f"run {run}", partial(_delete, platform, run, whole=True))
        elif artifacts(home, run):
            description = f"the data and model of run {run}, but not its records"
            yield Resource(description, partial(_delete, platform, run, whole=False))


def prune(platform: Platform, keep: int) -> list[Resource]:
    with exclusive_rollout(platform):
        resources = list(prunable(platform, keep))
        for resource in resources:
            resource.delete()
    return resources


def prune_after(platform: Platform, run: str) -> None:
    """Apply `keep_runs`. The run has ended by now, so no failure here may become its failure."""
    keep = platform.settings.keep_runs
    with _put_off_on_error("Pruning"):
        if keep and any(prunable(platform, keep, sparing=run)):
            with exclusive_rollout(platform):
                for resource in list(prunable(platform, keep, sparing=run)):
                    with _put_off_on_error(f"Deleting {resource.description}"):
                        resource.delete()
                        log.info("Deleted %s", resource.description)


@contextmanager
def _put_off_on_error(work: str) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except Exception as error:
        log.warning("%s failed, and the next run will try again: %s", work, error)


def _needed(platform: Platform, ledger: Ledger) -> Iterator[str | None]:
    home, traffic = platform.home, platform.endpoint.traffic()
    live = ledger.live(traffic)
    yield from (*traffic, live, ledger.rollback_target(live))
    if rollback := ledger.unfinished_rollback:
        yield rollback.run
    yield from _last_readers(platform, live)
    for manifest in unfinished(home):
        if not is_abandoned(manifest):
            yield from (manifest.run, manifest.reference, manifest.previous)


def _last_readers(platform: Platform, live: str | None) -> Iterator[str | None]:
    """The next run tells its new rows by the last one that read the source in the same way.

    That is not always the latest run, which may have been a trial on other data.
    """
    home, settings = platform.home, platform.settings
    readers = [run for run in home.runs() if Preprocessed.find_intact(home.run(run))]
    yield from readers[:1]
    ways = [home.describe(live).settings] if live else []
    with suppress(UserError):  # Then no run reads it, either.
        source = open_source(settings.source_or_default, settings.project, platform.credentials)
        ways.append(settings.of(DataSettings) | {"source": source.name})
    for way in ways:
        yield next((run for run in readers if read_alike(home.describe(run).settings, way)), None)


def _delete(platform: Platform, run: str, whole: bool) -> None:
    platform.endpoint.unregister(run)
    (delete_run if whole else delete_artifacts)(platform.home, run)
