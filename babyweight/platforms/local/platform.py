"""The local platform."""

import logging
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.interface import (
    LOCK_WAIT_SECONDS,
    Inspection,
    Job,
    JobState,
    JobStep,
    Resource,
)
from babyweight.platforms.local.endpoint import FolderEndpoint
from babyweight.runs.home import Home
from babyweight.runs.records.run import LocalEndpoint
from babyweight.settings import Settings
from babyweight.storage import locate, make_folder, remove

log = logging.getLogger(__name__)


class ThisMachine:
    credentials = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.home = Home(locate(settings.home_or_default))
        # -P: a folder named babyweight in the working directory must not stand in for the package.
        self._command = [settings.python, "-P", "-m", "babyweight"]
        self.endpoint = FolderEndpoint(self.home, self._command)
        self._process: subprocess.Popen[str] | None = None

    def advance(self, run: str, step: JobStep, attempt: int) -> Job:
        """Run the job to its end."""
        command = [*self._command, "step", step, f"--run_location={self.home.run(run)}"]
        last_line = ""
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as self._process:
            try:
                for line in self._process.stderr or ():
                    last_line = line.rstrip()
                    if not last_line.startswith("Error: "):  # The caller reports that one.
                        log.info("%s", last_line)
                status = self._process.wait()
            finally:
                self._process.kill()
        if status:
            return Job(JobState.FAILED, detail=f"exit status {status}. {last_line}")
        return Job(JobState.SUCCEEDED)

    def cancel_jobs(self, run: str) -> None:
        if self._process:
            self._process.kill()

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        import filelock

        make_folder(self.home.folder)
        try:
            held = filelock.FileLock(str(self.home.lock)).acquire(LOCK_WAIT_SECONDS)
        except filelock.Timeout:
            raise BabyweightError("Another release or rollback is still under way.") from None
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
