"""A real daily feed, with seasons and storms: a year of flights."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from babyweight.drafting.initialize import initialize
from babyweight.errors import UserError
from babyweight.release.acceptance import accept_stop
from babyweight.runs.records.data import DataChecked
from babyweight.settings import Settings
from benchmarks.feeds import Damage, Feed, changed, day
from benchmarks.replay import fresh_feed, real_file

_WINDOW_DAYS = 28
_STEP_DAYS = 7
"""A day's verdict depends only on the live model's run, so one run can judge a week of days."""
_DAMAGED_EVERY_DAYS = 56


def _swapped(first: str, second: str) -> Damage:
    return lambda rows: rows.rename_columns({first: second, second: first})


def _in_hours(*names: str) -> Damage:
    def damage(rows: pa.Table) -> pa.Table:
        for name in names:
            rows = changed(name, lambda minutes: minutes / 60)(rows)
        return rows

    return damage


_DAMAGES = {
    "both delays in hours": _in_hours("arr_delay", "dep_delay"),
    "arrival delays in hours": _in_hours("arr_delay"),
    "departure delays in hours": _in_hours("dep_delay"),
    "the delays swapped": _swapped("arr_delay", "dep_delay"),
    "origin and destination swapped": _swapped("origin", "dest"),
    "time and distance swapped": _swapped("sched_dep_time", "distance"),
}


def flights_feed() -> Iterator[str]:
    if not (file := real_file("flights_2013.parquet")):
        yield "flights: not measured. It needs flights_2013.parquet in BABYWEIGHT_TEST_DATA."
        return
    flights, feed = pq.read_table(file), fresh_feed("flights", "days")
    dates = pc.unique(flights["date"]).sort()
    days = {n: flights.filter(pc.equal(flights["date"], d)) for n, d in enumerate(dates, 1)}
    feed.folder.mkdir(parents=True)
    initialize(feed.folder, Settings(source=str(file)), "arr_delay", ["date", "flight"], "min")
    feed.settings = {
        "declarations": str(feed.folder / "features.py"),
        "module": str(feed.folder / "module.py"),
        "window_days": _WINDOW_DAYS,
    }
    stopped, caught, trials = set[str](), Counter[str](), 0
    for last in range(_WINDOW_DAYS, len(days) + 1, _STEP_DAYS):
        feed.deliver({n: days[n] for n in range(1, last + 1) if n not in feed.days})
        stopped |= _run_accepting(feed, last)
        if not last % _DAMAGED_EVERY_DAYS:
            damaged = dict(enumerate(_DAMAGES, last + 1))
            feed.deliver({n: _DAMAGES[name](days[n]) for n, name in damaged.items()})
            run = feed.planned(max(damaged))
            feed.checked(run)
            named = {anomaly.subject for anomaly in DataChecked.load(run.folder).stopped_by}
            caught.update(name for n, name in damaged.items() if str(day(n)) in named)
            feed.deliver({n: days[n] for n in damaged})
            trials += 1
    yield f"flights: {len(stopped)} of {last} real days stopped: {sorted(stopped)}."
    for name in _DAMAGES:
        yield f"  {name}: stopped {caught[name]} times of {trials}"


def _run_accepting(feed: Feed, last: int) -> set[str]:
    """Whatever stops the run is accepted, as it is real. Gives those days and columns."""
    run, stopped = feed.planned(last), []
    if feed.checked(run):
        with suppress(UserError):
            stopped = accept_stop(run.platform.home, (), "It is real.", "the benchmark")
    if stop := feed.checked(run):
        stopped.append(stop)
    else:
        feed.complete(run)
    run.finish()
    return set(stopped)
