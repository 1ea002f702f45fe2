"""Keep a home's pages true: each run's report, and the overview. A refresh has a bounded cost."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from babyweight.errors import explain_or_raise
from babyweight.report.addresses import OVERVIEW, links_in
from babyweight.report.overview import Overview
from babyweight.report.render import GENERATOR, overview_page, report_page
from babyweight.runs.home import REPORT, Home
from babyweight.runs.ledger import Action, Ledger
from babyweight.runs.records.overview import RunLines
from babyweight.runs.records.run import Manifest, Outcome
from babyweight.storage import read_if_there, remove_files, write_atomically

_RECENT_REPORTS = 10

log = logging.getLogger(__name__)


def write_report(home: Home, run: str) -> None:
    """Write a run's report, and rewrite those that its release has outdated."""
    _write_one(home, run)
    if any(event.run == run for event in Ledger.or_empty(home).events[-1:]):
        update_reports(home, written=run)
    else:
        update_overview(home, [run])


def update_reports(home: Home, written: str | None = None) -> None:
    """Rewrite the pages after a change to what serves, or to the hold.

    An older report that the change does not concern keeps saying what served at a stated time.
    """
    if overview := update_overview(home, [written] if written else []):
        _rewrite(home, overview, set(_outdated(overview)) - {written})


def update_overview(home: Home, changed: Collection[str] = ()) -> Overview | None:
    """Write the overview, or remove it once no run is left."""
    with _tolerating_failure("The overview"):
        overview, existing = Overview.of(home, changed), read_if_there(home.folder / OVERVIEW)
        ours = not existing or GENERATOR.encode() in existing
        if not overview.lines:
            remove_files(home.folder, [RunLines.filename, *([OVERVIEW] if ours else [])])
            return overview
        cached = RunLines.find_intact(home.folder)
        if not cached:  # An earlier version left its reports with their first headline.
            ever_live = {line.run for line in overview.lines} & overview.ledger.runs_ever_live
            _rewrite(home, overview, ever_live)
        if not cached or cached.lines != overview.lines:
            RunLines(lines=overview.lines).save(home.folder)
        if ours:
            page = overview_page(overview, links_in(home, ""))
            write_atomically(home.folder / OVERVIEW, page.encode())
        else:
            log.warning(
                "%s is not babyweight's. Move it to get the overview.", home.folder / OVERVIEW
            )
        return overview
    return None


def _outdated(overview: Overview) -> Iterator[str]:
    events = overview.ledger.events
    yield from (line.run for line in overview.lines[:_RECENT_REPORTS])
    # A teardown names no run: it ends the service of the one that an earlier event names.
    if changes := [event for event in events if event.run]:
        yield from filter(None, (changes[-1].run, changes[-1].replaced))
    if events and events[-1].action == Action.RESUMED:
        yield from (line.run for line in overview.lines if line.outcome == Outcome.HELD)


def _rewrite(home: Home, overview: Overview, runs: set[str]) -> None:
    for run in sorted(runs):
        with _tolerating_failure(f"The report of run {run}"):
            # A run in progress has no report yet, and will write its own.
            if run in overview.ledger.runs_ever_live or (home.run(run) / REPORT).exists():
                _write_one(home, run)


def _write_one(home: Home, run: str) -> None:
    if Manifest.is_in(home.run(run)):  # The folder of a deleted run must not come back.
        page = report_page(home, run, links_in(home, "../../"))
        write_atomically(home.run(run) / REPORT, page.encode())


@contextmanager
def _tolerating_failure(name: str) -> Iterator[None]:
    """A release or a rollback has not failed because a page about it could not be written."""
    try:
        yield
    except Exception as error:
        log.warning("%s could not be updated: %s", name, explain_or_raise(error))
