"""Feeds that grow by a day at a time, and a home that runs on them without starting processes."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from babyweight.errors import UserError
from babyweight.platforms.interface import Job, JobState, JobStep
from babyweight.platforms.local.platform import LocalPlatform
from babyweight.release.cleanup import prunable
from babyweight.runs.records.run import Verdict
from babyweight.settings import Settings
from babyweight.workflow.jobs import JOBS, do_job
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run

FIRST_DAY = date(2026, 1, 1)
LAYOUTS = ("days", "files", "growing")
WINDOW_DAYS = 10

Damage = Callable[[pa.Table], pa.Table]


def changed(name: str, change: Callable[[np.ndarray], Any], rows: int | None = None) -> Damage:
    """Change a column, in every row or in the first few."""

    def damage(table: pa.Table) -> pa.Table:
        values = table[name].to_numpy().copy()
        values[:rows] = change(values[:rows])
        column = pa.array(values, from_pandas=True)
        return table.set_column(table.column_names.index(name), name, column)

    return damage


DAMAGES: dict[str, Damage] = {
    "kilograms": changed("weight_pounds", lambda pounds: pounds * 0.45359237),
    "1,000 rows in kilograms": changed("weight_pounds", lambda pounds: pounds * 0.45359237, 1000),
    "grams": changed("weight_pounds", lambda pounds: pounds * 453.59237),
    "gestation two weeks low": changed("gestation_weeks", lambda weeks: weeks - 2),
    "sex flipped": changed("is_male", np.logical_not),
    "every row twice": lambda table: pa.concat_tables([table, table]),
    "weights shuffled": changed("weight_pounds", np.random.default_rng(0).permutation),
    "weights 0.3 lb high": changed("weight_pounds", lambda pounds: pounds + 0.3),
    "race empty": changed("mother_race", lambda codes: codes * np.nan),
    "ages five years high": changed("mother_age", lambda ages: ages + 5),
}


class _InProcess(LocalPlatform):
    def advance(self, run: str, step: JobStep, attempt: int) -> Job:
        do_job(step, self.home.run(run))
        return Job(JobState.SUCCEEDED)


@dataclass
class Feed:
    """`days` is a folder with a date column and a window, `files` one without, `growing` a file."""

    folder: Path
    layout: str
    settings: dict[str, Any] = field(default_factory=dict)
    days: dict[int, pa.Table] = field(default_factory=dict)
    _runs: Iterator[int] = field(default_factory=count)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def source(self) -> Path:
        return self.folder / ("all.csv" if self.layout == "growing" else "rows")

    def deliver(self, days: dict[int, pa.Table]) -> None:
        """Add or replace days, which count from 1."""
        self.days |= days
        (self.folder / "rows").mkdir(parents=True, exist_ok=True)
        if self.layout == "growing":
            rows = pa.concat_tables(self.days.values(), promote_options="permissive")
            pyarrow.csv.write_csv(rows, self.source)
            return
        for number, rows in days.items():
            if self.layout == "days" and "born" not in rows.column_names:
                rows = rows.append_column("born", pa.repeat(day(number), len(rows)))
            pyarrow.csv.write_csv(rows, self.source / f"{day(number)}.csv")

    def planned(self, after_day: int, **settings: Any) -> Run:
        dated = {"date_column": "born", "window_days": WINDOW_DAYS} if self.layout == "days" else {}
        where = {"home": str(self.home), "source": str(self.source)}
        chosen = Settings.model_validate(where | dated | self.settings | settings)
        platform = _InProcess(chosen)
        moment = datetime.combine(day(after_day + 1), time(), UTC)
        moment += timedelta(seconds=next(self._runs))
        return Run(platform, plan(platform, chosen, str(moment), moment))

    def stop(self, after_day: int, **settings: Any) -> str | None:
        """Run as far as the data checks. Gives what stopped the run, if anything did."""
        return self.checked(self.planned(after_day, **settings))

    def run(self, after_day: int, **settings: Any) -> Verdict:
        run = self.planned(after_day, **settings)
        if self.checked(run) is None:
            self.complete(run)
        return run.finish()

    @staticmethod
    def complete(run: Run) -> None:
        for step in list(JOBS)[1:]:
            run.advance_job(step, 1)
        run.deploy()

    def prune(self) -> None:
        platform = LocalPlatform(Settings(home=str(self.home)))
        for resource in list(prunable(platform, keep=2)):
            resource.delete()

    def copy_to(self, backup: Path) -> None:
        shutil.rmtree(backup, ignore_errors=True)
        shutil.copytree(self.folder, backup)

    def restore(self, backup: Path) -> None:
        shutil.rmtree(self.folder)
        shutil.copytree(backup, self.folder)

    @staticmethod
    def checked(run: Run) -> str | None:
        try:
            run.advance_job(JobStep.PREPROCESS, 1)
            run.check_data()
        except UserError as stop:
            return str(stop)
        return None


def day(number: int) -> date:
    return FIRST_DAY + timedelta(days=number - 1)
