"""Is the model still being retrained?"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from babyweight.runs.home import Home
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.runs.records.stored import Check

LAST_SUCCESS = "The last successful run"
_RUNS_SEARCHED = 100


def check_retraining(home: Home, max_hours: float) -> Iterator[Check | str]:
    now, limit = datetime.now(UTC), timedelta(hours=max_hours)
    latest: tuple[datetime, str] | None = None
    first_start = now
    for run in home.runs()[:_RUNS_SEARCHED]:
        # Not the run's date: a backfill's is long past.
        started = home.describe(run).started
        first_start = min(first_start, started)
        if _succeeded(Verdict.find_intact(home.run(run))):
            latest = max(latest or (started, run), (started, run))
            if now - started <= limit:
                break
    if Ledger.or_empty(home).torn_down_since(latest[0] if latest else first_start):
        yield "The deployment was torn down, so no run is expected."
    elif not latest and now - first_start <= limit:
        yield "No run has succeeded yet."
    else:
        age = now - (latest[0] if latest else first_start)
        which = f"{latest[1]} began" if latest else "there is none, and runs began"
        value = f"{which} {age / timedelta(hours=1):,.0f} hours ago"
        if age > limit:
            value += (
                ". Is the retraining DAG paused or failing? `babyweight history` lists the runs"
            )
        yield Check(
            name=LAST_SUCCESS,
            passed=age <= limit,
            value=value,
            limit=f"at most {max_hours:g} hours",
        )


def _succeeded(verdict: Verdict | None) -> bool:
    """A rejection counts as a success, and so does a skip that found nothing new."""
    if verdict and verdict.outcome == Outcome.SKIPPED:
        return verdict.same_as is not None
    return verdict is not None and verdict.outcome != Outcome.FAILED
