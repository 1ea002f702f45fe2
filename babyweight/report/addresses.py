"""Where a browser finds the pages in a home."""

from collections.abc import Callable
from urllib.parse import quote

from upath import UPath

from babyweight.runs.home import REPORT, RUNS, Home
from babyweight.storage import is_remote

OVERVIEW = "index.html"

Links = Callable[[str | None], str]
"""The address of a run's report, or of the overview for None."""


def links_in(home: Home, path_to_home: str) -> Links:
    # Google serves each object from an address of its own, where a relative link leads nowhere.
    base = f"{browser_url(home.folder)}/" if is_remote(home.folder) else path_to_home
    return lambda run: f"{base}{RUNS}/{run}/{REPORT}" if run else f"{base}{OVERVIEW}"


def browser_url(remote: UPath) -> str:
    return f"https://storage.cloud.google.com/{quote(remote.path)}"
