"""A home to which most things have happened, with its pages as they were at each moment."""

import shutil
from contextlib import suppress
from types import SimpleNamespace

import pyarrow.compute as pc
import pyarrow.csv

from babyweight.errors import UserError
from babyweight.preprocessing.pipeline import preprocess
from babyweight.settings import Settings
from babyweight.sources.sample import synthetic_births
from babyweight.storage import locate
from babyweight.workflow import interventions
from babyweight.workflow.steps import Run
from tests.rows import TODAY, with_column

HOSTILE = '<script>alert(1)</script>"\x1b[2J'


def varied_home(site, folder):
    runs, then = SimpleNamespace(), {}
    home = site.platform.home

    def remember(moment):
        pages = {name: run.folder / "report.html" for name, run in vars(runs).items()}
        pages["overview"] = home.folder / "index.html"
        then[moment] = {name: page.read_text() for name, page in pages.items()}

    runs.first = site.finished("rough", epochs=2, learning_rate=0.003)
    runs.second = site.finished("good")
    runs.rejected = site.finished("lopsided", seed=1)
    runs.skipped = site.plan(seed=1)
    runs.sourceless = site.plan(source=None)
    runs.drifted = _stopped_by_drift(site, folder)
    with suppress(UserError):
        site.plan(source=f"{folder}/{HOSTILE.replace('/', '')}.csv")
    runs.unplanned = Run(site.platform, home.runs()[0])
    runs.unplanned.finish()
    remember("released")
    interventions.roll_back(site.platform, None, HOSTILE, "on-call")
    runs.held = site.finished("good", seed=2)
    remember("rolled back")
    interventions.resume(site.platform, "Mended", "on-call")
    remember("resumed")
    interventions.promote(site.platform, runs.rejected.id, "The slice is right", "on-call")
    remember("promoted")
    return SimpleNamespace(site=site, home=home, runs=runs, then=then)


def _stopped_by_drift(site, folder):
    early = with_column(synthetic_births(5000), "gestation_weeks", lambda x: pc.subtract(x, 4))
    pyarrow.csv.write_csv(early, folder / "early.csv")
    settings = Settings(source=str(folder / "early.csv"), data_size=3000)
    preprocess(settings, locate(folder / "early"), TODAY)
    run = site.plan(data_size=3000)
    shutil.copytree(folder / "early", site.on_disk(run.folder), dirs_exist_ok=True)
    with suppress(UserError):
        run.check_data()
    run.finish()
    return run
