"""A home on either platform, into which runs are put without training them again."""

import asyncio
import contextlib
import itertools
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import httpx

from babyweight.evaluation import evaluate as evaluation
from babyweight.platforms.choose import open_platform
from babyweight.platforms.interface import Answer, JobStep, NoAnswerError
from babyweight.report.facts import status
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.model import Validated
from babyweight.serving import router as routing
from babyweight.serving.app import create_app
from babyweight.settings.loading import load_settings
from babyweight.storage import locate
from babyweight.workflow.doctor import diagnose
from babyweight.workflow.jobs import do_job
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run
from tests.commands import babyweight
from tests.model_cache import cached_loading

FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)


class Site:
    def __init__(self, shelf, folder, cloud):
        self.shelf, self.cloud = shelf, cloud
        if cloud:
            self.source = f"gs://{cloud.bucket}/births.csv"
            self.env = {}  # The fake cloud has set this process's variables.
        else:
            self.source = str(folder / "births.csv")
            self.env = {"BABYWEIGHT_HOME": str(folder / "home")}
        shutil.copy(shelf.source, self.on_disk(self.source))
        self.settings = load_settings(home=self.env.get("BABYWEIGHT_HOME"), source=self.source)
        self.platform = open_platform(self.settings)
        if not cloud:
            self.platform.endpoint.connect = self._connect_in_process
            self.platform.endpoint.propagation_seconds = 0
        self._days = itertools.count(10)

    def configure(self, **settings):
        """Change the settings, for the platform too."""
        self.settings = self.platform.settings = self.settings.model_copy(update=settings)

    def pass_hours(self, hours):
        """Bring the standby's expiry nearer, as if these hours had passed."""
        ledger = Ledger.of(self.platform.home)
        if ledger.standby:
            ledger.standby.until -= timedelta(hours=hours)
            ledger.store(self.platform.home)

    def on_disk(self, location):
        return self.cloud.local_path(str(location)) if self.cloud else Path(str(location))

    def day_of(self, date):
        return (date - FIRST_DAY).days

    def plan(self, day=None, key=None, **settings):
        date = FIRST_DAY + timedelta(days=next(self._days) if day is None else day)
        changed = self.settings.model_copy(update=settings)
        return Run(self.platform, plan(self.platform, changed, key or str(date), date))

    def trained(self, model, run):
        """Give a planned run the files of one of the shelf's models, and check its data."""
        unused = shutil.ignore_patterns("debug")
        folder = self.on_disk(run.folder)
        shutil.copytree(self.shelf.folder / model, folder, ignore=unused, dirs_exist_ok=True)
        run.check_data()
        return run

    def evaluated(self, model, **options):
        """A run that has come as far as the gate."""
        run = self.trained(model, self.plan(force=True, **options))
        self.evaluate(run)
        return run

    def evaluate(self, run):
        with cached_loading(evaluation, "SavedModel"):
            do_job(JobStep.EVALUATE, locate(self.on_disk(run.folder)))

    @contextlib.contextmanager
    def _connect_in_process(self, retrying=True):
        """Spares each local canary a process of its own. The router and the app are still real."""
        router = routing.Router()
        client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(router)))

        def ask(instances, parameters=None):
            with cached_loading(routing, "Model"):
                router.reload(self.platform.home)
            body = {"instances": instances, "parameters": parameters}
            reply = asyncio.run(client.post("http://app/predict", json=body))
            if reply.is_error:
                raise NoAnswerError(reply.text)
            return Answer(reply.json()["deployedModelId"], reply.json()["predictions"])

        yield ask

    def finished(self, model, **options):
        """A run that has been through the gate, and is released if it passed."""
        run = self.evaluated(model, **options)
        run.deploy()
        run.finish()
        return run

    def command(self, *arguments, **options):
        return babyweight(*arguments, env=self.env, **options)

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json").stdout)

    @property
    def status(self):
        return status(self.platform)

    def assert_only_live(self, run):
        """Nothing else is deployed, but for the standby."""
        status, ledger = self.status, Ledger.of(self.platform.home)
        standby = ledger.on_standby(status.traffic)
        traffic = {run.id: 100} | ({standby.run: 0} if standby and not standby.expired else {})
        assert (status.live, status.traffic) == (run.id, traffic)
        assert not status.switching
        if self.cloud:
            assert len(self.cloud.vertex.serving.deployments) == len(traffic)
            expected = Validated.load(run.folder)
            with self.platform.endpoint.connect() as ask:
                weights = ask(expected.instances).values("weight")
            assert (
                max(abs(a - b) for a, b in zip(weights, expected.predictions, strict=True)) < 1e-4
            )

    def problems(self):
        """What `doctor` finds, without the platform's own inspections, which are slow."""
        with mock.patch.object(self.platform, "inspections", return_value=[]):
            return {f.name: f.problem for f in diagnose(self.platform) if f.problem}
