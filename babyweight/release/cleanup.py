"""What `prune` and `teardown` delete."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from upath import UPath

from babyweight.platforms.interface import Platform, Resource
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.storage import file_sizes, remove

_ABANDONED_AFTER = timedelta(days=2)


def prunable(platform: Platform, keep: int) -> Iterator[Resource]:
    """Runs beyond the latest `keep`. Of one that was ever live, the records and report stay."""
    home, ledger, traffic = platform.home, Ledger.of(platform.home), platform.endpoint.traffic()
    live = ledger.live(traffic)
    protected = {*traffic, live, ledger.rollback_target(live)}
    seen: Counter[bool] = Counter()
    for run in home.runs():
        verdict = Verdict.find(home.run(run))
        # Counted apart, or a fortnight of skips would push out every run that trained.
        skipped = verdict is not None and verdict.outcome == Outcome.SKIPPED
        seen[skipped] += 1
        if seen[skipped] <= keep or run in protected:
            continue
        if not verdict and datetime.now(UTC) - home.manifest(run).started < _ABANDONED_AFTER:
            continue
        if run not in ledger.runs_ever_live:
            yield Resource(f"run {run}", partial(_delete_run, platform, run))
        elif _subfolders(home.run(run)):
            description = f"the data and model of run {run}, but not its records"
            yield Resource(description, partial(_delete_artifacts, platform, run))


def everything(platform: Platform, with_runs: bool) -> Iterator[Resource]:
    yield from platform.resources()
    # By name, because the home may be a folder that holds other things too.
    for name in ("registry", *(("runs", Ledger.filename) if with_runs else ())):
        path = platform.home.folder / name
        if path.exists():
            yield Resource(str(path), partial(remove, path))


def _subfolders(folder: UPath) -> set[str]:
    return {name.partition("/")[0] for name in file_sizes(folder) if "/" in name}


def _delete_artifacts(platform: Platform, run: str) -> None:
    platform.endpoint.unregister(run)
    remove(platform.home.registered(run).parent)
    for name in _subfolders(platform.home.run(run)):
        remove(platform.home.run(run) / name)


def _delete_run(platform: Platform, run: str) -> None:
    _delete_artifacts(platform, run)  # First, so that an interrupted prune still lists the run.
    remove(platform.home.run(run))
