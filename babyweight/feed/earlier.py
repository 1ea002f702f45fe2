"""The earlier runs that a run's data is held against."""

from dataclasses import dataclass

from upath import UPath

from babyweight.runs.home import Home
from babyweight.runs.records.data import Preprocessed, Span
from babyweight.runs.records.run import Manifest


@dataclass(frozen=True)
class EarlierRun:
    folder: UPath
    model: UPath
    manifest: Manifest
    data: Preprocessed

    @classmethod
    def find(cls, home: Home, run: str | None) -> "EarlierRun | None":
        if not run:
            return None
        folder = home.run(run)
        manifest, data = Manifest.find_intact(folder), Preprocessed.find_intact(folder)
        return cls(folder, home.registered(run), manifest, data) if manifest and data else None


def spans_of(run: EarlierRun | None) -> dict[str, Span]:
    return run.data.feed.spans if run and run.data.feed else {}
