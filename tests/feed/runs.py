"""Finding the runs of a replayed feed."""

from babyweight.runs.home import Home
from babyweight.storage import locate


def last_run(feed):
    home = Home(locate(feed.home))
    return home.run(home.runs()[0])
