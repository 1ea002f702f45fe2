"""Would a run only repeat an earlier one?"""

from babyweight.data.filters import Window
from babyweight.runs.home import Home
from babyweight.runs.records.data import Feed, Preprocessed
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings


def repeats(home: Home, run: Manifest, earlier: Manifest) -> bool:
    """Whether `run` has the settings and the code of `earlier`, and no row that it lacked.

    Until `run` has been preprocessed, only an unchanged source shows that.
    """
    if run.fingerprint == earlier.fingerprint:
        return True
    if not (run.run and run.recipe == earlier.recipe):
        return False
    ours, theirs = (Preprocessed.find_intact(home.run(m.run)) for m in (run, earlier))
    if not (ours and ours.feed and theirs and theirs.feed):
        return False
    # A row that was deleted is a change. One that has only left the window is not.
    window = Window.of(Settings.model_validate(run.settings), run.as_of.date())
    start = str(window.start) if window and window.start else ""
    return _contents(ours.feed, "") == _contents(theirs.feed, start)


def _contents(feed: Feed, start: str) -> set[tuple[str, str, int]]:
    return {
        (n, span.digest, span.rows) for n, span in feed.spans.items() if span.rows and n >= start
    }
