"""The local platform."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from babyweight.errors import LockTimeoutError, UserError
from babyweight.platforms.interface import (
    LOCK_WAIT_SECONDS,
    Inspection,
    Job,
    JobStep,
    Resource,
)
from babyweight.platforms.local.endpoint import FolderEndpoint
from babyweight.platforms.local.jobs import cancel_jobs, run_job
from babyweight.platforms.local.launcher import Launcher
from babyweight.platforms.local.telemetry import LocalTelemetry
from babyweight.runs.deletion import delete_scratch
from babyweight.runs.home import Home
from babyweight.runs.records.run import LocalEndpoint
from babyweight.settings import Settings
from babyweight.storage import locate, make_folder, remove


class LocalPlatform:
    credentials = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.home = Home(locate(settings.home_or_default))
        self._launcher = Launcher(settings.python)
        self.endpoint = FolderEndpoint(self.home, self._launcher)

    def telemetry(self) -> LocalTelemetry:
        return LocalTelemetry(self.home, self.settings.endpoint_url)

    def advance(self, run: str, step: JobStep, attempt: int) -> Job:
        """Run the job to its end."""
        folder = self.home.job_folder(run)
        self.cancel_jobs(run)  # That of an attempt which Airflow has given up on.
        try:
            return run_job(
                self._launcher, ["step", step, f"--run_location={folder}"], Path(str(folder))
            )
        finally:
            delete_scratch(folder)

    def cancel_jobs(self, run: str) -> None:
        cancel_jobs(Path(str(self.home.job_folder(run))))

    def check_source(self, name: str) -> None:
        """A job here reads whatever its caller can."""

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        import filelock

        make_folder(self.home.folder)
        try:
            held = filelock.FileLock(str(self.home.lock)).acquire(LOCK_WAIT_SECONDS)
        except filelock.Timeout:
            raise LockTimeoutError from None
        with held:
            yield lambda: None  # The system holds it for as long as this process lives.

    def inspections(self) -> Iterator[Inspection]:
        yield Inspection("ML environment", self._import_ml_stack)

    def resources(self) -> Iterator[Resource]:
        path = self.home.folder / LocalEndpoint.filename
        if path.exists():
            yield Resource(f"the local endpoint {path}", partial(remove, path))

    def _import_ml_stack(self) -> None:
        command = [self.settings.python, "-P", "-c", "import babyweight.preprocessing.pipeline"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise UserError(f"{self.settings.python} cannot run jobs: {cause}")
